# Sourced by the scripts that make wheels.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Takes an interpreter, or a version for micromamba to provide. Sets `python`.
find_python() {
  python=$1
  [[ $1 =~ ^3\.[0-9]+$ ]] || return 0
  python=$CK_CACHE_DIR/python-$1/bin/python
  [[ -x $python ]] || micromamba create -qy -p "$CK_CACHE_DIR/python-$1" -c conda-forge "python=$1"
}

# The folder below the build in which the wheel for `python` is made.
wheel_work_folder() {
  local abi
  abi=$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))')
  realpath -m "$CK_BUILD_DIR/$1/$abi"
}

# make_wheel WORK FOLDER [PREBUILT]: makes a wheel for `python`. With PREBUILT, the
# simulator and the tools come from that build.
make_wheel() {
  local work=$1 options=()
  (($# < 3)) || options=(-C build.targets=_native -C cmake.define.CK_PREBUILT_DIR="$(realpath "$3")")
  # The build tools stay in one place, or each run would compile nanobind again.
  if ! cmp -s "$root/pyproject.toml" "$work/pyproject.toml"; then
    "$python" -m venv "$work/venv"
    "$python" -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")' \
      <"$root/pyproject.toml" | "$work/venv/bin/pip" install -q -r /dev/stdin
    cp "$root/pyproject.toml" "$work"
  fi
  "$work/venv/bin/pip" wheel -q "$root" --no-deps --no-build-isolation -w "$2" \
    -C build-dir="$work/build" -C cmake.define.MLIR_DIR="$llvm/lib/cmake/mlir" "${options[@]}"
}
