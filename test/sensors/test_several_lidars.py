"""Which sweeps of several LiDARs, and which slices of one, make a frame."""

import math
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.probes import EYE, synchronizer_with

from sdsm_ros import SdsmError
from sdsm_ros.sensors.arrivals import Arrival, Sensor
from sdsm_ros.sensors.options import RigOptions
from sdsm_ros.sensors.slices import Arc, Joiner, Piece

MS = 1_000_000
FRONT, REAR, TWIN = Sensor(0, "/a", "front"), Sensor(1, "/b", "rear"), Sensor(0, "/a", "twin")
WHOLE = Arc(0, math.tau)


def frames_of(sweeps, images=range(0, 1000, 100), **options):
    """`sweeps` are a LiDAR, a stamp, an arrival and perhaps an arc. Gives each image's in ms."""
    synchronizer, matches = synchronizer_with(**options), []
    for lidar, stamp, at, *arc in sorted(
        [*((None, ms, ms) for ms in images), *sweeps], key=lambda event: event[2]
    ):
        arrival = Arrival(Piece([*arc, WHOLE][0]), stamp * MS, at * MS, lidar or EYE)
        if lidar is None:
            matches += synchronizer.add_image(arrival)
        else:
            matches += synchronizer.add_sweep(arrival)
    matches += synchronizer.flush()
    assert len({m.image.stamp_ns for m in matches}) == len(matches)
    return {
        m.image.stamp_ns // MS: {(p.sweep.sensor, p.times.sweep_ns // MS) for p in m.parts}
        for m in matches
    }, synchronizer


def sent(ms, piece, number=0):
    return Arrival(piece, round((1000 + ms) * MS), round(ms * MS), number)


def ticks(lidar, phase=0, period=100, delay=5, clock=0, during=(0, 1000)):
    return [(lidar, ms + clock, ms + delay) for ms in range(during[0] + phase, during[1], period)]


@pytest.mark.parametrize("second", [REAR, TWIN])
@given(phase=st.integers(-45, 45), delay=st.integers(1, 60))
def test_each_frame_gets_every_lidars_nearest_sweep(second, phase, delay):
    frames, _ = frames_of(ticks(FRONT) + ticks(second, phase, delay=delay, during=(0, 1100)))
    for ms in range(200, 1000, 100):
        assert frames[ms] == {(FRONT, ms), (second, ms + phase)}


def test_a_faster_lidar_adds_no_frames_and_a_slower_one_is_never_stale():
    frames, _ = frames_of(ticks(FRONT) + ticks(REAR, 10, period=50), images=range(0, 1000, 25))
    assert all(frames[ms] == {(FRONT, ms), (REAR, ms + 10)} for ms in range(100, 1000, 100))
    assert len(frames) == 10
    sweeps = ticks(FRONT, during=(0, 2900)) + ticks(REAR, period=1000, during=(0, 2900))
    frames, synchronizer = frames_of(sweeps, range(0, 2900, 100))
    assert not synchronizer.warnings()
    assert max(abs(stamp - ms) for ms, parts in frames.items() for _, stamp in parts) <= 120


@pytest.mark.parametrize(("stops", "goes_on"), [(FRONT, REAR), (REAR, FRONT), (FRONT, TWIN)])
def test_one_that_stops_costs_no_frame_and_is_taken_back(stops, goes_on):
    sweeps = ticks(stops, during=(0, 300)) + ticks(stops, during=(800, 1200))
    frames, _ = frames_of(sweeps + ticks(goes_on, 20, during=(0, 1200)), range(0, 1200, 100))
    assert all(frames[ms] == {(goes_on, ms + 20)} for ms in range(300, 800, 100))
    assert all(len(frames[ms]) == 2 for ms in (100, 200, 900, 1000, 1100))


@given(pause=st.integers(0, 3000), after=st.sampled_from(range(100, 900, 100)))
def test_a_pause_of_the_whole_rig_costs_no_lidar_its_sweep(pause, after):
    """As when a player waits. Only the arrivals move."""
    synchronizer, matches = synchronizer_with(), []
    for ms in range(0, 1000, 100):
        at = ms + pause * (ms >= after)
        matches += synchronizer.add_image(Arrival(None, ms * MS, at * MS, EYE))
        for lidar, phase in (FRONT, 0), (REAR, 20):
            sweep = Arrival(Piece(WHOLE), (ms + phase) * MS, (at + phase + 5) * MS, lidar)
            matches += synchronizer.add_sweep(sweep)
    matches += synchronizer.flush()
    found = [[(p.sweep.sensor, p.times.sweep_ns // MS) for p in m.parts] for m in matches]
    assert found[1:] == [[(FRONT, ms), (REAR, ms + 20)] for ms in range(100, 1000, 100)]


@pytest.mark.parametrize("name", ["rear", "/b", "b"])
def test_a_clock_of_its_own_is_named_until_it_is_stated(name):
    sweeps = ticks(FRONT) + ticks(REAR, clock=37_000)
    frames, synchronizer = frames_of(sweeps)
    assert frames[500] == {(FRONT, 500)}
    assert "'rear' on /b is left out, as its stamps are +3" in str(synchronizer.warnings())
    frames, synchronizer = frames_of(sweeps, lidar_time_offsets=f"{name}=-37")
    assert frames[500] == {(FRONT, 500), (REAR, 500)} and not synchronizer.warnings()


@pytest.mark.parametrize("count", [2, 4, 10, 50])
@pytest.mark.parametrize("turn", [1, -1])
def test_slices_make_whole_revolutions_as_soon_as_the_last_has_come(count, turn):
    joiner, width, done = Joiner(lambda message: message.item), math.tau / count, {}
    for n in range(4 * count):
        arc = Arc((1 + turn * n * width) % math.tau, 0.99 * width)
        for revolution in joiner.add(sent(n * 100 / count, Piece(arc), n)):
            done[n] = [each.sensor for each in revolution]
    assert [*done.values()] == [[*range(n * count, (n + 1) * count)] for n in range(4)]
    assert all(last == revolution[-1] for last, revolution in list(done.items())[1:])


def test_each_slice_keeps_its_own_time_in_its_frame():
    quarters = [Arc(n * math.tau / 4, math.tau / 4) for n in range(4)]
    sweeps = [(FRONT, ms, ms + 25, quarters[ms // 25 % 4]) for ms in range(0, 1000, 25)]
    frames, _ = frames_of(sweeps, images=range(40, 1000, 100))
    assert frames[540] == {(FRONT, ms) for ms in (500, 525, 550, 575)} and len(frames) == 10


def test_whole_sweeps_of_a_narrow_view_are_not_joined():
    sweeps = [(*sweep, Arc(-0.6, 1.2)) for sweep in ticks(FRONT, period=33)]
    frames, _ = frames_of(sweeps, images=range(0, 1000, 33))
    assert len(frames) == 31 and all(parts == {(FRONT, ms)} for ms, parts in frames.items())


@given(st.floats(-3.1, 3.1), st.floats(0.1, 4))
def test_an_arc_is_found_across_the_seam_too(start, length):
    bearings = np.linspace(start, start + length, 64)
    arc = Arc.of(np.c_[np.cos(bearings), np.sin(bearings)])
    assert arc == pytest.approx((start, length), abs=1e-6) and arc.repeats(arc)


def test_a_stated_mount_goes_by_frame_or_topic_and_extrinsic_serves_the_first_topic():
    options = RigOptions(extrinsic="1 0 0 0 0 0 1", lidar_extrinsics="twin=2 0 0 0 0 0 1;")
    assert [options.mount_of(each)[0, 3] for each in (FRONT, TWIN)] == [1, 2]
    assert options.mount_of(REAR) is None


@pytest.mark.parametrize("text", ["0.1", "a=", "=1", "a=1;a=2", "a=nan", "a=1 2", "a=1, b=2"])
@pytest.mark.parametrize("option", ["lidar_extrinsics", "lidar_time_offsets"])
def test_a_bad_list_is_refused_with_its_form(option, text):
    with pytest.raises(SdsmError, match=f"{option} must be NAME="):
        RigOptions(**{option: text})


def test_a_lone_lidars_old_messages_are_let_go():
    synchronizer, messages = synchronizer_with(), weakref.WeakSet()
    for ms in range(0, 2000, 100):
        messages.add(message := threading.Event())
        synchronizer.add_image(Arrival(None, ms * MS, ms * MS))
        synchronizer.add_sweep(Arrival(message, ms * MS, ms * MS))
    assert set(messages) == {message}


def test_revolutions_stay_whole_when_an_empty_half_fills_up():
    joiner, done = Joiner(lambda message: message.item), []
    for n in range(48):
        arc = None if n < 16 and n % 8 > 3 else Arc(n % 8 * math.tau / 8, math.tau / 8.1)
        done += joiner.add(sent(n * 12.5, arc and Piece(arc)))
    assert [len(each) for each in done[-3:]] == [8, 8, 8]


def sizes_of(messages):
    """`messages` are a stamp in ms and a piece. Gives how many make each sweep."""
    joiner = Joiner(lambda message: message.item)
    done = [each for ms, piece in messages for each in joiner.add(sent(ms, piece))]
    return [len(each) for each in done + joiner.flush()]


@pytest.mark.parametrize("start", ["empty", "lost", "all around"])
def test_slices_are_joined_after_an_odd_start(start):
    slices = [(10 * n, Piece(Arc(n % 10 * math.tau / 10, 0.6))) for n in range(60)]
    odd = {"empty": None, "all around": Piece(WHOLE)}
    first = [(ms, odd[start]) for ms, _ in slices[:10]] if start in odd else slices[:1]
    assert sizes_of(first + slices[10:])[-3:] == [10] * 3


@given(lost=st.integers(20, 39))
def test_a_lost_slice_costs_no_other(lost):
    slices = [(10 * n, Piece(Arc(n % 10 * math.tau / 10, 0.6))) for n in range(80) if n != lost]
    assert sorted(sizes_of(slices)[:7])[:2] in ([9, 10], [10, 10])


@given(hz=st.sampled_from([5, 10, 20, 50, 100]), units=st.integers(1, 3), seed=st.integers(0, 99))
def test_livox_units_on_one_topic_make_sweeps_of_100_ms(hz, units, seed):
    random = np.random.default_rng(seed)
    phases = random.uniform(-1, 1, units) * random.choice([0.2, 200 / max(hz, 10)])
    stamps = (np.arange(0, 2000, 1000 / hz)[:, None] + phases).ravel()
    stamps += random.normal(0, 0.1, len(stamps))
    sizes = sizes_of((ms, Piece(WHOLE, 100 * MS)) for ms in stamps)
    assert set(sizes[4:-1]) == {units * max(hz // 10, 1)}


def test_any_number_of_lidars_make_a_frame():
    lidars = [Sensor(n, f"/{n}", f"unit_{n}") for n in range(12)]
    frames, _ = frames_of([tick for each in lidars for tick in ticks(each, delay=each.rank + 1)])
    assert [len(frames[ms]) for ms in range(100, 1000, 100)] == [12] * 9
