"""Bags with several LiDARs, or with revolutions in slices."""

import numpy as np
import pytest
from support.sample_data import (
    REAR_FROM_LIDAR,
    share_alike,
    small_street,
    street_records,
    two_lidar_records,
    write_records,
)
from support.sample_messages import decode_cloud

from sdsm_ros import SdsmError
from sdsm_ros.calibration.pasting import as_text
from sdsm_ros.io.bags import messages
from sdsm_ros.io.datasets.sources.street import CAMERA_FROM_LIDAR
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.stamps import stamp_ns

STREET = small_street(6, rolling=True)
BOTH = ["/points", "/rear/points"]
REAR_MOUNT = as_text(CAMERA_FROM_LIDAR @ rigid.inverse(REAR_FROM_LIDAR))


def shares(dataset):
    """Of each frame's returns, those that the whole sweep gives too."""
    return np.array([share_alike(a.sparse, b.sparse) for a, b in zip(dataset, STREET, strict=True)])


@pytest.mark.parametrize(
    ("recorded", "options"),
    [
        ({}, {"lidar_topic": BOTH}),
        ({"topic": "/points"}, {}),
        ({"clock_ns": 5 * 10**9}, {"lidar_topic": BOTH, "lidar_time_offsets": "rear=-5"}),
        ({"has_mount": False}, {"lidar_topic": BOTH, "lidar_extrinsics": f"rear={REAR_MOUNT}"}),
        ({}, {"lidar_topic": BOTH, "extrinsic": as_text(CAMERA_FROM_LIDAR)}),
    ],
)
def test_two_halves_give_the_whole_sweep(opened, recorded, options, caplog):
    dataset = opened(two_lidar_records(STREET, **recorded), **options)
    assert (shares(dataset)[1:] > 0.95).all() and "WARNING" not in caplog.text
    reading = dataset.sweep(3)
    assert share_alike(reading.camera.render(reading.points), reading.sparse) > 0.99


@pytest.mark.parametrize(
    ("recorded", "words"),
    [
        ({"has_mount": False}, "'rear' on /rear/points is left out"),
        ({"clock_ns": 10**9}, "stamps are +"),
    ],
)
def test_one_that_cannot_be_used_is_named_and_the_other_serves(opened, recorded, words, caplog):
    found = shares(opened(two_lidar_records(STREET, **recorded), lidar_topic=BOTH))
    assert ((found > 0.3) & (found < 0.7)).all() and words in caplog.text


def test_the_second_goes_on_when_the_first_stops(opened, caplog):
    records = two_lidar_records(STREET)
    records = [r for r in records if r[0] != "/points" or r[1] < STREET.stamp_of(2)]
    found = shares(opened(records, lidar_topic=BOTH))
    assert found[1] > 0.95 and (found[2:] > 0.3).all()
    assert "'lidar' on /points is missing from 4 frame(s)" in caplog.text


def test_what_would_be_misread_is_refused(opened):
    with pytest.raises(SdsmError, match="once for each cloud"):
        opened(two_lidar_records(STREET))
    shared = two_lidar_records(STREET, "/points")
    with pytest.raises(SdsmError, match="one extrinsic cannot be that of lidar and rear"):
        opened(shared, extrinsic=REAR_MOUNT)[3]
    with pytest.raises(SdsmError, match="they have lidar, rear"):
        opened(shared, lidar_frame="top")


@pytest.mark.parametrize("count", [2, 5])
def test_a_revolution_in_slices_gives_the_whole_sweep(opened, count):
    records = []
    for name, at_ns, message in street_records(STREET):
        if name != "/points":
            records.append((name, at_ns, message))
            continue
        whole = decode_cloud(message)
        for part in np.array_split(np.argsort(whole.times), count):
            late_ns = round(float(whole.times[part[0]]) * 1e9)
            head = messages.header(stamp_ns(message.header) + late_ns, "lidar")
            cloud = Cloud(whole.points[part], whole.times[part] - whole.times[part[0]])
            records.append((name, at_ns + late_ns, messages.cloud(head, cloud)))
    assert (shares(opened(sorted(records, key=lambda record: record[1]))) > 0.95).all()


def test_calibration_judges_each_by_itself(sdsm):
    write_records("bag", two_lidar_records(STREET, "/points"))
    both = sdsm("calibrate", "bag", "--json", "--report", "r.html").json["lidars"]
    alone = sdsm("calibrate", "bag", "--json", "--lidar-frame", "rear").json
    assert [each["lidar"] for each in both] == ["lidar", "rear"]
    assert both[1] == alone | {"lidar": "rear"} and both[0]["edges"] != alone["edges"]


@pytest.mark.parametrize("topic", ["/points", "/rear/points"])
def test_units_whose_points_were_moved_into_one_frame_are_merged(opened, topic, caplog):
    records = []
    for name, at_ns, message in street_records(STREET):
        if name == "/points":
            whole, stamp = decode_cloud(message), stamp_ns(message.header)
            message = messages.cloud(message.header, Cloud(whole.points[::2], whole.times[::2]))
            other = Cloud(whole.points[1::2], whole.times[1::2] + np.float32(0.003))
            head = messages.header(stamp - 3_000_000, "lidar")
            records.append((topic, at_ns + 1, messages.cloud(head, other)))
        records.append((name, at_ns, message))
    dataset = opened(records, lidar_topic=["/points", topic])
    assert (shares(dataset)[1:] > 0.95).all() and "WARNING" not in caplog.text


def test_a_unit_that_has_another_s_frame_but_not_its_mount_is_left_out(opened, caplog):
    records, turn = street_records(STREET), rigid.from_values([0, 0, 0, 0, 0.1, 0.2, 0.97])
    for name, at_ns, message in list(records):
        if name == "/points":
            whole = decode_cloud(message)
            turned = Cloud(rigid.move(turn, whole.points), whole.times)
            records.append(("/rear/points", at_ns + 1, messages.cloud(message.header, turned)))
    mount = as_text(CAMERA_FROM_LIDAR @ rigid.inverse(turn))
    stated = opened(records, lidar_topic=BOTH, lidar_extrinsics=f"rear/points={mount}")
    assert (shares(stated) > 0.95).all() and "WARNING" not in caplog.text
    assert (shares(opened(records, lidar_topic=BOTH)) > 0.95).all()
    assert "same TF frame as /points" in caplog.text


def test_a_name_that_fits_no_lidar_and_a_lidar_that_sees_nothing_are_named(opened, caplog):
    records = two_lidar_records(STREET)
    opened(records, lidar_topic="/points", lidar_time_offsets="rear=0.1")
    assert "WARNING" not in caplog.text
    for name, _, message in records:
        if name == "/rear/points":
            message.width = 0
    opened(records, lidar_topic=BOTH, lidar_time_offsets="raer=0.1")[3]
    assert "'raer' in lidar_time_offsets" in caplog.text
    assert "'rear' on /rear/points sees nothing" in caplog.text


@pytest.mark.parametrize("late_ms", [1, 40])
def test_messages_that_come_twice_make_one_frame(opened, late_ms, caplog):
    records = street_records(STREET)
    records += [(name, at_ns + late_ms * 10**6, message) for name, at_ns, message in records]
    dataset = opened(sorted(records, key=lambda record: record[1]))
    assert (shares(dataset) > 0.95).all() and "WARNING" not in caplog.text


def test_one_that_resends_its_last_message_is_named_and_left_out(opened, caplog):
    records = two_lidar_records(small_street(8, rolling=True))
    last = [message for name, _, message in records if name == "/rear/points"][1]
    for at, (name, at_ns, message) in enumerate(records):
        if name == "/rear/points" and stamp_ns(message.header) > stamp_ns(last.header):
            records[at] = name, at_ns, last
    dataset = opened(records, lidar_topic=BOTH)
    assert [len(dataset.sweep(index).parts) for index in range(1, 8)] == [2] + [1] * 6
    assert "'rear' on /rear/points only repeats one message" in caplog.text
