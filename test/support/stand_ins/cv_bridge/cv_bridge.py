"""The one call of cv_bridge that the node makes, for an environment that cannot have it."""

from sensor_msgs.msg import Image


class CvBridge:
    def cv2_to_imgmsg(self, pixels, encoding):
        assert (encoding, pixels.dtype, pixels.shape[2:]) == ("rgb8", "uint8", (3,))
        height, width = pixels.shape[:2]
        message = Image(height=height, width=width, encoding=encoding, step=3 * width)
        message.data.frombytes(pixels.tobytes())
        return message
