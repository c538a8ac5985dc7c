"""The table of kernels and their times."""

import ck_mlir as ck
import numpy as np


def test_a_profile_has_each_launch_within_it():
    rng = np.random.default_rng(0)
    small, large = (rng.standard_normal((n, 64)).astype(np.float16) for n in (8, 4096))
    with ck.profile() as profile:
        for x in (small, large, small):
            ck.softmax(x)
    ck.softmax(small)
    first, second, _ = profile.launches
    assert 0 < first.seconds < second.seconds
    assert str(profile).splitlines()[-1].split()[:2] == ["All", "3"]
