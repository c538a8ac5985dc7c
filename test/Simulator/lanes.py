"""Runs a few instructions on one wave, with chosen register contents."""

import numpy as np
from hipsim import wave_size
from toolchain import assemble

FIRST_INPUT, FIRST_OUTPUT = 10, 70


def wait_for_loads(target):
    if target.startswith("gfx12"):
        return "s_wait_loadcnt_dscnt 0"
    return "s_waitcnt vmcnt(0) lgkmcnt(0)"


def run_lanes(sim, target, body, inputs, outputs=1, memory=None, **kernel):
    """Loads the rows of `inputs` into v10 on, and returns the outcome and v70 on.

    s[12:13] points to `memory`, and v1 is 4 times the lane's index.
    """
    size = wave_size(target)
    inputs = np.ascontiguousarray(np.reshape(inputs, (-1, size)).T).view(np.uint32)
    results = np.zeros((size, outputs), np.uint32)
    # Enough wait states for any result.
    padding = "\ns_nop 9\ns_nop 9" if size == 64 else ""
    text = [
        "v_lshlrev_b32 v1, 2, v0",
        f"v_mul_u32_u24 v2, {inputs.shape[1]}, v1",
        f"v_mul_u32_u24 v3, {outputs}, v1",
        *(
            f"global_load_dword v{FIRST_INPUT + i}, v2, s[8:9] offset:{4 * i}"
            for i in range(inputs.shape[1])
        ),
        wait_for_loads(target),
        *(line + padding for line in body.replace(";", "\n").split("\n")),
        wait_for_loads(target),
        *(
            f"global_store_dword v3, v{FIRST_OUTPUT + i}, s[10:11] offset:{4 * i}"
            for i in range(outputs)
        ),
    ]
    code = assemble(target, "\n".join(text), pointers=3, **kernel)
    memory = np.zeros(1, np.uint8) if memory is None else memory
    return sim.run(target, code, [inputs, results, memory]), results.T.copy()


def compute(sim, target, body, inputs, outputs=1, **options):
    """Like run_lanes, for code that must raise no finding. A single result is one row."""
    outcome, results = run_lanes(sim, target, body, inputs, outputs, **options)
    outcome.expect_clean()
    return results[0] if outputs == 1 else results


def random_words(target, rows, seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, (rows, wave_size(target)), np.uint32)
