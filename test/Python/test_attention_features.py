"""Attention's features, alone and together, against PyTorch in float64."""

import pytest

pytestmark = pytest.mark.full
TARGETS = ["gfx942", "gfx1100"]


@pytest.mark.parametrize("target", TARGETS)
def test_each_feature(target):
    import attention_cases

    for case in attention_cases.FEATURES.values():
        attention_cases.check(case, target)


@pytest.mark.parametrize("seed", range(40))
def test_combinations(seed):
    import attention_cases

    targets = [*TARGETS, "gfx90a", "gfx950", "gfx1030", "gfx1201", "gfx1250"]
    attention_cases.check(attention_cases.draw_case(seed), targets[seed % len(targets)])
