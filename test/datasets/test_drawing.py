import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.io.datasets.sources.scenes import shot
from sdsm_ros.simulation.casting import cast
from sdsm_ros.simulation.painting import Light, paint
from sdsm_ros.simulation.shapes import BALL, BOX, FOLIAGE, GROUND, POST, SKY, Shape, rows_of

EYE = np.array([0, 0, 5.0])


def fan(count=4000):
    return np.c_[np.ones(count), np.random.default_rng(0).uniform(-0.3, 0.3, (count, 2))]


@given(
    st.sampled_from([BOX, BALL, POST]), st.floats(-3, 3), st.floats(-1.5, 1.5), st.integers(0, 99)
)
def test_rays_stop_on_the_near_surface_of_a_turned_shape(form, yaw, pitch, seed):
    centre, half = np.array([8, 0, 5]), np.random.default_rng(seed).uniform(0.4, 1.5, 3)
    rows = rows_of([Shape(centre - half, centre + half, form=form, yaw=yaw, pitch=pitch)])

    def size(points):
        x, y, z = np.abs((points - centre) @ rows["turn"][0].T / half).T
        round_part = {
            BOX: np.maximum(x, y),
            POST: np.hypot(x, y),
            BALL: np.hypot(np.hypot(x, y), z),
        }
        return np.maximum(round_part[form], z)

    hits = cast(rows, EYE, rays := fan())
    met = hits.shape == 0
    spots = EYE + hits.reach[met, None] * rays[met]
    assert met.sum() > 20
    np.testing.assert_allclose(size(spots), 1, atol=1e-4)
    assert (size(spots + 0.01 * hits.normals(rows)[met]) > 1).all()
    assert ((hits.normals(rows)[met] * rays[met]).sum(axis=1) < 1e-3).all()
    assert min(size(EYE + t * rays[~met]).min() for t in np.arange(5, 11, 0.1)) > 0.999


def test_the_order_of_the_rays_changes_no_hit():
    random, rays = np.random.default_rng(1), fan()
    low = random.uniform((4, -4, 1), (15, 4, 8), (60, 3))
    rows = rows_of(
        Shape(at, at + 0.8, form=n % 4, grain_m=0.1, yaw=n % 3) for n, at in enumerate(low)
    )
    order = np.lexsort((rays[:, 1], rays[:, 2] // 0.03))
    scattered, bundled = cast(rows, EYE, rays), cast(rows, EYE, rays[order])
    np.testing.assert_array_equal(scattered.reach[order], bundled.reach)
    assert {GROUND, SKY} < set(bundled.shape)


def test_some_rays_pass_through_foliage():
    ball, crown = (
        cast(rows_of([Shape((6, -2, 3), (10, 2, 7), form=form, grain_m=0.15)]), EYE, fan()).shape
        == 0
        for form in (BALL, FOLIAGE)
    )
    assert not (crown & ~ball).any() and 0.4 < crown.sum() / ball.sum() < 0.95


def test_a_shadow_darkens_the_ground_and_a_shape_moves():
    roof = Shape((2, -1, 1), (4, 1, 1.1), velocity=(5, 0, 0))
    for seconds, is_shaded in (0, True), (1, False):
        rows = rows_of([roof], seconds)
        rgb = paint(rows, cast(rows, (3, 0, 0.5), (0, 0, -1)), Light(0.5, (0, 0, 1)))
        assert rgb[0, 0] == pytest.approx(44 if is_shaded else 132, abs=7)


@pytest.mark.parametrize("seed", range(7))
def test_most_returns_of_a_scene_are_true_and_only_a_heap_s_rig_has_no_fault(seed):
    frame = open_dataset("scenes:7")[seed]
    both = (frame.sparse > 0) & (frame.truth > 0)
    error = np.abs(frame.sparse[both] / frame.truth[both] - 1)
    assert both.sum() > 100 and np.median(error) < 0.03 and frame.rgb.std() > 10
    assert shot(seed).is_faultless == (seed in (2, 6))
    np.testing.assert_array_equal(shot(seed).rescan(), shot.__wrapped__(seed).rescan())
