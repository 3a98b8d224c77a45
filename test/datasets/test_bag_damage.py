"""Damage costs only the messages that it touches, and a fault of the machine is no damage."""

import errno
import os
import sqlite3
import struct
import tempfile
import tracemalloc
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1
from support.sample_data import small_street, street_records, write_records

from sdsm_ros import SdsmError
from sdsm_ros.errors import MachineError
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.messages import IMAGE, typestore
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.skipping import surviving

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 40, 50), np.uint8)
IMAGES = [
    messages.image(messages.header((number + 1) * 10**9, "camera"), pixels, "mono8")
    for number, pixels in enumerate(PIXELS)
]


def cdr(message):
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def write_mcap(path, compression="ZSTD", payloads=None):
    """Two images to a chunk. Returns where each chunk starts, and its length."""
    with path.open("wb") as file:
        writer = McapWriter(file, 3000, CompressionType[compression])
        writer.start()
        channel = writer.register_channel("/image", "cdr", writer.register_schema(IMAGE, "", b""))
        for number, payload in enumerate(payloads or map(cdr, IMAGES)):
            writer.add_message(channel, number, payload, number)
        writer.finish()
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    return [(chunk.chunk_start_offset, chunk.chunk_length) for chunk in chunks]


def write_ros1(path, compression):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 3000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("/image", IMAGE, typestore=typestore())
        for number, image in enumerate(IMAGES):
            writer.write(connection, number, typestore().cdr_to_ros1(cdr(image), IMAGE))


def overwrite(path, at, junk):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(junk)


def right_images(bag):
    """The numbers of the images that can be read, each of which is checked."""
    found = []
    for number in range(len(bag.topics["/image"])):
        try:
            message = bag.read("/image", number)
        except SdsmError:
            continue
        found.append(message.header.stamp.sec - 1)
        assert message.data.tobytes() == PIXELS[found[-1]].tobytes()
    return found


@pytest.mark.parametrize("compression", ["NONE", "ZSTD", "LZ4"])
@pytest.mark.parametrize("chunk", [0, 2, 5])
@pytest.mark.parametrize("share", [0, 0.7], ids=["its header", "its body"])
def test_a_damaged_mcap_chunk_costs_only_its_messages(tmp_path, compression, chunk, share, caplog):
    path = tmp_path / "a.mcap"
    start, length = write_mcap(path, compression)[chunk]
    overwrite(path, start + int(share * length), b"\xf7" * 40)
    bag = Bag(path)
    assert right_images(bag) == [number for number in range(12) if number // 2 != chunk]
    if share == 0 or compression != "NONE":  # otherwise it shows when a message is read
        assert bag.topics["/image"].lost == 2 and "2 message(s) of /image" in caplog.text


def test_a_damaged_ros1_chunk_costs_only_its_messages(tmp_path, caplog):
    write_ros1(path := tmp_path / "a.bag", "BZ2")
    data = path.read_bytes()
    overwrite(path, data.index(b"BZh9", len(data) // 2) + 500, b"\xf7" * 40)
    found = right_images(Bag(path))
    assert len(found) == 10 and found[-1] == 11 and "skipped 1 part" in caplog.text


def test_a_damaged_sqlite_page_costs_only_its_messages(tmp_path, caplog):
    records = [("/image", number, image) for number, image in enumerate(IMAGES)]  # two to a page
    path = write_records(tmp_path / "bag", records) / "bag_0.db3"
    overwrite(path, path.read_bytes().index(PIXELS[5].tobytes()) // 4096 * 4096, bytes(4096))
    assert right_images(Bag(path)) == [*range(5), *range(7, 12)] and "damaged" in caplog.text


@pytest.mark.parametrize("kind", ["NONE", "ZSTD", "ros1", "db3"])
@settings(max_examples=20)
@given(share=st.floats(0, 1), junk=st.binary(min_size=1, max_size=12))
def test_any_damage_gives_messages_or_our_error(kind, share, junk):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.bag")
        if kind == "db3":
            path = write_records(path, [("/image", 1, image) for image in IMAGES]) / "a.bag_0.db3"
        else:
            write_ros1(path, None) if kind == "ros1" else write_mcap(path, kind)
        overwrite(path, int(share * path.stat().st_size), junk)
        try:
            bag = Bag(path)
            for place in bag.order(bag.topics):
                bag.read(*place)
        except SdsmError as error:
            assert str(error)


@pytest.mark.parametrize("where", ["chunk", "message"])
def test_a_huge_declared_size_is_refused_before_it_is_allocated(tmp_path, where):
    path = tmp_path / "a.mcap"
    if where == "chunk":
        ((start, _),) = write_mcap(path, payloads=[cdr(IMAGES[0])])
        overwrite(path, start + 25, struct.pack("<Q", 8 * 10**9))
    else:
        write_mcap(path, payloads=[b"\x28\xb5\x2f\xfd\xc0\x58" + struct.pack("<Q", 8 * 10**9)])
    tracemalloc.start()
    try:
        with pytest.raises(SdsmError, match="8,000,000,000 bytes is more than 256 MB"):
            Bag(path).read("/image", 0)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("when", ["opening", "reading"])
def test_a_full_temporary_folder_is_not_blamed_on_the_bag(tmp_path, monkeypatch, caplog, when):
    write_mcap(tmp_path / "a.mcap")
    (tmp_path / "split").mkdir()
    for number in range(5):  # more than stay unpacked at once
        packed = zstandard.compress((tmp_path / "a.mcap").read_bytes())
        (tmp_path / f"split/a_{number}.mcap.zstd").write_bytes(packed)
    bag = Bag(tmp_path / "split")

    def no_room(packed, target):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("sdsm_ros.io.bags.storage.unpack_file", no_room)
    with pytest.raises(MachineError, match=r"TMPDIR.*the disk is full"):
        Bag(tmp_path / "split") if when == "opening" else right_images(bag)
    assert "damaged" not in caplog.text


def test_bad_frames_are_skipped_only_in_a_bag_that_has_good_ones(caplog):
    def frames(bad, is_bag=True):
        def load(index):
            if index in bad:
                raise SdsmError(f"frame {index} is bad")
            return -index

        dataset = SimpleNamespace(skips_bad_frames=is_bag, skipped=Counter(), description="it")
        return list(surviving(dataset, load, range(4))), dataset.skipped.total()

    assert frames({0, 2}) == ([(1, -1), (3, -3)], 2) and "skipped 2 frame(s)" in caplog.text
    with pytest.raises(SdsmError, match="frame 0"):
        frames({0, 1, 2, 3})
    with pytest.raises(SdsmError, match="frame 2"):
        frames({2}, is_bag=False)


@pytest.mark.parametrize("topic", ["/cam/image", "/points"])
@pytest.mark.parametrize("bad", [0, 1])
def test_one_malformed_message_costs_one_frame(tmp_path, topic, bad):
    path = write_records(tmp_path / "bag", street_records(small_street()))
    options = DataOptions(labels=False)
    clean = list(open_dataset(path, options))
    database = sqlite3.connect(path / "bag_0.db3")
    with database:
        database.execute(
            "UPDATE messages SET data = substr(data, 1, 200) WHERE id = (SELECT messages.id FROM "
            "messages, topics WHERE topics.id = topic_id AND name = ? LIMIT 1 OFFSET ?)",
            (topic, bad),
        )
    database.close()
    dataset = open_dataset(path, options)
    for found, expected in zip(dataset, clean[:bad] + clean[bad + 1 :], strict=True):
        assert np.array_equal(found.sparse, expected.sparse)
    assert dataset.skipped.total() == 1
