"""Installs the build, moves it, and builds examples/embedding against it with g++."""

import re
import shutil

import numpy as np
import oracle
import pytest

from tools import BUILD, ROOT, execute


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    execute("cmake", "--install", BUILD, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


def configure(source, build, prefix, *options, status=0):
    compilers = "-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++"
    paths = "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"
    return execute("cmake", "-GNinja", *paths, *compilers, *options, status=status)


def test_the_examples(prefix, tools, rng):
    source = shutil.copytree(ROOT / "examples/embedding", tools.folder / "source")
    build = tools.folder / "build"
    configure(source, build, prefix)
    execute("cmake", "--build", build)
    assert "bytes for gfx1100" in execute(build / "compile", "gfx1100").out
    assert "LLVM" not in execute("ldd", build / "compile").out

    done = execute(build / "my-compiler", source / "model.mlir", "gfx90a")
    assert done.err == "ck.gemm mk,nk->mn\n"
    code_object = tools.new_path(".hsaco")
    code_object.write_bytes(done.stdout)
    a, b = oracle.random(rng, (96, 64), "f16"), oracle.random(rng, (48, 64), "f16")
    bias = oracle.random(rng, 48, "f32")
    expected = np.maximum(a.astype(np.float64) @ b.T.astype(np.float64) + bias, 0)
    np.testing.assert_allclose(tools.run(code_object, [a, b, bias]), expected, atol=1e-4)


def test_the_tools_find_the_simulator(prefix):
    execute(prefix / "bin/ck-run", ROOT / "examples/embedding/model.mlir", "--verify")


def test_nothing_internal_is_installed(prefix):
    for file in [*prefix.glob("include/**/*.*"), *prefix.glob("lib/cmake/**/*.cmake")]:
        text = file.read_text()
        assert not re.search(
            r"Dialect/(Kernel|Tile/Transforms|Wave|Lane|Plan)", f"{file} {text}"
        ), file
        assert str(BUILD) not in text, file
        for header in re.findall(r'#include "(CK.*)"', text):
            assert (prefix / "include" / header).exists(), (file, header)


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("", None),
        ("0.1 COMPONENTS runtime OPTIONAL_COMPONENTS mlir nothing", None),
        ("COMPONENTS runtime mlir", "'mlir' needs MLIR and LLD 22"),
        ("COMPONENTS runtime nothing", "'nothing' is not among those installed: bundle, compiler,"),
        ("99", 'compatible with requested version "99"'),
    ],
)
def test_without_mlir(prefix, tmp_path, request_, error):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(client NONE)\n"
        f"find_package(ck_mlir {request_} REQUIRED)\n"
        "get_target_property(unused ck_mlir::runtime LOCATION)\n"
    )
    without = "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON"
    done = configure(tmp_path, tmp_path / "build", prefix, without, status=int(bool(error)))
    assert (error or "") in " ".join(done.err.split())
