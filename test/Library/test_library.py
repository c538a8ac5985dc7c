"""Builds the library on an installed package, moves that, and builds clients with g++."""

import os
import re
import shutil

import pytest

from tools import BUILD, ROOT, execute

TARGETS = ["gfx942", "gfx1100"]


def configure(source, build, prefix, *options, status=0):
    compilers = "-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++"
    paths = "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"
    return execute("cmake", "-GNinja", *paths, *compilers, *options, status=status)


def simulate(prefix, target, *command, status=0):
    simulator = {"CK_HIP_LIBRARY": str(prefix / "lib/libckhipsim.so"), "CK_SIM_TARGET": target}
    return execute(*command, env=os.environ | simulator, status=status)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("package")
    for component in ("runtime", "simulator", "tools", "bundle"):
        execute("cmake", "--install", BUILD, "--prefix", prefix, "--component", component)
    yield prefix
    shutil.rmtree(prefix)


def build_library(package, folder, dtypes, targets):
    first = shutil.copytree(package, folder / "first", symlinks=True)
    filters = f"-DDTYPES={dtypes}", f"-DGPU_TARGETS={';'.join(targets)}"
    configure(ROOT / "library", folder / "build", first, *filters)
    execute("cmake", "--build", folder / "build", "--target", "install")
    shutil.rmtree(folder / "build")
    return first.rename(folder / "moved here")


def build_clients(library, folder, name, *targets):
    """The examples, and a client of all families from this folder."""
    source, build = shutil.copytree(ROOT / "examples/client", folder / "source"), folder / "b"
    shutil.copy(ROOT / f"test/Library/{name}.cpp", source)
    with (source / "CMakeLists.txt").open("a") as file:
        families = "contraction", "conv", "gemm", "other", "reduction"
        names = [f"device_{family}_operations" for family in families]
        file.write(f"find_package(ck_mlir REQUIRED COMPONENTS {' '.join(names)})\n")
        file.write(f"add_client({name.lower()} {name} ck_mlir::{' ck_mlir::'.join(names)})\n")
    configure(source, build, library, f"-DGPU_TARGETS={';'.join(TARGETS)}")
    execute("cmake", "--build", build, *(["--target", *targets] if targets else []))
    return build


def list_objects(build):
    rules = execute("ninja", "-C", build, "-t", "targets", "all").out
    return re.findall(r"^instances/(\S+)\.hsaco:", rules, re.M)


@pytest.mark.parametrize(
    ("option", "valid"),
    [("-DDTYPES=fp16;half", "int8 fp8 bf8 fp16"), ("-DGPU_TARGETS=gfx942,gfx943", "gfx90a gfx942")],
)
def test_an_unknown_name_lists_the_valid_ones(package, tmp_path, option, valid):
    error = " ".join(configure(ROOT / "library", tmp_path, package, option, status=1).err.split())
    assert f"'{re.split('[;,]', option)[1]}'" in error and valid in error


def test_no_filter_means_every_chip_and_fp8_is_the_chips_own(package, tmp_path):
    configure(ROOT / "library", tmp_path, package, "-DDTYPES=fp8 fp64")
    objects = [name.split(".") for name in list_objects(tmp_path)]
    refusal = execute(BUILD / "bin/ck-opt", "--ck-set-target=target=none", input=b"", status=1)
    assert {chip for _, chip in objects} == set(re.findall(r"gfx\w+", refusal.err))
    with_fp8 = {chip for name, chip in objects if "fp8" in name}
    assert with_fp8 == {"gfx90a", "gfx942", "gfx950", "gfx1200", "gfx1201", "gfx1250"}
    for chip, element in (("gfx90a", "f8E4M3FNUZ"), ("gfx950", "f8E4M3FN")):
        path = f"instances/gemm_fp8_bmk_bnk_bmn.{chip}.hsaco"
        assert f".{element}.mlir" in execute("ninja", "-C", tmp_path, "-t", "query", path).out


def test_typed_functions_from_c(package, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(client C)\n"
        "find_package(ck_mlir REQUIRED COMPONENTS bundle)\n"
        "add_compile_options(-Wall -Wextra -Werror)\n"
        "ck_mlir_add_library(mine SOURCES a.mlir b.mlir c.mlir GPU_TARGETS gfx90a:xnack- gfx1100)\n"
        "add_executable(client main.c)\ntarget_link_libraries(client mine)\n"
    )
    for name, element in (("a", "f16"), ("b", "f32")):
        (tmp_path / f"{name}.mlir").write_text(
            f"func.func @{name}(%x: tensor<?x3x{element}>) -> tensor<?x3x{element}> {{\n"
            f"  %y = arith.negf %x : tensor<?x3x{element}>\n"
            f"  return %y : tensor<?x3x{element}>\n}}\n"
        )
    shutil.copy(ROOT / "test/Inputs/programs/tile-among-ops.mlir", tmp_path / "c.mlir")
    (tmp_path / "main.c").write_text("""
        #include <mine.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
          CKDevice *device; mine_t *mine; CKValue a, b, c; size_t size;
          if (ckDeviceCreate(CKDriverHIP, getenv("CK_HIP_LIBRARY"), 0, &device) ||
              mine_create(device, &mine) || mine_a_query(mine, (CKF16 *)0, 5, &a, &size) ||
              mine_b_query(mine, (float *)0, 7, &b, &size) ||
              mine_main_query(mine, (CKF16 *)0, 9, (CKF16 *)0, &c, &size))
            return puts(ckGetLastError()), 1;
          printf("%d %d %d", (int)a.shape[0], (int)b.shape[0], (int)c.shape[0]);
          mine_destroy(mine);
        }""")
    configure(tmp_path, tmp_path / "build", package)
    execute("cmake", "--build", tmp_path / "build")
    client = tmp_path / "build/client"
    assert simulate(package, "gfx1100", client).out == "5 7 9"
    assert "gfx942" in simulate(package, "gfx942", client, status=1).out

    shutil.copy(tmp_path / "a.mlir", tmp_path / "b.mlir")
    done = execute("cmake", "--build", tmp_path / "build", status=1)
    assert "two things would be called 'mine_a'" in done.out


@pytest.mark.full
def test_the_clients(package, tmp_path):
    library = build_library(package, tmp_path, "int8;fp16", TARGETS)
    build = build_clients(library, tmp_path, "Families")
    clients = sorted(build.glob("client_*"))
    assert len(clients) == 13
    for client in clients:
        assert not re.search("LLVM|MLIR", execute("ldd", client).out)
        for target in TARGETS:
            output = simulate(library, target, client).out
            assert "elements are right" in output
            assert output.count("Perf:") == output.count("(modelled)")
    assert "GPU_TARGETS" in simulate(library, "gfx90a", build / "client_gemm", status=1).err
    shutil.rmtree(library)


@pytest.mark.full
@pytest.mark.parametrize(("chip", "float8"), [("gfx942", []), ("gfx1250", ["ocp"])])
def test_the_other_types(package, tmp_path, chip, float8):
    library = build_library(package, tmp_path, "fp8;bf8;bf16;fp32;tf32;fp64", [chip])
    client = build_clients(library, tmp_path, "Types", "client_types") / "client_types"
    assert simulate(library, chip, client, *float8).out.count("elements are right") == 14
    shutil.rmtree(library)
