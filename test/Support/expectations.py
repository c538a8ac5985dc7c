"""Checks a few ops against given results, on the CPU reference or on a simulated target."""

import string

import numpy as np
import oracle


def type_of(x):
    dtype = oracle.name_of(x)
    if isinstance(x, np.generic):
        return dtype
    return f"tensor<{'x'.join([*map(str, x.shape), dtype])}>"


def tensor(dtype, values):
    return np.array(values, np.float64).astype(oracle.DTYPES[dtype])


def function(body, inputs, expected):
    """The body reads `%name` and defines `%r0`, `%r1`...; `$name` is the type of either."""
    results = {f"r{i}": array for i, array in enumerate(expected)}
    types = {name: type_of(x) for name, x in (inputs | results).items()}
    arguments = ", ".join(f"%{name}: {types[name]}" for name in inputs)
    returned = ", ".join(types[name] for name in results)
    return (
        f"func.func @f({arguments}) -> ({returned}) {{\n"
        f"{string.Template(body).substitute(types)}\n"
        f"return {', '.join('%' + name for name in results)} : {returned}\n}}\n"
    )


def expect(tools, where, body, inputs, *expected, rtol=0, atol=0, leeway=0):
    """`where` is a target or "reference".

    The reference must allow the expected values, and nothing further from them than the
    tolerances and `leeway`, which is for sums that a kernel need not get exactly but ours do.
    """
    program, values = function(body, inputs, expected), list(inputs.values())
    if where == "reference":
        outcomes = tools.reference(program, values, results=len(expected))
    else:
        outcomes = tools.run(program, values, f"--target={where}", results=len(expected))

    outcomes = [outcomes] if len(expected) == 1 else outcomes
    for index, (outcome, wanted) in enumerate(zip(outcomes, expected, strict=True)):
        wanted, name = wanted.astype(np.float64), f"result {index}"
        if where != "reference":
            got = outcome.astype(np.float64)
            np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=name, strict=True)
            continue
        low, high, nan = outcome
        np.testing.assert_array_equal(nan, np.isnan(wanted), name)
        # `wanted` has NumPy's own rounding errors.
        nearest = np.clip(wanted, low, high)
        np.testing.assert_allclose(nearest, wanted, rtol / 4, atol / 100, err_msg=name)
        for end in (low, high):
            np.testing.assert_allclose(end, wanted, rtol, atol + leeway, err_msg=name)
