"""Random sliding windows, in any order of loops and axes, against upstream's loops."""

import math
import random

import numpy as np
import oracle
import pytest
import upstream


def tensor(shape, dtype):
    return f"tensor<{''.join(f'{n}x' for n in shape)}{dtype}>"


def write_program(name, choose):
    """An i8 product, whose result is flattened in part and then gets a bias."""
    extents, image, filter_, result = {}, [], [], []

    def add_loop(*tensors):
        loop = f"d{len(extents)}"
        extents[loop] = choose.randint(1, 4)
        for axes in tensors:
            axes.append((loop, extents[loop], 0, 0))
        return loop

    for tensors in [(image, result), (image, filter_, result), (filter_, result)]:
        if choose.random() < 0.7:
            add_loop(*tensors)
    add_loop(image, filter_)
    for _ in range(choose.randint(1, 3)):
        stride, dilation = choose.randint(2, 3), choose.randint(1, 2)
        steps = {add_loop(result): stride}
        if choose.random() < 0.8:
            steps[add_loop(filter_)] = dilation
        size = 1 + sum((extents[loop] - 1) * step for loop, step in steps.items())
        size += choose.randrange(stride)
        low = choose.randint(0, min(2, size - 1))
        high = choose.randint(0, min(2, size - 1 - low))
        image.append((" + ".join(f"{loop} * {n}" for loop, n in steps.items()), size, low, high))
    loops = [*extents]
    for order in (loops, image, filter_, result):
        choose.shuffle(order)

    indices, sizes, lows, highs = zip(*image, strict=True)
    x = tensor([n - low - high for _, n, low, high in image], "i8")
    padded, w = tensor(sizes, "i8"), tensor([axis[1] for axis in filter_], "i8")
    shape = [axis[1] for axis in result]
    sums, cut = tensor(shape, "i32"), choose.randrange(len(shape))
    groups = [[axis] for axis in range(cut)] + [[*range(cut, len(shape))]]
    flat, bias = tensor([*shape[:cut], math.prod(shape[cut:])], "i32"), math.prod(shape[cut:])
    terms = indices, [axis[0] for axis in filter_], [axis[0] for axis in result]
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(t)})>" for t in terms)
    kinds = ", ".join('"parallel"' if loop in terms[2] else '"reduction"' for loop in loops)
    zero, extend = choose.choice([(0, "extsi"), (-5, "extsi"), (130, "extui")])
    return f"""
    func.func @{name}(%x: {x}, %w: {w}, %c: {sums}, %b: tensor<{bias}xi32>) -> {flat} {{
      %fill = arith.constant {zero} : i8
      %zero = arith.constant {zero} : i32
      %0 = tensor.pad %x low{list(lows)} high{list(highs)} {{
      ^bb0({", ".join(f"%i{axis}: index" for axis in range(len(image)))}):
        tensor.yield %fill : i8
      }} : {x} to {padded}
      %1 = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins(%0, %w : {padded}, {w}) outs(%c : {sums}) {{
      ^bb0(%p: i8, %q: i8, %sum: i32):
        %wide = arith.{extend} %p : i8 to i32
        %lhs = arith.subi %wide, %zero : i32
        %rhs = arith.extsi %q : i8 to i32
        %product = arith.muli %lhs, %rhs : i32
        %next = arith.addi %sum, %product : i32
        linalg.yield %next : i32
      }} -> {sums}
      %2 = tensor.collapse_shape %1 {groups} : {sums} into {flat}
      %e = tensor.empty() : {flat}
      %3 = linalg.broadcast ins(%b : tensor<{bias}xi32>) outs(%e : {flat})
          dimensions = {[*range(cut)]}
      %4 = linalg.add ins(%2, %3 : {flat}, {flat}) outs(%e : {flat}) -> {flat}
      return %4 : {flat}
    }}"""


@pytest.mark.parametrize("count", [6, pytest.param(80, marks=pytest.mark.full)])
def test_each_is_one_kernel_and_exact(tools, rng, count):
    programs = {f"f{seed}": write_program(f"f{seed}", random.Random(seed)) for seed in range(count)}
    loops = upstream.build_for_cpu("\n".join(programs.values()), tools.new_path(".so"))
    for name, program in programs.items():
        inputs = [oracle.random(rng, *type) for type in upstream.argument_types(program, name)]
        got = tools.run(program, inputs)
        assert len(tools.report["launches"]) == 1, program
        np.testing.assert_array_equal(got, upstream.call(loops, name, inputs, got), program)
