# Sourced by the other scripts: where things are, and how to build.
# shellcheck shell=bash
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CK_BUILD_DIR=${CK_BUILD_DIR:-$root/build}
export CK_CACHE_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/ck-mlir
venv=$CK_CACHE_DIR/venv

# The prefix of an LLVM 22 that has MLIR, or else where Debian will put one.
find_llvm() {
  local config prefix
  for config in "${LLVM_CONFIG:-}" llvm-config-22 llvm-config; do
    [[ $("$config" --version 2>/dev/null) == 22.* ]] || continue
    prefix=$("$config" --prefix)
    if [[ -f $prefix/lib/cmake/mlir/MLIRConfig.cmake ]]; then
      echo "$prefix"
      return
    fi
  done
  echo /usr/lib/llvm-22
}
llvm=$(find_llvm)
export PATH=$venv/bin:$llvm/bin:$PATH

configure() {
  [[ -f $CK_BUILD_DIR/build.ninja ]] || configure_afresh
  # The Python package joins the build once the environment that it needs exists.
  if cmp -s "$root/scripts/requirements.txt" "$venv/requirements.txt" &&
    ! grep -q '^CK_BUILD_PYTHON:BOOL=ON' "$CK_BUILD_DIR/CMakeCache.txt"; then
    cmake "$CK_BUILD_DIR" -DCK_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python"
  fi
}

# Takes the name of a preset.
configure_afresh() {
  local options=(-DMLIR_DIR="$llvm/lib/cmake/mlir")
  command -v clang++-22 >/dev/null ||
    options+=(-DCMAKE_C_COMPILER="$llvm/bin/clang" -DCMAKE_CXX_COMPILER="$llvm/bin/clang++")
  cmake -S "$root" -B "$CK_BUILD_DIR" --preset "${1:-default}" "${options[@]}"
}

# Builds the given targets, or all of them.
build() {
  configure
  ninja -C "$CK_BUILD_DIR" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@"
}
