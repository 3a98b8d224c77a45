"""The interpolator's axioms, with the stages around it set to do nothing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.intermediates import intermediate
from support.targets import TARGETS, completer_on, scene

from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Amle, Gabor, Model, Prefilter, Seed
from sdsm_ros.model.lattice import SteadyPitch
from sdsm_ros.pipeline import complete_frame

pytestmark = pytest.mark.parametrize("target", TARGETS)
quick = settings(max_examples=15)
seeds = st.integers(0, 999)


def interpolators(*steps):
    return st.builds(
        Amle,
        radius=st.integers(1, 3),
        sweeps=st.integers(1, 8),
        kc_kx=st.floats(0, 50),
        aspect=st.floats(0.2, 5),
        relax=st.floats(0.3, 1),
        step=st.sampled_from(steps),
    )


def interpolate(target, amle, rgb, sparse):
    """The interpolator's own result, before the clamp that would hide a new extremum."""
    model = Model(
        reversible=0,
        gabor=[Gabor(0.1)],
        prefilter=Prefilter(threshold=1.2),
        seed=Seed(reach_x=0, reach_y=0, near=0),
        amle=amle,
    )
    backend = completer_on(target, model)._backend
    frame = backend.upload(rgb, sparse)
    complete_frame(backend, frame, model, StageOptions(), SteadyPitch(None))
    return intermediate(backend, frame, "depth")


@quick
@given(interpolators("steady", "paper"), seeds)
def test_boundary_values_are_kept_and_no_extremum_is_new(target, amle, seed):
    rgb, sparse, _ = scene(20, 35, seed)
    u, known = interpolate(target, amle, rgb, sparse), sparse > 0
    np.testing.assert_array_equal(u[known], sparse[known])
    assert sparse[known].min() - 1e-4 <= u.min() <= u.max() <= sparse.max() + 1e-4


@quick
@given(interpolators("steady"), seeds, st.floats(0, 100), st.floats(0.1, 8))
def test_shift_and_scale_invariance(target, amle, seed, shift, scale):
    rgb, sparse, _ = scene(20, 35, seed)
    moved = np.where(sparse > 0, scale * sparse + shift, 0)
    expected = scale * interpolate(target, amle, rgb, sparse) + shift
    np.testing.assert_allclose(interpolate(target, amle, rgb, moved), expected, rtol=2e-5)


@quick
@given(interpolators("paper"), seeds, st.sampled_from([0.25, 2, 8]))
def test_the_papers_step_is_scale_invariant(target, amle, seed, scale):
    """Powers of two only: other rounding may tip a tie, at which Eq. 1 jumps."""
    rgb, sparse, _ = scene(20, 35, seed)
    expected = scale * interpolate(target, amle, rgb, sparse)
    np.testing.assert_allclose(interpolate(target, amle, rgb, scale * sparse), expected, rtol=1e-5)


@quick
@given(interpolators("steady"), seeds)
def test_comparison_principle(target, amle, seed):
    rgb, sparse, _ = scene(20, 35, seed)
    raised = sparse * np.random.default_rng(seed).uniform(1, 1.5, sparse.shape)
    low, high = (interpolate(target, amle, rgb, depth) for depth in (sparse, raised))
    assert (high >= low - 1e-4).all()
