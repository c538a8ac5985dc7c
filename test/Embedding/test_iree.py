"""Stock IREE runs our kernels on the simulator, and agrees with its own CPU back end."""

import functools
import json
import os
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
import upstream

from tools import BUILD, execute

pytestmark = pytest.mark.full
INPUTS = Path(__file__).parent / "Inputs"
IREE = Path(sys.executable).parent


class Model:
    def __init__(self, tools, source, target="gfx942"):
        self.tools, self.source, self.target = tools, source, target
        self.ours = execute(BUILD / "bin/ck-iree", tools.file(source), f"--target={target}").out
        self.on_hip = self.compile(
            self.ours, "--iree-hal-target-device=hip", f"--iree-rocm-target={target}"
        )

    @functools.cached_property
    def on_cpu(self):
        # IREE's later LLVM has another syntax for TOSA.
        generic = (
            upstream.find_tool("mlir-opt"),
            "--mlir-print-op-generic",
            "-allow-unregistered-dialect",
        )
        return self.compile(
            execute(*generic, self.tools.file(self.source)).out,
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            "--iree-llvmcpu-target-cpu=generic",
        )

    def compile(self, source, *options):
        path = self.tools.new_path(".vmfb")
        execute(IREE / "iree-compile", self.tools.file(source), "-o", path, *options)
        return path

    def run(self, module, inputs, *options, status=0, **environment):
        output = self.tools.new_path(".npy")
        words = [f"--module={module}", "--function=main", f"--output=@{output}", *options]
        words += (f"--input=@{self.tools.file(x)}" for x in inputs)
        environment |= os.environ | {"CK_SIM_TARGET": self.target}
        done = execute(IREE / "iree-run-module", *words, env=environment, status=status)
        return done.err if status else np.load(output)

    def run_with_log(self, inputs, status=0):
        """Also keeps the names of the kernels that were launched."""
        log = self.tools.new_path(".log")
        library = f"--hip_dylib_path=file:{BUILD}/test/Embedding/libLoggingHip.so"
        result = self.run(
            self.on_hip, inputs, "--device=hip", library, status=status, LAUNCH_LOG=str(log)
        )
        lines = log.read_text().splitlines() if log.exists() else []
        self.kernels = [launch["kernel"] for line in lines for launch in json.loads(line)]
        self.our_kernels = [name for name in self.kernels if name.startswith("ck_")]
        return result

    def compare(self, inputs, tolerance=0):
        expected = self.run(self.on_cpu, inputs, "--device=local-sync")
        simulator = f"--hip_dylib_path=file:{BUILD}/lib/libckhipsim.so"
        got = self.run(self.on_hip, inputs, "--device=hip", simulator)
        np.testing.assert_array_equal(self.run_with_log(inputs), got)
        np.testing.assert_allclose(got, expected, tolerance, tolerance / 10, strict=True)
        return got


def random_inputs(rng, source, *shapes):
    return [oracle.random(rng, *type) for type in upstream.argument_types(source, "main", shapes)]


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1250"])
def test_quantized_network(tools, rng, target):
    source = (INPUTS / "quantized.mlir").read_text()
    model = Model(tools, source, target)
    assert len(np.unique(model.compare(random_inputs(rng, source)))) > 100
    assert model.kernels == ["ck_conv_0_0", "ck_gemm_1_0"]


def test_float_network_of_any_batch(tools, rng):
    source = (INPUTS / "float.mlir").read_text()
    model = Model(tools, source)
    for batch in (1, 5):
        inputs = random_inputs(rng, source, f"{batch}x8x8x4")
        inputs[-1] /= 8
        assert model.compare(inputs, 1e-4).max() < 0.99
        assert {name.rpartition("_")[0] for name in model.our_kernels} == {"ck_conv_0", "ck_gemm_1"}
        assert len(model.kernels) > len(model.our_kernels), "the rest is IREE's"


def test_a_reduction_with_several_results(tools, rng):
    source = """func.func @main(%x: tensor<6x40xf32>) -> tensor<6x40xf32> {
      %y, %mean, %inverse = ck.norm "mn->mn,m,m" over "n" %x
          : tensor<6x40xf32> -> tensor<6x40xf32>, tensor<6xf32>, tensor<6xf32>
      %z = ck.softmax "mn->mn" over "m" %y : tensor<6x40xf32> -> tensor<6x40xf32>
      %r = ck.bias %z, %mean axes [0] : tensor<6x40xf32>, tensor<6xf32>
      return %r : tensor<6x40xf32> }"""
    x = oracle.random(rng, (6, 40), "f32")
    mean = x.mean(1, keepdims=True)
    powers = np.exp((x - mean) / np.sqrt(x.var(1, keepdims=True) + 1e-5))
    model = Model(tools, source)
    np.testing.assert_allclose(model.run_with_log([x]), powers / powers.sum(0) + mean, 0, 1e-5)
    assert len(model.our_kernels) == 2


def test_dynamic_sizes_and_a_workspace(tools, rng):
    source = """
    func.func @main(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %c: tensor<?x?xi32>)
        -> tensor<?x?xi32> {
      %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
          ins(%a, %b : tensor<?x?xi8>, tensor<?x?xi8>) outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
      return %0 : tensor<?x?xi32>
    }"""
    model = Model(tools, source)
    for m, n, k, launches in [(32, 16, 16, 1), (33, 7, 5, 1), (5, 9, 9001, 2)]:
        model.compare(random_inputs(rng, source, f"{m}x{k}", f"{k}x{n}", f"{m}x{n}"))
        assert len(model.our_kernels) == launches
    message = model.run_with_log(random_inputs(rng, source, "4x5", "6x4", "4x4"), status=1)
    assert "extents of 'k' must match" in message
    assert model.kernels == []


def test_a_convolution_of_any_size(tools, rng):
    source = """
    !t = tensor<?x?x?x?xf32>
    func.func @main(%x: !t, %w: !t, %c: !t) -> !t {
      %0 = linalg.conv_2d_nchw_fchw {strides = dense<2> : vector<2xi64>}
          ins(%x, %w : !t, !t) outs(%c : !t) -> !t
      return %0 : !t
    }"""
    model = Model(tools, source)
    shapes = (2, 5, 11, 8), (7, 5, 3, 2), (2, 7, 5, 4)
    model.compare([oracle.random(rng, shape, "f32") for shape in shapes], 1e-4)
    assert model.our_kernels


def test_unsigned_tosa(tools, rng):
    source = (INPUTS / "unsigned.mlir").read_text()
    model = Model(tools, source)
    inputs = random_inputs(rng, source)
    inputs[0] = inputs[0].view(np.int8)
    got = model.run_with_log(inputs)
    # IREE alone does not take this model.
    loops = upstream.build_for_cpu(source, tools.new_path(".so"))
    np.testing.assert_array_equal(got, upstream.call(loops, "main", inputs, got))
    assert len(np.unique(got)) > 50
    assert model.our_kernels == ["ck_conv_0_0"]


def test_what_irees_own_front_end_imported(tools):
    import torch
    from iree.turbine import aot

    torch.manual_seed(0)
    nn, x = torch.nn, torch.randn(2, 8, 9, 9)
    layers = nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU(), nn.ConvTranspose2d(16, 4, 3, 2), nn.Linear(11, 7)
    module = nn.Sequential(*layers)
    exported = tools.file(aot.export(module, x).mlir_module)
    imported = execute(
        IREE / "iree-compile", exported, "--compile-to=input", "--mlir-print-op-generic"
    )
    model = Model(tools, imported.out)
    got = model.compare([x.numpy()], 1e-4)
    np.testing.assert_allclose(got, module(x).detach().numpy(), atol=1e-5)
    assert len(model.our_kernels) == 3
