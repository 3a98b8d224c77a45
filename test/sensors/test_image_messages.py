import math
import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sample_messages import compressed, image

from sdsm_ros import SdsmError
from sdsm_ros.sensors.codecs import declared_size
from sdsm_ros.sensors.images import decode_color, decode_depth, to_counts, video_advice

RGB = np.random.default_rng(0).integers(0, 256, (7, 10, 3), np.uint8)
ALPHA = np.full((7, 10, 1), 9, np.uint8)
LAYOUTS = {
    "rgb": RGB,
    "bgr": RGB[..., ::-1],
    "rgba": np.dstack([RGB, ALPHA]),
    "bgra": np.dstack([RGB[..., ::-1], ALPHA]),
    "mono": RGB[..., 0],
}
ORANGE = (230, 120, 30)


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def mosaic(pattern, size):
    tile = np.array([ORANGE["rgb".index(letter)] for letter in pattern], np.uint8).reshape(2, 2)
    return np.tile(tile, (size // 2, size // 2))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(("padding", "big_endian"), [(0, False), (3, False), (5, True)])
def test_every_layout_gives_the_same_pixels(layout, bits, padding, big_endian):
    pixels = LAYOUTS[layout] if bits == 8 else LAYOUTS[layout].astype(np.uint16) * 256 + 77
    found = decode_color(image(pixels, f"{layout}{bits}", padding, big_endian))
    assert found.dtype == np.uint8
    assert np.array_equal(found, RGB[..., [0, 0, 0]] if layout == "mono" else RGB)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("size", [2, 8])
def test_bayer_patterns_are_named_by_their_first_row(pattern, size):
    assert (decode_color(image(mosaic(pattern, size), f"bayer_{pattern}8")) == ORANGE).all()


@pytest.mark.parametrize(
    ("encoding", "pair"),
    [("yuv422", "UYVY"), ("uyvy", "UYVY"), ("yuv422_yuy2", "YUYV"), ("yuyv", "YUYV")],
)
def test_yuv_in_both_orders(encoding, pair):
    red = [{"Y": 81, "U": 90, "V": 240}[letter] for letter in pair]  # BT.601
    pixels = np.tile(np.array(red, np.uint8), (3, 2)).reshape(3, 4, 2)
    assert np.abs(decode_color(image(pixels, encoding, 2)) - np.array([255, 0, 0])).max() <= 2


def test_plain_images_are_viewed_in_place():
    for decode, message in (
        (decode_color, image(RGB, "rgb8", padding=2)),
        (decode_depth, image(np.ones((3, 4), np.float32), "32FC1")),
    ):
        assert np.shares_memory(decode(message), np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"data": bytes(209)}, "209 bytes.*210"),
        ({"height": 0}, "empty: 10×0"),
        ({"encoding": "rgb9"}, "'rgb9'"),
        ({"step": 29}, "step of 29"),
        ({"height": 9000, "width": 9000}, "64 megapixels"),
        ({"encoding": "yuyv", "width": 9}, "even width"),
    ],
)
def test_bad_images_are_refused_with_their_values(change, words):
    message = image(RGB, "rgb8")
    vars(message).update(change)
    with pytest.raises(SdsmError, match=words):
        decode_color(message)


@pytest.mark.parametrize("big_endian", [False, True])
def test_depth_units(big_endian):
    counts = np.array([[0, 1500, 65534, 65535]], np.uint16)
    for encoding in ("16UC1", "mono16"):
        message = image(counts, encoding, 1, big_endian)
        assert np.allclose(decode_depth(message), [[0, 1.5, 65.534, 0]])
        assert np.array_equal(decode_depth(message, 1 / 256), counts % 65535 / 256)
    metres = np.array([[2.5, np.nan, -np.inf, -1]], np.float32)
    found = decode_depth(image(metres, "32FC1", 3, big_endian), depth_unit=5)
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, metres)


def test_pictures_of_depth_are_refused():
    with pytest.raises(SdsmError, match="'mono8'"):
        decode_depth(image(RGB[..., 0], "mono8"))
    for pixels in (RGB, RGB[..., 0], RGB.astype(np.uint16)):
        with pytest.raises(SdsmError, match="8-bit or colour-mapped"):
            decode_depth(compressed(encoded(".png", pixels), "png"))


def test_what_16_bits_cannot_hold_becomes_zero():
    depth = np.array([1.0, 65.535, 65.536, 131.1, -3, np.nan, np.inf], np.float32)
    assert to_counts(depth, 0.001).tolist() == [1000, 65535, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "label",
    ["jpg", "jpeg", "png", "bgr8; jpeg compressed bgr8", "rgb8; png compressed bgr8",
     "rgb8; jpeg compressed rgb8", "bayer_grbg8; png compressed "],
)  # fmt: skip
def test_compressed_images(label):
    stored = np.full((8, 8, 3), ORANGE if label.endswith("rgb8") else ORANGE[::-1], np.uint8)
    stored = mosaic("grbg", 8) if "bayer" in label else stored
    found = decode_color(compressed(encoded(".png" if "png" in label else ".jpg", stored), label))
    assert np.abs(found - np.array(ORANGE)).max() <= 2


def test_compressed_depth():
    counts = np.array([[0, 1500]], np.uint16)
    message = compressed(bytes(12) + encoded(".png", counts), "16UC1; compressedDepth png")
    assert np.allclose(decode_depth(message), [[0, 1.5]])
    scale, offset = 10100.0, -1009.0  # the transport's defaults: a step of 100, up to 10 m
    inverse = np.array([[0, round(scale / 2.5 + offset)]], np.uint16)
    data = struct.pack("<iff", 0, scale, offset) + encoded(".png", inverse)
    assert np.allclose(decode_depth(compressed(data, "32FC1; compressedDepth")), [[0, 2.5]])
    with pytest.raises(SdsmError, match="RVL"):
        decode_depth(compressed(data, "16UC1; compressedDepth rvl"))


def test_a_small_file_that_claims_a_huge_size_is_refused():
    png, jpeg = bytearray(encoded(".png", RGB)), bytearray(encoded(".jpg", RGB))
    struct.pack_into(">II", png, 16, 20000, 20000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 20000, 20000)
    for data in (png, jpeg):
        with pytest.raises(SdsmError, match="20000×20000"):
            decode_color(compressed(data, "jpeg"))


@given(st.sampled_from([".jpg", ".png"]), st.floats(0, 0.9))
def test_a_cut_off_file_is_refused(suffix, share):
    data = encoded(suffix, RGB)
    with pytest.raises(SdsmError):
        decode_color(compressed(data[: int(share * len(data))], suffix[1:]))


SIZES = st.integers(0, 5) | st.sampled_from([2**31, 2**32 - 1])


@settings(max_examples=300)
@given(
    st.sampled_from(["bgr8", "mono16", "bayer_rggb8", "yuyv", "rgba16", "32FC1", "64FC1", ""]),
    SIZES, SIZES, st.integers(0, 40) | SIZES, st.booleans(), st.binary(min_size=60, max_size=200),
)  # fmt: skip
def test_any_fields_give_an_array_of_the_stated_size_or_our_error(
    encoding, height, width, step, big_endian, data
):
    message = image(RGB, encoding)
    vars(message).update(height=height, width=width, step=step, is_bigendian=big_endian, data=data)
    for decode, shape in ((decode_color, (height, width, 3)), (decode_depth, (height, width))):
        try:
            found = decode(message)
        except SdsmError:
            continue
        assert found.shape == shape and step * height <= len(data)


@pytest.mark.parametrize(("channels", "layout"), [(1, "mono"), (3, "bgr"), (4, "bgra")])
@pytest.mark.parametrize("depth", ["8U", "16U", "16S"])
def test_opencv_s_generic_names_are_in_its_order(channels, layout, depth):
    pixels = LAYOUTS[layout] if depth == "8U" else LAYOUTS[layout].astype(np.uint16) << 4
    expected = decode_color(image(LAYOUTS[layout], f"{layout}8"))
    assert np.array_equal(decode_color(image(pixels, f"{depth}C{channels}")), expected)


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("layout", ["mono", "rgba", "bayer_rggb"])
def test_fewer_bits_in_16_give_the_8_bit_picture(bits, layout):
    pixels = LAYOUTS.get(layout, LAYOUTS["mono"])
    wide = (pixels.astype(np.uint16) + 1 << bits - 8) - 1
    if layout == "rgba":
        wide[..., 3] = 65535
    expected = decode_color(image(pixels, f"{layout}8"))
    for label in (f"{layout}16", f"{layout}{max(bits, 10)}")[: 1 + (bits > 8)]:
        assert np.array_equal(decode_color(image(wide, label, big_endian=True)), expected)


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
@pytest.mark.parametrize("size", [(6, 8), (5, 7)])
@pytest.mark.parametrize("rows", ["packed", "padded", "size by height"])
def test_planar_yuv_is_the_same_picture_as_packed_yuv(encoding, size, rows):
    (height, width), rng = size, np.random.default_rng(1)
    luma, chroma = rng.integers(16, 236, (6, 8), "u1"), rng.integers(60, 200, (3, 4, 2), "u1")
    packed = np.dstack([luma, chroma.repeat(2, 0).reshape(6, 8)])
    expected = decode_color(image(packed, "yuyv"))[:height, :width]
    if encoding == "nv24":
        chroma = chroma.repeat(2, 0).repeat(2, 1)[:height, :width]
    chroma = (chroma[..., ::-1] if encoding == "nv21" else chroma).reshape(len(chroma), -1)
    message = image(luma[:height, :width], encoding, padding=12 - width if rows == "padded" else 0)
    if rows == "padded":
        chroma = np.pad(chroma, ((0, 0), (0, (24 if encoding == "nv24" else 12) - chroma.shape[1])))
    message.data += chroma.tobytes()
    if rows == "size by height":
        message.step = len(message.data) // height
    assert np.abs(decode_color(message) - expected.astype(int)).max() <= (encoding == "nv24")
    message.data = message.data[:-9]
    with pytest.raises(SdsmError, match="bytes"):
        decode_color(message)


@pytest.mark.parametrize(
    ("label", "codec"), [("h264", "H.264 video"), ("hevc_nvenc", "H.265 video"), ("", "H.264 or")]
)
def test_video_is_refused_with_its_codec_and_what_to_do(label, codec):
    with pytest.raises(SdsmError, match=f"{codec}.*republish"):
        decode_color(compressed(b"\0\0\0\1\x67" + bytes(40), label))


def test_video_message_types_get_the_same_advice():
    assert "republish" in video_advice("ffmpeg_image_transport_msgs/msg/FFMPEGPacket")
    assert "H.264" in video_advice("foxglove_msgs/msg/CompressedVideo")
    assert video_advice("sensor_msgs/msg/Imu") is None


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(suffix, []) for suffix in (".png", ".jpg", ".bmp", ".ppm", ".tiff", ".webp")]
    + [(".webp", [cv2.IMWRITE_WEBP_QUALITY, 80])],
)
def test_every_format_s_size_is_known_before_it_is_decoded(suffix, options):
    assert declared_size(cv2.imencode(suffix, RGB, options)[1].tobytes()) == (7, 10)


def tiff_header(order, big, **tags):
    start = {"<": b"II", ">": b"MM"}[order]
    layout, fields = ("HHHQQ", (43, 8, 0, 16)) if big else ("HIH", (42, 8))
    start += struct.pack(order + layout, *fields, len(tags))
    entry = f"{order}HHQI4x" if big else f"{order}HHII"
    entries = (struct.pack(entry, int(tag[1:]), 4, 1, n) for tag, n in tags.items())
    return start + b"".join(entries) + bytes(8)


@pytest.mark.parametrize(
    "header",
    [
        tiff_header("<", False, t256=30000, t257=30000),
        tiff_header(">", True, t256=30000, t257=30000),
        tiff_header("<", False, t256=16, t257=16, t322=30000, t323=30000),
        b"BM" + bytes(12) + struct.pack("<IiiHH24x", 40, 30000, -30000, 1, 24),
        b"P5\n# a comment\n30000 30000\n255\n",
    ],
)
def test_a_huge_size_in_any_header_is_refused_undecoded(header):
    with pytest.raises(SdsmError, match="is more than 64 megapixels"):
        decode_color(compressed(header, "tiff"))


def test_a_huge_webp_is_refused_undecoded():
    data = bytearray(cv2.imencode(".webp", RGB, [cv2.IMWRITE_WEBP_QUALITY, 80])[1])
    struct.pack_into("<HH", data, 26, 9000, 9000)
    with pytest.raises(SdsmError, match="9000×9000 is more than 64 megapixels"):
        decode_color(compressed(data, "webp"))


@pytest.mark.parametrize("kind", ["u2", "i4", "f4", "f8"])
def test_a_tiff_of_any_depth_type_is_read(kind):
    message = compressed(encoded(".tiff", np.full((3, 4), 5, kind)), "tiff")
    assert decode_depth(message, 1).tolist() == [[5] * 4] * 3


@settings(max_examples=300)
@given(
    st.sampled_from([".png", ".jpg", ".bmp", ".ppm", ".tiff", ".webp"]),
    st.dictionaries(st.integers(-150, 60), st.integers(0, 255), max_size=3),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_header_gives_a_size_or_our_error(suffix, changes):
    data = bytearray(encoded(suffix, RGB))
    for at, value in changes.items():
        data[at] = value
    with suppress(SdsmError):
        assert 0 < math.prod(declared_size(bytes(data))) <= 64_000_000


def test_a_tiff_s_pixels_are_bounded_too():
    assert declared_size(encoded(".tiff", LAYOUTS["rgba"].astype(np.uint16))) == (7, 10)
    with pytest.raises(SdsmError, match=r"4 channel\(s\) of 64 bits"):
        declared_size(encoded(".tiff", LAYOUTS["rgba"].astype(np.float64)))


@pytest.mark.parametrize(("floor", "gain"), [(29_000, 4), (7000, 1), (60_000, 20)])
def test_a_thermal_camera_s_narrow_band_is_the_same_picture_in_8_bits(floor, gain):
    grey = np.random.default_rng(0).integers(0, 256, (60, 80))
    counts = np.uint16(floor + gain * grey)
    counts[0, :2], grey[0, :2] = (0, 65535), (0, 255)  # a dead and a hot pixel
    assert np.abs(decode_color(image(counts, "mono16"))[..., 0] - grey).max() <= 1
