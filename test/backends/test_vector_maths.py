import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sdsm_ros.backends.cpu import maths
from sdsm_ros.backends.cpu.simd import LANES, load, store


@pytest.mark.parametrize(
    ("function", "exact", "low", "high"),
    [
        (maths.exp, np.exp, -60, 60),
        (maths.log, np.log, 2**-12, 64),
        (maths.cube_root, np.cbrt, 2**-7, 1.125),
    ],
)
def test_elementary_functions(function, exact, low, high):
    @numba.njit
    def apply(values):
        store(values, 0, function(load(values, 0)))
        return values

    @given(arrays(np.float32, LANES, elements=st.floats(low, high, width=32)))
    def check(values):
        expected = exact(values.astype(float))
        tolerance = {"rtol": 5e-6, "atol": 1e-7 * (exact is np.log)}
        np.testing.assert_allclose(apply(values.copy()), expected, **tolerance)

    check()
