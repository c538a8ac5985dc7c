"""Loops and branches around kernels."""

import numpy as np
import oracle
import pytest
from random_loops import SIZE, RandomLoops

from tools import TARGETS

POWERS = """
!t = tensor<?x32xf32>
func.func @f(%x: !t, %w: tensor<32x32xf32>, %count: index, %step: index) -> !t {
  %zero = arith.constant 0 : index
  %y = scf.for %i = %zero to %count step %step iter_args(%last = %x) -> !t {
    %0 = ck.gemm "mk,kn->mn" %last, %w : !t, tensor<32x32xf32> -> !t
    %1 = ck.activation tanh %0 : !t
    scf.yield %1 : !t
  }
  return %y : !t
}"""


@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(16, 200))]
)
def test_random_loops(tools, rng, seed):
    program = RandomLoops(seed)
    for count in (0, 5):
        inputs = [*(oracle.random(rng, (SIZE, SIZE), "i32") for _ in range(2)), count, -7]
        target = f"--target={TARGETS[seed % len(TARGETS)]}"
        got = tools.run(program, inputs, target, "--verify", results=3)
        np.testing.assert_array_equal(got, program(*inputs), str(program))


@pytest.mark.parametrize("count", [-1, 1, 4])
def test_one_code_object_serves_any_count(tools, rng, count):
    x, w = oracle.random(rng, (9, 32), "f32"), oracle.random(rng, (32, 32), "f32") / 4
    expected = x.astype(np.float64)
    for _ in range(count):
        expected = np.tanh(expected @ w)
    got = tools.run(tools.compile(POWERS), [x, w, count, 1])
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_a_row_is_updated_in_place(tools, rng):
    program = """
    !t = tensor<500x64xf32>
    !row = tensor<64xf32>
    func.func @f(%x: !t, %count: index) -> (!t {ck.alias = 0}) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %y = scf.for %i = %zero to %count step %one iter_args(%all = %x) -> !t {
        %next = arith.addi %i, %one : index
        %0 = tensor.extract_slice %all[%i, 0] [1, 64] [1, 1] : !t to !row
        %1 = math.cos %0 : !row
        %2 = tensor.insert_slice %1 into %all[%next, 0] [1, 64] [1, 1] : !row into !t
        scf.yield %2 : !t
      }
      return %y : !t
    }"""
    expected = (x := oracle.random(rng, (500, 64), "f32")).copy()
    for i in range(6):
        expected[i + 1] = np.cos(expected[i])
    np.testing.assert_allclose(tools.run(program, [x, 6]), expected, atol=1e-6)
    assert tools.report["workspace_bytes"] < 2 * x.nbytes


@pytest.mark.parametrize(
    ("count", "step", "message"),
    [(3, 0, "a loop's step must be positive"), (2**20 + 1, 1, "more than 1048576 iterations")],
)
def test_a_call_is_refused_before_its_first_launch(tools, count, step, message):
    inputs = [f"--input={x}" for x in ("9x32", "32x32", count, step)]
    assert message in tools.ck_run(POWERS, *inputs, status=1).err


def test_each_iteration_is_checked(tools):
    program = """
    func.func @f(%x: tensor<4x8xf32>, %sum: tensor<8xf32>, %count: index) -> tensor<8xf32> {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %y = scf.for %i = %zero to %count step %one iter_args(%last = %sum) -> tensor<8xf32> {
        %0 = tensor.extract_slice %x[%i, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
        %1 = arith.addf %0, %last : tensor<8xf32>
        scf.yield %1 : tensor<8xf32>
      }
      return %y : tensor<8xf32>
    }"""
    tools.verify(program, "--input=4x8", "--input=8", "--input=4")
    assert "slice" in tools.ck_run(program, "--input=4x8", "--input=8", "--input=5", status=1).err
