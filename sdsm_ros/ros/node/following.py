"""Subscriptions whose type and QoS follow the publishers that are there."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Generic, NamedTuple, TypeVar

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

Message = TypeVar("Message")


class _Offer(NamedTuple):
    message_type: type
    reliable: bool
    latched: bool


def installed_type(name: str) -> type | None:
    """The class of a message type such as sensor_msgs/msg/Image, if its package is installed."""
    package, _, kind = name.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), kind)
    except ImportError:
        return None


def type_name(message_type: type) -> str:
    return f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}"


class FollowedTopic(Generic[Message]):
    """A subscription that is reliable when all its publishers are, and best-effort otherwise.

    No fixed choice works: a reliable subscription never matches a best-effort camera, and a
    best-effort one loses most large messages. With `latched`, messages that were published before
    the node started are received too. Call `follow` now and then. Messages of `raw_types` are
    handed over as their bytes. With `drained`, each turn of the executor empties the queue, and
    not just one message: under load, a fast topic would otherwise stay a whole queue behind.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        message_types: Sequence[type],
        callback: Callable[[Message], None],
        *,
        depth: int = 10,
        latched: bool = False,
        raw_types: Sequence[type] = (),
        drained: bool = False,
    ) -> None:
        self.name = node.resolve_topic_name(topic)
        self.publishers = 0
        self.foreign_types: list[str] = []
        self.types = {type_name(kind): kind for kind in (*message_types, *raw_types)}
        self._node, self._topic, self._callback = node, topic, callback
        self._depth, self._latched, self._raw_types = depth, latched, raw_types
        self._drained = drained
        self._subscriptions: dict[_Offer, Subscription] = {}
        # image_transport's names end this way, and the compressed type is listed last.
        compressed = self.name.endswith(("/compressed", "/compressedDepth"))
        self._subscribe({_Offer(message_types[-1 if compressed else 0], True, False)})

    @property
    def is_reliable(self) -> bool:
        return all(offer.reliable for offer in self._subscriptions)

    def close(self) -> None:
        self._subscribe(set())

    def follow(self) -> None:
        found = self._node.get_publishers_info_by_topic(self._topic)
        self.foreign_types = sorted({info.topic_type for info in found} - self.types.keys())
        offers = [
            _Offer(
                self.types[info.topic_type],
                info.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
                info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
            )
            for info in found
            if info.topic_type in self.types
        ]
        self.publishers = len(offers)
        if not offers:
            return
        # A participant can hold a topic under one type only.
        message_type = min((offer.message_type for offer in offers), key=type_name)
        groups: dict[bool, bool] = {}
        for offer in offers:
            latched = self._latched and offer.latched
            groups[latched] = groups.get(latched, True) and offer.reliable
        self._subscribe({_Offer(message_type, groups[latched], latched) for latched in groups})

    def _drain(self, offer: _Offer, message: Message) -> None:
        self._callback(message)
        if (subscription := self._subscriptions.get(offer)) is None:
            return
        for _ in range(self._depth):
            with subscription.handle:
                taken = subscription.handle.take_message(offer.message_type, subscription.raw)
            if taken is None:
                break
            self._callback(taken[0])

    def _subscribe(self, wanted: set[_Offer]) -> None:
        for offer in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(offer))
        for offer in wanted - self._subscriptions.keys():
            qos = QoSProfile(depth=self._depth)
            if not offer.reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            if offer.latched:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            self._subscriptions[offer] = self._node.create_subscription(
                offer.message_type,
                self._topic,
                partial(self._drain, offer) if self._drained else self._callback,
                qos,
                raw=offer.message_type in self._raw_types,
                # rclpy would warn of a QoS mismatch, which the next `follow` mends anyway.
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )
