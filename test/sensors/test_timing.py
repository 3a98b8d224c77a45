"""Which image a sweep gets when stamps alone would mislead."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.probes import EYE, synchronizer_with

from sdsm_ros.sensors.arrivals import Arrival, ScanTime, Sensor

MS = 1_000_000
T0 = 1_700_000_000_000


def play(images, sweeps, view_ms=0, **options):
    """Each message is its stamp and its arrival in ms. Gives the matches and the synchronizer."""
    synchronizer, matches = synchronizer_with(ScanTime(view_ms * MS, 100 * MS), **options), []
    events = [(at, "image", n, stamp) for n, (stamp, at) in enumerate(images)]
    events += [(at, "sweep", n, stamp) for n, (stamp, at) in enumerate(sweeps)]
    for at, kind, number, stamp in sorted(events):
        sensor = EYE if kind == "image" else Sensor(topic="lidar")
        arrival = Arrival(number, round(stamp * MS), round(at * MS), sensor)
        if kind == "image":
            matches += synchronizer.add_image(arrival)
        else:
            matches += synchronizer.add_sweep(arrival)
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
    warning = str(synchronizer.warnings())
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
    assert not synchronizer.warnings()


def test_stamps_that_start_to_run_are_used_again():
    images = [(0 if at < 500 else T0 + at, at) for at in range(0, 1500, 100)]
    sweeps = [(T0 + at, at + (3 if at < 800 else 280)) for at in range(0, 1500, 100)]
    matches, synchronizer = play(images, sweeps)
    assert numbers(matches) == [(n, n) for n in range(15)]
    assert not synchronizer.warnings()


def test_an_offset_is_advised_for_another_clock_and_never_for_a_phase():
    phase = play([(1000, 1020)], [(1000, 1100)])[1].unpaired_advice()
    assert "sync_tolerance" in phase and "offset" not in phase
    # The sweep is sent 0.1 s after its stamp, which is no difference of clocks.
    advice = play([(38_000, 1000)], [(1000, 1100)])[1].unpaired_advice()
    assert "lidar_time_offset:=37.000" in advice


def drive(camera=lambda n: (0, 0), lidar=lambda n: (0, 0), frames=300):
    """Each function gives a frame's clock error and further delay in ms."""
    jitter = np.random.default_rng(0).uniform(0, 8, (2, frames))

    def stream(fault, delay, noise):
        rows = [(T0 + 100 * n, *fault(n), noise[n]) for n in range(frames)]
        return [(at + error, at + delay + late + more) for at, error, late, more in rows]

    matches, synchronizer = play(stream(camera, 20, jitter[0]), stream(lidar, 110, jitter[1]))
    return numbers(matches), synchronizer.warnings()


@pytest.mark.parametrize("sensor", ["camera", "lidar"])
@pytest.mark.parametrize(("rate", "step"), [(1.7, 0), (-1.7, 0), (0, 37e3), (0, -37e3), (0, 400)])
def test_a_clock_that_drifts_or_steps_is_followed_and_named(sensor, rate, step):
    pairs, warnings = drive(**{sensor: lambda n: (rate * n + step * (n > 150), 0)})
    assert pairs[-80:] == [(n, n) for n in range(220, 300)] and len(pairs) > 285
    assert "has drifted or stepped" in str(warnings)


@pytest.mark.parametrize("sensor", ["camera", "lidar"])
@pytest.mark.parametrize(
    "delay",
    [
        lambda n: 600 * (n > 100),
        lambda n: min(10 * max(n - 100, 0), 700),
        lambda n: max(900 - 20 * n, 0),
        lambda n: max(900 - 90 * (n - 100), 0) * (n >= 100),
    ],
)
def test_messages_that_only_come_late_keep_their_stamps(sensor, delay):
    assert drive(**{sensor: lambda n: (0, delay(n))}) == ([(n, n) for n in range(300)], {})


def delay_pattern(random, frames):
    """Up to 300 ms: levels, ramps, steps or noise. Messages keep their order."""
    knots = random.choice([0, 300, *random.uniform(0, 300, 2)], random.choice([1, 2, 6, frames]))
    places = np.sort(random.uniform(0, frames, len(knots)))
    if random.random() < 0.5:
        return np.interp(range(frames), places, knots)
    return knots[np.searchsorted(places[1:], range(frames))]


def arriving(delays):
    stamps = T0 + 100 * np.arange(len(delays))
    return [*zip(stamps, np.maximum.accumulate(stamps + delays), strict=True)]


@given(seed=st.integers(0, 10_000), backlog_ms=st.sampled_from([0, 300, 450, 900]))
def test_stamps_on_one_clock_are_never_corrected_whatever_their_delays(seed, backlog_ms):
    random, frames = np.random.default_rng(seed), 60
    camera, lidar = delay_pattern(random, frames), delay_pattern(random, frames)
    lidar = np.maximum(lidar, backlog_ms - 20 * np.arange(frames))
    images, sweeps = arriving(camera), arriving(lidar + 100)  # a sweep is sent when it ends
    matches, synchronizer = play(images, sweeps)
    assert numbers(matches) == [(n, n) for n in range(frames)]
    assert all(match.times.sweep_ns == match.sweep.stamp_ns for match in matches)
    assert not synchronizer.warnings()


@pytest.mark.parametrize("fault", [lambda n: (0, 2 * n), lambda n: (-5000 * (n // 50), 0)])
def test_a_slow_simulator_and_a_looping_bag_are_no_drift(fault):
    assert drive(fault, fault) == ([(n, n) for n in range(300)], {})


def test_a_clock_that_is_set_right_is_believed():
    pairs, warnings = drive(lidar=lambda n: (-37e3 * (n < 100), 0))
    assert pairs[-190:] == [(n, n) for n in range(110, 300)] and not warnings


def test_a_sensor_that_stops_is_no_measure_of_the_other_s_clock():
    _, synchronizer = play([(T0, T0)], [(T0 + 100 * n, T0 + 30 * n) for n in range(50)])
    assert not synchronizer.warnings()
