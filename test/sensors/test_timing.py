"""Which image a sweep gets when stamps alone would mislead."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdsm_ros.sensors.arrivals import Arrival, ScanTime
from sdsm_ros.sensors.options import RigOptions
from sdsm_ros.sensors.timing import Synchronizer

MS = 1_000_000
T0 = 1_700_000_000_000


def play(images, sweeps, view_ms=0, **options):
    """Each message is its stamp and its arrival in ms. Gives the matches and the synchronizer."""
    synchronizer, matches = Synchronizer(RigOptions(**options), 16), []
    events = [(at, "image", n, stamp) for n, (stamp, at) in enumerate(images)]
    events += [(at, "sweep", n, stamp) for n, (stamp, at) in enumerate(sweeps)]
    for at, kind, number, stamp in sorted(events):
        arrival = Arrival(number, round(stamp * MS), round(at * MS))
        if kind == "image":
            matches += synchronizer.add_image(arrival)
        else:
            matches += synchronizer.add_sweep(arrival, lambda: ScanTime(view_ms * MS, 100 * MS))
    return matches + synchronizer.flush(), synchronizer


def numbers(matches):
    return [(match.image.item, match.sweep.item) for match in matches]


@given(seed=st.integers(0, 1000), view_ms=st.sampled_from([0, 50]))
def test_a_camera_that_fires_in_mid_sweep_loses_no_frame(seed, view_ms):
    """With a view of 0, the cloud has no time per point."""
    jitter = np.random.default_rng(seed).normal(0, 0.3, (2, 100))
    starts = 1000 + 100 * np.arange(100)
    images = [(at + 50 + error, at + 70) for at, error in zip(starts, jitter[0], strict=True)]
    sweeps = [(at + error, at + 105) for at, error in zip(starts, jitter[1], strict=True)]
    matches, _ = play([(950, 970), *images], sweeps, view_ms)
    assert numbers(matches) == [(n + 1, n) for n in range(100)]
    assert [match.times.sweep_ns for match in matches] == [round(s * MS) for s, _ in sweeps]


@pytest.mark.parametrize(("view_ms", "image"), [(0, 3), (70, 5), (-60, 1)])
def test_a_fast_camera_gives_the_image_of_when_its_view_was_scanned(view_ms, image):
    images = [(1000 + 33 * n, 1000 + 33 * n) for n in range(8)]
    matches, _ = play(images, [(1099, 1200)], view_ms)
    assert numbers(matches) == [(image, 0)]


def test_equal_stamps_pair_though_the_view_lies_a_little_past_the_tolerance():
    stamps = [(at, at) for at in (1000, 1100, 1200)]
    assert numbers(play(stamps, stamps, view_ms=54)[0]) == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize("frozen", [0, T0 - 5000])
@pytest.mark.parametrize("stuck", [("camera",), ("lidar",), ("camera", "lidar")])
def test_stamps_that_stand_still_are_paired_by_arrival(stuck, frozen):
    def stream(name, times):
        return [(frozen if name in stuck else T0 + at, at) for at in times]

    matches, synchronizer = play(
        stream("camera", range(0, 2000, 33)), stream("lidar", range(1, 1900, 99))
    )
    assert numbers(matches)[1:] == [(3 * n, n) for n in range(1, 20)]
    warning = synchronizer.stamp_warning("camera", "lidar")
    assert [name for name in ("camera", "lidar") if f"of {name}" in warning] == list(stuck)
    assert ("are 0" in warning) == (frozen == 0)
    if len(stuck) == 2:
        assert matches[-1].times is None
    else:  # poses are taken at the time of the topic that has one
        assert set(matches[-1].times) == {(T0 + 1881 + (stuck == ("camera",))) * MS}


def test_one_repeated_message_is_no_reason_to_distrust_stamps():
    images = [(stamp, 500 + n) for n, stamp in enumerate([0, 100, 100, 200, 300])]
    matches, synchronizer = play(images, [(stamp, stamp) for stamp in (0, 100, 200, 300)])
    assert [match.image.stamp_ns for match in matches] == [0, 100 * MS, 200 * MS, 300 * MS]
    assert synchronizer.stamp_warning("camera", "lidar") is None


def test_stamps_that_start_to_run_are_used_again():
    images = [(0 if at < 500 else T0 + at, at) for at in range(0, 1500, 100)]
    sweeps = [(T0 + at, at + (3 if at < 800 else 280)) for at in range(0, 1500, 100)]
    matches, synchronizer = play(images, sweeps)
    assert numbers(matches) == [(n, n) for n in range(15)]
    assert synchronizer.stamp_warning("camera", "lidar") is None


def test_an_offset_is_advised_for_another_clock_and_never_for_a_phase():
    _, synchronizer = play([], [(0, 100)])
    phase = synchronizer.unpaired_advice(10, 10, lead_s=0.08)
    assert "sync_tolerance" in phase and "offset" not in phase
    # The sweep is sent 0.1 s after its stamp, which is no difference of clocks.
    assert "lidar_time_offset:=37.000" in synchronizer.unpaired_advice(10, 10, lead_s=37.1)
