"""Plain objects with a message's fields, free to hold what no well-behaved publisher sends."""

from types import SimpleNamespace as Fields

import numpy as np

from sdsm_ros.sensors.clouds import read_layout


def decode_cloud(message):
    return read_layout(message).decode()


def header(seconds=0, frame_id="camera"):
    return Fields(stamp=Fields(sec=seconds, nanosec=0), frame_id=frame_id)


def padded_rows(array, padding):
    rows = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1)
    return np.pad(rows, ((0, 0), (0, padding)), constant_values=0xAB)


def image(pixels, encoding, padding=0, big_endian=False):
    stored = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = padded_rows(stored, padding)
    return Fields(
        header=header(), height=pixels.shape[0], width=pixels.shape[1], encoding=encoding,
        is_bigendian=int(big_endian), step=rows.shape[1], data=rows.tobytes(),
    )  # fmt: skip


def compressed(data, label):
    return Fields(header=header(), format=label, data=bytes(data))


def cloud(points, padding=0, seconds=0):
    """`points` is a structured array of rows and columns."""
    codes = ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]
    fields = [
        Fields(name=name, offset=offset, datatype=codes.index(kind.str[1:]) + 1, count=1)
        for name, (kind, offset) in points.dtype.fields.items()
    ]
    rows = padded_rows(points, padding)
    return Fields(
        header=header(seconds, "lidar"), height=points.shape[0], width=points.shape[1],
        fields=fields, is_bigendian=points.dtype["x"].byteorder == ">", is_dense=True,
        point_step=points.itemsize, row_step=rows.shape[1], data=rows.tobytes(),
    )  # fmt: skip


def camera_info(**changes):
    fields = {
        "header": header(), "width": 640, "height": 480, "distortion_model": "plumb_bob",
        "d": [0.0] * 5, "k": [500, 0, 320, 0, 510, 240, 0, 0, 1], "r": np.eye(3).ravel(),
        "p": [500, 0, 320, 0, 0, 510, 240, 0, 0, 0, 1, 0], "binning_x": 0, "binning_y": 0,
        "roi": Fields(x_offset=0, y_offset=0, width=0, height=0),
    }  # fmt: skip
    return Fields(**{**fields, **changes})
