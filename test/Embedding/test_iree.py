"""Stock IREE runs our kernels on the simulator, and agrees with its own CPU back end."""

import functools
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
import upstream

from tools import BUILD, ROOT, execute

pytestmark = pytest.mark.full
INPUTS = Path(__file__).parent / "Inputs"
IREE = Path(sys.executable).parent
CK_IREE = BUILD / "bin/ck-iree"


class Model:
    def __init__(self, tools, source, target="gfx942", *options):
        self.tools, self.source, self.target = tools, source, target
        self.on_hip = tools.new_path(".vmfb")
        options += f"--target={target}", f"--iree-compile={IREE}/iree-compile", "--remarks"
        self.remarks = execute(CK_IREE, tools.file(source), "-o", self.on_hip, *options).err

    @functools.cached_property
    def on_cpu(self):
        # IREE's later LLVM has another syntax for TOSA.
        generic = (
            upstream.find_tool("mlir-opt"),
            "--mlir-print-op-generic",
            "-allow-unregistered-dialect",
        )
        source = self.source
        return self.compile(
            execute(*generic, self.tools.file(source)).out if "tosa." in source else source,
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
    assert model.kernels == model.our_kernels
    assert len(model.kernels) == 2


def test_float_network_of_any_batch(tools, rng):
    source = (INPUTS / "float.mlir").read_text()
    model = Model(tools, source)
    for batch in (1, 5):
        inputs = random_inputs(rng, source, f"{batch}x8x8x4")
        inputs[-1] /= 8
        assert model.compare(inputs, 1e-4).max() < 0.99
        assert model.kernels == model.our_kernels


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
    assert len(model.our_kernels) == 2


def test_what_irees_own_front_end_exported(tools):
    import torch
    from iree.turbine import aot

    torch.manual_seed(0)
    nn, x = torch.nn, torch.randn(2, 8, 9, 9)
    layers = nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU(), nn.ConvTranspose2d(16, 4, 3, 2), nn.Linear(11, 7)
    module = nn.Sequential(*layers)
    model = Model(tools, str(aot.export(module, x).mlir_module))
    got = model.compare([x.numpy()], 1e-4)
    np.testing.assert_allclose(got, module(x).detach().numpy(), atol=1e-5)
    assert len(model.our_kernels) == 3


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("ckiree_half_scale", 1e-5), ("iree_attention_op", 1e-2), ("util_func", 1e-5)],
)
def test_irees_own_ops(tools, rng, name, tolerance):
    source = (INPUTS / f"front-ends/{name}.mlir").read_text()
    model = Model(tools, source)
    model.compare(random_inputs(rng, source.replace("util.func public", "func.func")), tolerance)
    assert model.kernels == model.our_kernels
    assert len(model.kernels) == 1


def test_eager_attention_is_one_kernel(tools, rng):
    source = (INPUTS / "front-ends/eager_attention.mlir").read_text()
    source = source.replace("4x16x", "1x2x").replace("4, 16,", "1, 2,").replace("<64x", "<2x")
    model = Model(tools, source.replace("1024", "80"))
    model.compare([oracle.random(rng, (1, 2, 80, 64), "f16") for _ in range(3)], 1e-2)
    assert len(model.kernels) == len(model.our_kernels) == 1


def test_slices_of_one_tensor(tools, rng):
    source = """
    !t = tensor<40x32xf32>
    !part = tensor<16x32xf32>
    func.func @main(%x: tensor<40x32xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
      %a = tensor.extract_slice %x[3, 0] [16, 32] [1, 1] : !t to !part
      %b = tensor.extract_slice %x[24, 0] [16, 32] [1, 1] : !t to !part
      %0 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
              affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
          ins(%a, %b : !part, !part) outs(%c : tensor<16x16xf32>) -> tensor<16x16xf32>
      return %0 : tensor<16x16xf32>
    }"""
    model = Model(tools, source)
    model.compare(random_inputs(rng, source), 1e-4)
    assert len(model.kernels) == len(model.our_kernels) == 1


def test_what_is_left_to_iree_in_a_loop(tools, rng):
    source = """
    !t = tensor<16x16xf32>
    func.func @main(%x: tensor<16x16xf32>, %w: tensor<16x16xf32>) -> tensor<16x16xf32> {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %three = arith.constant 3 : index
      %y = scf.for %i = %zero to %three step %one iter_args(%last = %x) -> !t {
        %0 = linalg.matmul ins(%last, %w : !t, !t) outs(%x : !t) -> !t
        %start = arith.constant dense<1.0> : tensor<16xf32>
        %1 = linalg.reduce ins(%0 : !t) outs(%start : tensor<16xf32>) dimensions = [1]
            (%e: f32, %sum: f32) {
          %next = arith.subf %sum, %e : f32
          linalg.yield %next : f32
        }
        %2 = linalg.broadcast ins(%1 : tensor<16xf32>) outs(%x : !t) dimensions = [0]
        %3 = arith.addf %0, %2 : !t
        scf.yield %3 : !t
      }
      return %y : !t
    }"""
    model = Model(tools, source)
    model.compare(random_inputs(rng, source), 1e-3)
    assert len(model.our_kernels) == 3
    assert ":10:14: remark: 'linalg.reduce' is left to IREE" in model.remarks


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_weight_that_an_initializer_may_replace(tools, rng, is_stored):
    store = "util.global.store %other, @w : !t" * is_stored
    source = f"""
    !t = tensor<4x4xf32>
    util.global private @w = dense<{oracle.random(rng, (4, 4), "i8").astype(float).tolist()}> : !t
    util.initializer {{
      %other = arith.constant dense<3.0> : !t
      {store}
      util.return
    }}
    func.func @main(%x: tensor<4x4xf32>, %c: tensor<4x4xf32>) -> !t {{
      %w = util.global.load @w : !t
      %0 = linalg.matmul ins(%x, %w : !t, !t) outs(%c : !t) -> !t
      return %0 : !t
    }}"""
    Model(tools, source).compare(random_inputs(rng, source), 1e-4)


def test_unsigned_weights(tools, rng):
    x, w = oracle.random(rng, (5, 8), "i8"), oracle.random(rng, (8, 4), "ui8")
    source = f"""func.func @main(%x: tensor<5x8xi8>) -> tensor<5x4xi32> {{
      %bits = arith.constant dense<{w.view(np.int8).tolist()}> : tensor<8x4xi8>
      %c = arith.constant dense<0> : tensor<5x4xi32>
      %0 = linalg.matmul {{cast = #linalg.type_fn<cast_unsigned>}}
          ins(%x, %bits : tensor<5x8xi8>, tensor<8x4xi8>)
          outs(%c : tensor<5x4xi32>) -> tensor<5x4xi32>
      return %0 : tensor<5x4xi32> }}"""
    got = Model(tools, source).run_with_log([x])
    np.testing.assert_array_equal(got, x.view(np.uint8).astype(np.int32) @ w)


def test_iree_compiles_what_ck_ops_are_lowered_to(tools, rng):
    source = """func.func @main(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
      %y = ck.norm "mn->mn" over "n" %x : tensor<4x6xf32> -> tensor<4x6xf32>
      return %y : tensor<4x6xf32> }"""
    lowered = execute(BUILD / "bin/ck-opt", "--convert-ck-to-linalg", tools.file(source)).out
    x = oracle.random(rng, (4, 6), "f32")
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(Model(tools, lowered).compare([x], 1e-4), expected, atol=1e-5)


LONG_SUM = """
func.func @main(%a: tensor<32x512xi8>, %b: tensor<512x32xi8>, %c: tensor<32x32xi32>)
    -> tensor<32x32xi32> {
  %0 = linalg.matmul ins(%a, %b : tensor<32x512xi8>, tensor<512x32xi8>)
      outs(%c : tensor<32x32xi32>) -> tensor<32x32xi32>
  return %0 : tensor<32x32xi32>
}"""
SPEC = """
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %ops = transform.structured.match ops{["ck.gemm"]} in %root : (!op) -> !op
    transform.ck.set_schedule %ops : !op, #ck.schedule<split_k = PARTS>
    transform.yield
  }
}"""


@pytest.mark.parametrize(("parts", "launches"), [(1, 1), (4, 2)])
@pytest.mark.parametrize("means", ["spec", "db"])
def test_schedules_from_a_file(tools, rng, means, parts, launches):
    file = tools.file(SPEC.replace("PARTS", str(parts)))
    if means == "db":
        programs, file = (
            execute(CK_IREE, "--programs", tools.file(LONG_SUM)).out,
            tools.new_path(".json"),
        )
        tools.ck_run(programs, "--device=sim", "--tune", "--tune-budget=2", "--tuning-db", file)
        text, count = re.subn(
            r'("schedule": *)"[^"]*"', rf'\1"#ck.schedule<split_k = {parts}>"', file.read_text()
        )
        assert count == 1
        file.write_text(text)
    model = Model(tools, LONG_SUM, "gfx942", f"--tuning-{means}={file}")
    model.compare(random_inputs(rng, LONG_SUM))
    assert len(model.our_kernels) == launches


def test_blocks_of_networks_agree_with_stock_iree():
    report = execute(sys.executable, ROOT / "bench/iree_models.py", "check").out
    assert report.count("%") == 8
