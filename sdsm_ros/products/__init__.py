"""From a paired frame to what consumers get: depth, confidence and clouds.

The node, the commands and Python programs all come through `Producer.serving`.
"""

from sdsm_ros.products.options import OutputOptions
from sdsm_ros.products.producer import Producer
from sdsm_ros.products.request import FrameRequest, Products
from sdsm_ros.products.rgbd import Rgbd

__all__ = ["FrameRequest", "OutputOptions", "Producer", "Products", "Rgbd"]
