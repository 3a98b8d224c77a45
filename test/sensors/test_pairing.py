import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdsm_ros.sensors.pairing import Pairer

MS = 1_000_000


def feed(pairer, arrivals):
    """Deliver (kind, stamp in ms) in order; return (image, sweep) stamps of the pairs."""
    pairs = []
    for kind, stamp in arrivals:
        add = pairer.add_image if kind == "image" else pairer.add_sweep
        pairs += add(stamp * MS, stamp)
    return [(pair.image, pair.sweep) for pair in pairs]


def in_arrival_order(images, sweeps, image_delay=0, sweep_delay=0):
    timed = [(stamp + image_delay, "image", stamp) for stamp in images]
    timed += [(stamp + sweep_delay, "sweep", stamp) for stamp in sweeps]
    return [(kind, stamp) for _, kind, stamp in sorted(timed)]


def test_equal_stamps_pair_at_once():
    assert feed(Pairer(), [("sweep", 5), ("image", 5)]) == [(5, 5)]


@given(phase=st.integers(0, 99), image_delay=st.integers(0, 300), sweep_delay=st.integers(0, 300))
def test_each_sweep_gets_the_nearest_image(phase, image_delay, sweep_delay):
    images, sweeps = range(0, 2500, 33), range(100 + phase, 2000, 100)
    pairs = feed(Pairer(), in_arrival_order(images, sweeps, image_delay, sweep_delay))
    assert pairs == [(min(images, key=lambda at: abs(at - sweep)), sweep) for sweep in sweeps]


def test_a_faster_lidar_uses_each_image_once():
    pairer = Pairer()
    pairs = feed(pairer, in_arrival_order([100, 200, 300], range(60, 400, 50)))
    assert pairs == [(100, 110), (200, 210), (300, 310)]
    assert pairer.drops == {"no_image": 3}


def test_a_known_period_spares_the_wait_for_the_next_image():
    pairer = Pairer()
    assert feed(pairer, [("image", 0), ("sweep", 10)]) == []
    assert feed(pairer, [("image", 100), ("sweep", 110)]) == [(0, 10), (100, 110)]


def test_settling_takes_the_best_partner_so_far():
    pairer = Pairer()
    feed(pairer, [("image", 0), ("sweep", 10), ("sweep", 110)])
    assert [(pair.image, pair.sweep) for pair in pairer.settle()] == [(0, 10)]
    assert pairer.waiting_sweeps == 1


def test_stamps_beyond_the_tolerance_never_pair():
    pairer = Pairer(tolerance_ns=20 * MS)
    assert feed(pairer, in_arrival_order(range(0, 500, 100), range(21, 500, 100))) == []
    assert pairer.flush() == []
    assert pairer.drops == {"no_image": 5}


def test_one_late_message_is_no_jump():
    pairer = Pairer()
    arrivals = [("image", 9000), ("sweep", 9000), ("image", 9100), ("sweep", 100), ("sweep", 9100)]
    assert feed(pairer, arrivals) == [(9000, 9000), (9100, 9100)]
    assert (pairer.epoch, pairer.drops) == (0, {"late": 1})


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_a_looping_bag_loses_nothing_after_the_jump(lag):
    stamps = list(range(0, 1000, 100)) * 3
    arrivals = []
    for index in range(len(stamps) + lag):
        arrivals += [("image", stamp) for stamp in stamps[index : index + 1]]
        arrivals += [("sweep", stamps[index - lag])] if index >= lag else []
    pairer = Pairer()
    pairs = feed(pairer, arrivals)
    before_jump = max(lag - 1, 0)  # sweeps whose images the jump cleared
    assert [image for image, _ in pairs] == stamps[: 10 - before_jump] * 2 + stamps[:10]
    assert pairer.epoch == 2


def test_one_stamp_from_the_future_does_not_stall_the_output():
    arrivals = [("image", 10**9), *in_arrival_order(range(0, 900, 100), range(0, 900, 100))]
    assert feed(Pairer(), arrivals)[-7:] == [(at, at) for at in range(200, 900, 100)]


@given(st.lists(st.tuples(st.sampled_from(["image", "sweep"]), st.integers(0, 400)), max_size=80))
def test_every_sweep_is_accounted_for_in_bounded_memory(arrivals):
    pairer, pairs = Pairer(capacity=4), []
    for arrival in arrivals:
        pairs += feed(pairer, [arrival])
        assert pairer.waiting_sweeps <= 5
    pairs += [(pair.image, pair.sweep) for pair in pairer.flush()]
    assert all(abs(image - sweep) <= 50 for image, sweep in pairs)
    assert len(pairs) + pairer.drops.total() == sum(kind == "sweep" for kind, _ in arrivals)
