"""ck-run reads files as users have them, and writes its own whole or not at all."""

import io
import resource
from struct import pack, unpack_from

import numpy as np
import oracle
import pytest
from expectations import function

from tools import execute

MATRIX = np.arange(-7, 8, dtype=np.int32).reshape(3, 5) * 70001


def saved(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, **options)
    return stream.getvalue()


def write(tools, content, name="a b 'é'.npy"):
    path = tools.folder / name
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        saved(np.asfortranarray(MATRIX)),
        saved(MATRIX.astype(">i4")),
        saved(MATRIX, version=(2, 0)),
        saved(MATRIX, version=(3, 0)),
        saved(MATRIX).replace(b"(3, 5), }  ", b"(3L, 5L), }"),
    ],
    ids=["fortran", "big_endian", "version_2", "version_3", "python_2"],
)
def test_npy_variants(tools, code_object, content):
    got = tools.run(code_object, [write(tools, content), np.int32(-4)])
    np.testing.assert_array_equal(got, MATRIX + 4, strict=True)


def test_every_type_and_rank_comes_back_unchanged(tools, rng):
    shapes = [(), (0,), (5,), (2, 0, 3), (2, 3, 4)]
    arrays = [
        np.asfortranarray(oracle.random(rng, shapes[i % 5], dtype)).reshape(shapes[i % 5])
        for i, dtype in enumerate(name for name in oracle.DTYPES if name != "i1")
    ]
    arrays.append(rng.random((3, 2)) < 0.5)
    body = "".join(f"%r{i} = tensor.cast %x{i} : $x{i} to $x{i}\n" for i in range(len(arrays)))
    program = function(body, {f"x{i}": x for i, x in enumerate(arrays)}, arrays)
    for got, array in zip(tools.run(program, arrays, results=len(arrays)), arrays, strict=True):
        np.testing.assert_array_equal(got, array, strict=True)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (saved(MATRIX.astype(np.int64)), "holds int64, but i32 is expected"),
        (saved(MATRIX.astype(np.float32)), "holds float32, but i32 is expected"),
        (saved(MATRIX.ravel()), "expected tensor<?x?xi32>, but"),
        (saved(np.zeros(3, "i4,i4")), "not a plain array"),
        (saved(MATRIX)[:-1], "is truncated"),
        (saved(MATRIX)[:40], "damaged header"),
        (saved(MATRIX).replace(b"(3, 5), }" + b" " * 18, b"(3, 9223372036854775807), }"), "trunc"),
        (saved(MATRIX).replace(b"NUMPY\x01", b"NUMPY\x04"), "version 4"),
        (b"PK\x03\x04", "is an archive"),
        (b"", "not a .npy file"),
    ],
    ids=lambda value: value.split()[-1] if isinstance(value, str) else "",
)
def test_bad_npy(tools, code_object, content, complaint):
    path = write(tools, content)
    error = tools.ck_run(code_object, "--input", path, "--input=1", status=1).err
    assert complaint in error
    assert path.name in error
    assert "argument 0 of 'subtract'" in error


@pytest.mark.parametrize(
    ("saved_as", "declared"), [("bf16", "f16"), ("f8E5M2", "i8"), ("f8E4M3FN", "ui8")]
)
def test_raw_bits_are_only_for_types_that_numpy_lacks(tools, saved_as, declared):
    tensor = f"tensor<4x{declared}>"
    program = f"func.func @f(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}"
    path = write(tools, saved(np.ones(4, oracle.DTYPES[saved_as])))
    assert f"but {declared} is expected" in tools.ck_run(program, "--input", path, status=1).err


@pytest.mark.parametrize("form", ["windows", "bytecode", "stdin"])
def test_source_variants(tools, source, build_dir, form):
    content = b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode()
    if form == "bytecode":
        content = execute(build_dir / "bin/ck-opt", "--emit-bytecode", tools.file(source)).stdout
    path = "-" if form == "stdin" else write(tools, content, "program")
    arguments = "--input=3x5", "--input=2", "--verify"
    done = execute(build_dir / "bin/ck-run", path, *arguments, input=content)
    assert "15 elements exactly" in done.out


def test_a_failed_write_spares_every_old_file(tools, code_object):
    old = write(tools, b"old", "y.npy")
    run = [code_object, "--input=100x100", "--input=1", "--output", old]

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    assert "cannot write" in tools.ck_run(*run, status=1, preexec_fn=limit_file_size).err
    missing = tools.folder / "absent/report.json"
    assert "absent/report.json" in tools.ck_run(*run, "--report", missing, status=1).err
    assert "No space" in tools.ck_run(*run, "--report=/dev/full", status=1).err
    assert old.read_bytes() == b"old"
    assert list(tools.folder.iterdir()) == [old]


def test_an_output_may_replace_an_input_through_a_link(tools, code_object):
    path, link = write(tools, saved(MATRIX)), tools.folder / "link.npy"
    link.symlink_to(path)
    tools.ck_run(code_object, "--input", link, "--input=1", "--output", link)
    assert link.is_symlink()
    np.testing.assert_array_equal(np.load(path), MATRIX - 1)


def test_damaged_metadata_does_not_stop_the_report(tools, code_object):
    """The simulator would refuse this, so only the copy that the report reads is damaged."""
    image = code_object.read_bytes()
    start = image.index(b"AMDGPU\0\0") - 12
    size = 20 + -(-unpack_from("I", image, start + 4)[0] // 4) * 4
    # Two keys become maps, which LLVM cannot compare.
    note = image[start : start + size].replace(b"\xaeamdhsa.kernels", b"\x80\0\x80" + bytes(12))
    header = image.rindex(pack("QQ", start, size))
    damaged = image[:header] + pack("Q", len(image)) + image[header + 8 :] + note
    tools.reported_run(write(tools, damaged, "a.hsaco"), "--input=3x5", "--input=1")
    assert tools.report["kernels"] == {}
