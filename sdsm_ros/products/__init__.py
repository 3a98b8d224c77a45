"""From a paired frame to what consumers get: depth, confidence and a cloud.

The node, the commands and Python programs all come through `Producer`. steps.py has the policy.
"""

from sdsm_ros.products.options import OutputOptions
from sdsm_ros.products.order import Products
from sdsm_ros.products.producer import Producer

__all__ = ["OutputOptions", "Producer", "Products"]
