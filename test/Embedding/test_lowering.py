"""What --convert-ck-to-linalg leaves is built by upstream's passes, and run on the CPU."""

import itertools
import re

import numpy as np
import oracle
import pytest
import upstream
from random_graphs import Graph
from random_programs import RandomProgram
from random_reductions import RandomReduction

from tools import BUILD, execute


def list_seeds(quick, count):
    return [*range(quick), *(pytest.param(i, marks=pytest.mark.full) for i in range(quick, count))]


def draw_input(rng, argument, value):
    dtype = argument.dtype.replace("index", "i64")
    if value != "random":
        return oracle.dtype_of(dtype)(value)
    x = oracle.random(rng, argument.shape or (), dtype)
    return x[()] if argument.shape is None else np.asarray(x)


def can_upstream_run(program):
    text = str(program)
    return not (upstream.SMALL_FLOATS.search(text) and re.search("f64|toward_zero", text))


def run_lowered(tools, program, inputs, like):
    passes = "--ck-inline-calls", "--convert-ck-to-linalg"
    lowered = execute(BUILD / "bin/ck-opt", *passes, tools.file(program)).out
    assert "= ck." not in lowered
    library = upstream.build_for_cpu(
        lowered.replace("ui8", "i8").replace("ui4", "i4"), tools.new_path(".so")
    )
    return upstream.call_all(library, "f", inputs, like)


@pytest.mark.parametrize("seed", list_seeds(10, 200))
def test_a_graph_beside_numpy(tools, seed):
    graph = Graph(seed)
    inputs = [x.array if x.value.shape is not None else x.array[()] for x in graph.arguments]
    like = [x.array.astype(oracle.DTYPES[x.dtype]) for x in graph.results]
    for x, got in zip(graph.results, run_lowered(tools, graph.program, inputs, like), strict=True):
        allowed = x.tolerance * np.abs(x.wide).max()
        np.testing.assert_allclose(got.astype(np.float64), x.wide, 0, allowed)


@pytest.mark.parametrize("family", [RandomProgram, RandomReduction])
@pytest.mark.parametrize("seed", list_seeds(10, 150))
def test_a_program_within_the_bounds_of_the_reference(tools, rng, family, seed):
    programs = (family(seed + 1000 * i, 0).program for i in itertools.count())
    program = next(filter(can_upstream_run, programs))
    inputs = [draw_input(rng, *entry) for entry in program.given]
    bounds = tools.reference(program, inputs, results=len(program.results))
    like = [np.empty(x.shape, oracle.DTYPES[x.dtype]) for x, _ in program.results]
    results = run_lowered(tools, program, inputs, like)
    for got, (low, high, nan) in zip(results, bounds if like[1:] else [bounds], strict=True):
        got = got.astype(np.float64)
        np.testing.assert_array_equal(got, got.clip(low, high))
        assert nan[np.isnan(got)].all()


@pytest.mark.full
@pytest.mark.parametrize("seed", range(20))
def test_attention_beside_pytorch(tools, monkeypatch, seed):
    import attention_cases
    import torch

    def run(problem, tensors, *_):
        def to_numpy(x):
            dtype = oracle.DTYPES[attention_cases.builder.Program().argument(x.dtype).dtype]
            return x.double().numpy().astype(dtype)

        program = problem.write(tensors)
        like = [np.empty([0] * len(x.shape), oracle.DTYPES[x.dtype]) for x in program.results]
        results = run_lowered(tools, program, [*map(to_numpy, tensors.values())], like)
        return [
            torch.tensor(x.astype(np.float32)).to(attention_cases.DTYPES[oracle.name_of(x)])
            for x in results
        ]

    monkeypatch.setattr(attention_cases.Problem, "run", run)
    attention_cases.check(attention_cases.draw_case(seed), None)
