"""Containers. Other people's writers make the bags, and their reader checks ours."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml
import zstandard
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from support.livox import custom_msg, livox_store
from support.sample_data import write_records
from support.sample_messages import decode_cloud

from sdsm_ros import SdsmError
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.messages import CLOUD, IMAGE, typestore
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.bags.writer import write_bag
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.images import decode_color
from sdsm_ros.sensors.transforms import TransformTree

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 200, 260, 3), np.uint8)
STAMPS = [(5 + index) * 10**9 + 7 for index in range(len(PIXELS))]
RECORDS = [
    ("/image", stamp + 1, messages.image(messages.header(stamp, "camera"), pixels, "rgb8"))
    for stamp, pixels in zip(STAMPS, PIXELS, strict=True)
]


def cdr(message):
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def ours(folder):
    return write_records(folder / "bag", RECORDS)


def db3(folder):
    return ours(folder) / "bag_0.db3"


def split(folder):
    for number in range(11, -1, -1):
        part = write_records(folder / f"part{number}", RECORDS[2 * number : 2 * number + 2])
        (folder / "bag").mkdir(exist_ok=True)
        shutil.move(next(part.glob("*.db3")), folder / f"bag/bag_{number}.db3")
    return folder / "bag"


def by_rosbags(mode, storage="SQLITE3"):
    def write(folder):
        plugin = rosbag2.StoragePlugin[storage]
        writer = rosbag2.Writer(folder / "bag", version=9, storage_plugin=plugin)
        if mode:
            writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
        with writer:
            connection = writer.add_connection("/image", IMAGE, typestore=typestore())
            for _, log_ns, message in RECORDS:
                writer.write(connection, log_ns, cdr(message))
        return folder / "bag"

    return write


def mcap(compression):
    def write(folder):
        with (folder / "BAG.MCAP").open("wb") as file:
            kind = CompressionType[compression or "NONE"]
            writer = McapWriter(file, 400_000, kind, use_chunking=bool(compression))
            writer.start()
            channel = writer.register_channel(
                "image", "cdr", writer.register_schema(IMAGE, "", b"")
            )
            for _, log_ns, message in RECORDS:
                writer.add_message(channel, log_ns, cdr(message), log_ns)
            writer.finish()
        return folder / "BAG.MCAP"

    return write


def ros1(compression):
    def write(folder):
        writer = rosbag1.Writer(folder / "a.bag")
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        with writer:
            connection = writer.add_connection("image", IMAGE, typestore=typestore())
            for _, log_ns, message in RECORDS:
                writer.write(connection, log_ns, typestore().cdr_to_ros1(cdr(message), IMAGE))
        return folder / "a.bag"

    return write


def packed_db3(folder):
    (folder / "a.db3.zstd").write_bytes(zstandard.compress(db3(folder).read_bytes()))
    return folder / "a.db3.zstd"


FILES = {"db3": db3, "db3 zstd": packed_db3, "ros1": ros1(None), "ros1 lz4": ros1("LZ4")}
FILES |= {f"mcap {kind}": mcap(kind) for kind in (None, "ZSTD", "LZ4")}
BAGS = {**FILES, "folder": ours, "split": split, "ros1 bz2": ros1("BZ2")}
BAGS |= {f"rosbags {mode}": by_rosbags(mode) for mode in (None, "FILE", "MESSAGE")}
BAGS["rosbags mcap"] = by_rosbags(None, "MCAP")


def count_right_images(bag):
    count = len(bag.topics["/image"])
    assert bag.topics["/image"].stamps_ns.tolist() == STAMPS[:count]
    for number in reversed(range(count)):
        assert np.array_equal(decode_color(bag.read("/image", number)), PIXELS[number])
    return count


@pytest.mark.parametrize("kind", BAGS)
def test_every_container_is_read(tmp_path, kind, caplog):
    folder = tmp_path / "é #1?"
    folder.mkdir()
    bag = pickle.loads(pickle.dumps(Bag(shutil.move(BAGS[kind](tmp_path), folder))))
    assert count_right_images(bag) == len(PIXELS)
    assert [bag.raw(*place) for place in bag.order(["/image"])] == [cdr(m) for _, _, m in RECORDS]
    assert ("no readable metadata.yaml" in caplog.text) == (kind == "split")
    assert "cut off" not in caplog.text


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("zeros_follow", [False, True])
def test_a_recording_that_was_cut_off_gives_what_it_has(tmp_path, kind, zeros_follow, caplog):
    path = FILES[kind](tmp_path)
    data = path.read_bytes()
    kept = data[: int(0.62 * len(data))]
    path.write_bytes(kept.ljust(len(data), b"\0") if zeros_follow else kept)
    assert 7 <= count_right_images(Bag(path)) <= 12
    assert "cut off" in caplog.text


def test_stamps_are_found_with_the_sqlite_module_of_python_3_10(tmp_path, monkeypatch):
    monkeypatch.setattr("sdsm_ros.io.bags.storage.sqlite_file._OPENS_BLOBS", False)
    assert count_right_images(Bag(ours(tmp_path))) == len(PIXELS)


def test_opening_a_bag_leaves_the_bodies_unread(tmp_path):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    for path in (by_rosbags(None, "MCAP")(tmp_path), ros1(None)(tmp_path)):
        before = bytes_read()
        assert len(Bag(path).topics["/image"]) == len(PIXELS)
        assert bytes_read() - before < PIXELS.nbytes / 5


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    path = write_records(tmp_path / "live", RECORDS[:1]) / "live_0.db3"
    with closing(sqlite3.connect(path)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute(
            "INSERT INTO messages VALUES (2, 1, ?, ?)", (STAMPS[1], cdr(RECORDS[1][2]))
        )
        recorder.commit()
        shutil.copytree(path.parent, tmp_path / "after power loss")
    assert count_right_images(Bag(tmp_path / "after power loss")) == 2


@pytest.mark.parametrize("name", ["a.db3", "a.mcap", "a.bag"])
@pytest.mark.parametrize("content", [b"", b"SQLite format 3\0", b"#ROSBAG V2.0\n\xff\xff\xff\xff"])
def test_what_is_no_bag_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SdsmError, match="no readable message"):
        open_dataset(tmp_path / name)


def test_our_bags_hold_what_humble_and_jazzy_parse(tmp_path):
    """The keys are those that rosbag2's metadata_io.cpp, yaml.hpp and qos.cpp decode."""
    static = ("/tf_static", 1, messages.transforms(0, {("a", "b"): np.eye(4)}))
    path = write_records(tmp_path / "bag", [static, *RECORDS[:2]])
    info = yaml.safe_load((path / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    extent = {
        "starting_time": {"nanoseconds_since_epoch": 1},
        "duration": {"nanoseconds": STAMPS[1]},
        "message_count": 3,
    }
    topics = [entry["topic_metadata"] for entry in info.pop("topics_with_message_count")]
    assert info == {
        "version": 5, "storage_identifier": "sqlite3", "compression_format": "",
        "compression_mode": "", "relative_file_paths": ["bag_0.db3"],
        "files": [{"path": "bag_0.db3", **extent}], **extent,
    }  # fmt: skip
    profiles = [yaml.safe_load(topic["offered_qos_profiles"])[0] for topic in topics]
    assert [profile["durability"] for profile in profiles] == [1, 2]  # transient local, volatile
    assert set(profiles[0]) == {
        "history", "depth", "reliability", "durability", "deadline", "lifespan", "liveliness",
        "liveliness_lease_duration", "avoid_ros_namespace_conventions",
    }  # fmt: skip
    with rosbag2.Reader(path) as reader:
        assert [data for *_, data in reader.messages()][1:] == [cdr(m) for *_, m in RECORDS[:2]]


def test_an_ouster_s_ros1_messages_in_mcap(data):
    bag = Bag(data / "bags/ouster_ros1.mcap")
    message = bag.read("/os1_cloud_node/points", 1)
    cloud, tree = decode_cloud(message), TransformTree()
    assert message.point_step == 48 and 10_000 < len(cloud.points) < message.width * message.height
    assert 0.04 < np.ptp(cloud.times) < 0.11 and np.abs(cloud.points).max() < 200
    tree.add(bag.read("/tf_static", 0), static=True)
    assert tree.lookup("os1_sensor", message.header.frame_id)[2, 3] == pytest.approx(0.03618)


def test_a_ros1_jpg_camera_and_a_bag_with_no_definitions(data):
    bag = Bag(data / "bags/ros1_compressed_jpg.bag")
    rgb = decode_color(bag.read("/raspicam_node/camera/image/compressed", 0))
    camera = Camera.from_info(bag.read("/raspicam_node/camera/camera_info", 0))
    assert rgb.shape == (camera.height, camera.width, 3) and rgb.std() > 10
    bag = Bag(data / "bags/rosbag2_v5_images")
    message = bag.read("/image", 2)
    assert decode_color(message).shape == (message.height, message.width, 3)


@pytest.mark.parametrize(
    ("name", "lacking"),
    [
        ("ouster_ros1.mcap", "the CameraInfo"),
        ("ros1_compressed_jpg.bag", "a LiDAR"),
        ("rosbag2_v5_images", "a LiDAR"),
    ],
)
def test_third_party_bags_are_told_what_they_lack(data, name, lacking):
    with pytest.raises(SdsmError, match=f"lacks {lacking}"):
        open_dataset(data / "bags" / name)


@pytest.mark.parametrize("package", ["livox_ros_driver", "livox_ros_driver2"])
def test_a_livox_topic_reads_as_a_cloud(tmp_path, package):
    points, offsets = np.float32([[1, 2, 3], [0, 0, 0], [4, 5, 6]]), [0, 10**7, 9 * 10**7]
    message = custom_msg(package, messages.header(STAMPS[0], "livox_frame"), points, offsets)
    store, kind, is_ros1 = livox_store(package), message.__msgtype__, package == "livox_ros_driver"
    data = store.serialize_cdr(message, kind)
    path = tmp_path / ("a.bag" if is_ros1 else "bag")
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9) as writer:
        connection = writer.add_connection("/livox/lidar", kind, typestore=store)
        writer.write(connection, 1, store.cdr_to_ros1(data, kind) if is_ros1 else data)
    bag = Bag(path)
    assert bag.names_of(CLOUD) == ["/livox/lidar"]
    assert bag.topics["/livox/lidar"].stamps_ns.tolist() == STAMPS[:1]
    found = bag.read("/livox/lidar", 0)
    assert found.header == message.header
    assert decode_cloud(found).points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert np.allclose(decode_cloud(found).times, [0, 0.09])


def test_messages_are_copied_unchanged(tmp_path):
    static = ("/tf_static", 1, messages.transforms(0, {("a", "b"): np.eye(4)}))
    source = Bag(write_records(tmp_path / "whole", [static, *RECORDS[:5]]))
    with write_bag(tmp_path / "part") as writer:
        writer.copy(source, "/tf_static", {0: 1})
        writer.copy(source, "/image", {number: RECORDS[number][1] for number in (1, 2, 3)})
    part = Bag(tmp_path / "part")
    assert [part.raw(*place) for place in part.order(["/tf_static", "/image"])] == [
        cdr(message) for *_, message in (static, *RECORDS[1:4])
    ]
    assert [link.child_frame_id for link in part.links("/tf_static", [0])] == ["b"]


def test_a_db3_that_is_cut_anywhere_ends_with_its_first_messages(tmp_path):
    links = messages.transforms(0, {("a", "b"): np.eye(4)})
    whole = write_records(tmp_path / "whole", [("/tf", at, links) for at in range(1, 400)])
    content, cut = next(whole.glob("*.db3")).read_bytes(), tmp_path / "cut.db3"
    for size in range(len(content) // 2, len(content), 613):
        cut.write_bytes(content[:size])
        times = Bag(cut).topics["/tf"].log_ns.tolist()
        assert len(times) > 50 and times[:50] == [*range(1, 51)] and len({*times}) == len(times)
