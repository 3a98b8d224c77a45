"""Starting, spinning and stopping rclpy in the same way for every command."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from sdsm_ros.errors import SdsmError


@contextmanager
def ros_session(arguments: Sequence[str] = ()) -> Iterator[None]:
    # rclpy's own signal handlers would end the context under a thread that is still publishing.
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SdsmError(f"ROS did not start: {str(error).split(', at ')[0]}") from error
    try:
        yield
    finally:
        rclpy.shutdown()


def every(node: Node, seconds: float, callback: Callable[[], object]) -> None:
    """A timer that keeps going when simulated time stands still or jumps."""
    node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


@contextmanager
def spinning(node: Node) -> Iterator[Callable[[], None]]:
    """Serve `node` on a thread of its own, and destroy it afterwards.

    Yields a function that raises whatever a callback raised.
    """
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    finished, waker = threading.Event(), node.create_guard_condition(lambda: None)
    thread = ThreadPoolExecutor(1, "receive")

    def spin() -> None:
        while not finished.is_set():
            executor.spin_once()

    try:
        spun = thread.submit(spin)
        yield lambda: spun.result() if spun.done() else None
    finally:
        finished.set()
        waker.trigger()
        thread.shutdown()
        executor.shutdown()
        node.destroy_node()
    spun.result()
