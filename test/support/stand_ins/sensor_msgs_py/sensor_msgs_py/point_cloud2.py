"""The one call of sensor_msgs_py that the node makes, for an environment that cannot have it."""

from sensor_msgs.msg import PointCloud2


def create_cloud(header, fields, points):
    assert points.dtype == "float32" and points.shape[1:] == (len(fields),)
    assert len(points), "the library fails on an empty array"
    message = PointCloud2(header=header, height=1, width=len(points), fields=fields)
    message.point_step, message.row_step = points[0].nbytes, points.nbytes
    message.data.frombytes(points.tobytes())
    return message
