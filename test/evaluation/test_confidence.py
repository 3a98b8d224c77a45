import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.targets import completer_on, scene

from sdsm_ros import load_model
from sdsm_ros.confidence import estimate_confidence
from sdsm_ros.io.datasets import open_dataset


@given(st.integers(1, 40), st.integers(1, 60), st.floats(0, 1), st.integers(0, 99))
def test_confidence_is_from_0_to_1_and_0_without_depth(height, width, density, seed):
    _, sparse, dense = scene(height, width, seed, density)
    dense[0, 0] = np.nan
    confidence = estimate_confidence(sparse, dense)
    assert (confidence.shape, confidence.dtype) == ((height, width), np.float32)
    assert confidence[0, 0] == 0
    assert ((confidence >= 0) & (confidence <= 1)).all()


def test_edges_and_gaps_lower_it():
    dense = np.tile(np.where(np.arange(200) < 100, 10, 30).astype(np.float32), (120, 1))
    sparse = np.zeros_like(dense)
    sparse[60::4, ::4] = dense[60::4, ::4]
    confidence = estimate_confidence(sparse, dense)
    assert confidence[90, 50] > 0.85
    assert confidence[90, 100] < 0.15
    assert confidence[10, 50] == 0
    assert not estimate_confidence(0 * sparse, dense).any()


@pytest.mark.parametrize("folder", ["kitti/val_selection_cropped", "kitti_city"])
def test_the_most_confident_80_percent_have_half_the_error(data, folder):
    scores = []
    for frame in open_dataset(data / folder):
        dense = completer_on("cpu", load_model("kitti")).complete(frame.rgb, frame.sparse)
        known = frame.truth > 0
        order = np.argsort(-estimate_confidence(frame.sparse, dense)[known])
        squares = (dense - frame.truth)[known][order] ** 2
        scores.append(np.sqrt([squares[: int(0.8 * len(squares))].mean(), squares.mean()]))
    confident, everywhere = np.mean(scores, axis=0)
    print(f"{folder}: {confident:.3f} m against {everywhere:.3f} m")
    assert confident <= 0.5 * everywhere
