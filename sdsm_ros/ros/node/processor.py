"""From a pair of messages to published depth. It runs on the worker's thread."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from std_msgs.msg import Header

from sdsm_ros import BackendError, Completer, Model, SdsmError
from sdsm_ros.calibration.watch import CalibrationWatch
from sdsm_ros.model.advice import density_advice
from sdsm_ros.products import FrameRequest, Producer, Products
from sdsm_ros.ros.node.health import CALIBRATION, Health
from sdsm_ros.ros.node.intake import message_of
from sdsm_ros.ros.node.outputs import Publishers
from sdsm_ros.ros.node.rgbd import RgbdTopics
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.ros.node.waiting import SharedRig
from sdsm_ros.scene.fallbacks import EXPLANATIONS, NO_CAMERA, NO_STAMPS
from sdsm_ros.sensors.arrivals import Match, Sensor
from sdsm_ros.sensors.capture import Capture
from sdsm_ros.sensors.moment import Moment
from sdsm_ros.sensors.probing import Probe
from sdsm_ros.sensors.rig import Placement, Refusal
from sdsm_ros.sensors.stamps import SECOND_NS

ADVICE_PERIOD_S = 5.0
MAX_FAULTS_IN_A_ROW = 3


class Processor:
    def __init__(
        self,
        completer: Completer,
        rig: SharedRig,
        outputs: Publishers,
        rgbd: RgbdTopics,
        health: Health,
        on_placed: Callable[[bool], None],
    ) -> None:
        """`on_placed` hears of each frame whether it needed /tf."""
        self._producer = Producer(completer)
        self.size: tuple[int, int] | None = None  # height and width of the images prepared for
        self.sweeps = 0  # that made the last frame
        self.fallbacks = Counter[str]()  # frames that got one, by cause
        self.watch = CalibrationWatch()
        self._rig, self._outputs, self._health, self._on_placed = rig, outputs, health, on_placed
        self._rgbd, self._faults = rgbd, 0
        self._advice_due = 0.0
        self._firsts: dict[Sensor, Moment] = {}  # since when each sensor has given the same data

    @property
    def completer(self) -> Completer:
        return self._producer.completer

    def prepare(self, height: int, width: int, settings: Settings) -> None:
        """Load every kernel that a frame will need, and allocate for this size."""
        self.size = (height, width)
        with suppress(BackendError):  # the first frame meets it again, and deals with it
            self._producer.warm_up(height, width, settings)
        self._outputs.depth_pixels(height, width, settings)

    def serve(self, match: Match, settings: Settings, model: Model) -> None:
        """Publish the frame or count it as dropped. Raises only when the node cannot go on."""
        if model is not self.completer.model:
            self.completer.model, self._advice_due = model, 0.0
            self._health.notice("density", None)
        with self._outputs.pauses.held():
            try:
                self._serve(match, settings, model)
            except BackendError as error:
                self._recover(error, settings)
            except Refusal as refusal:
                self._health.drop(refusal.reason, str(refusal))
            except SdsmError as error:  # what is left is the body mask's shape
                self._health.drop("size_mismatch", f"a frame was refused: {error}")

    def _serve(self, match: Match, settings: Settings, model: Model) -> None:
        health, started = self._health, time.monotonic()
        placed = list[tuple[bool, float]]()  # whether each part needed /tf, and how long it waited

        def place(part: Match) -> Placement:
            asked, placement = time.monotonic(), self._rig.place(part, settings)
            placed.append((placement.needs_tf, time.monotonic() - asked))
            return placement

        now = Moment(match, settings, Probe(message_of, place), not self._firsts)
        same = {s: f for s, f in self._firsts.items() if f.prints[s] == now.prints.get(s)}
        self._firsts = dict.fromkeys(now.prints, now) | same
        try:
            rgb, frame = now.image(self._firsts.__getitem__), now.lidar(self._firsts.__getitem__)
        finally:
            if placed:
                self._on_placed(any(needs_tf for needs_tf, _ in placed))
        waited = sum(seconds for _, seconds in placed)
        placement = frame.placement
        self._report(frame)
        header = Header(stamp=message_of(match.image).header.stamp, frame_id=placement.frame_id)
        frame.check_image(rgb)
        self.size = (rgb.shape[0], rgb.shape[1])
        out = self._outputs.depth_pixels(*self.size, settings)
        request = FrameRequest(
            rgb, frame.lidar, placement.camera, settings, out=out, pose=placement.where.pose,
            stamp_ns=match.times and match.times.image_ns, **self._outputs.wanted(placement.camera),
            rgbd=self._rgbd.can_serve(placement.camera),
        )  # fmt: skip
        with self._producer.serving(request) as products:
            self._outputs.publish_depth(header)
            self._note_published(match, started, waited)
        self._outputs.publish_rest(header, products)
        if request.rgbd:
            self._rgbd.serve_frame(self._producer.rgbd, match, header, out, settings)
        self._count_sweeps(products, request)
        if products.warning:
            health.notice("projection", products.warning)
        if not products.has_returns:
            health.notice("empty", "a sweep had no return in the image, so depth is all NaN")
        elif model.tuned_density and started >= self._advice_due:
            self._advice_due = started + ADVICE_PERIOD_S
            self._outputs.pauses.submit(partial(self._advise, frame, model), "density")
        if settings.check_calibration:
            self.watch.offer(rgb, placement.camera, frame.lidar)

    def _note_published(self, match: Match, started: float, waited: float) -> None:
        health, now, self._faults = self._health, time.monotonic(), 0
        health.output.note(match.image.stamp_ns, now)
        health.sample("wait_ms", 1e3 * waited)
        health.sample("compute_ms", 1e3 * (now - started - waited))
        health.sample("latency_ms", 1e3 * (now - match.at_ns / SECOND_NS))
        if match.times:
            health.sample("offset_ms", (match.times.image_ns - match.times.view_ns) / 1e6)

    def _report(self, frame: Capture) -> None:
        placement = frame.placement
        if placement.warnings:
            self._health.notice(CALIBRATION, "; ".join(placement.warnings))
        for note in placement.notes:
            self._health.mention(note)
        if frame.warning:
            self._health.notice("cloud", frame.warning)
        if placement.where.problem:
            self._health.notice("poses", placement.where.problem)

    def _count_sweeps(self, products: Products, request: FrameRequest) -> None:
        """One sweep is what the node gives without memory, so a fallback is no warning."""
        self.sweeps, cause = products.sweeps, products.fallback
        if request.options.sweeps > 1:
            cause = NO_STAMPS if request.stamp_ns is None else cause
            cause = NO_CAMERA if products.camera is None else cause
        if cause:
            self.fallbacks[cause] += 1
            self._health.mention(f"a frame got one sweep, as {EXPLANATIONS[cause]}")

    def _advise(self, frame: Capture, model: Model) -> None:
        camera = frame.placement.camera
        advice = density_advice(model, frame.sparse, camera.focal_px if camera else None)
        self._health.notice("density", advice, 2 * ADVICE_PERIOD_S)

    def _recover(self, error: BackendError, settings: Settings) -> None:
        name = self.completer.backend_name
        self._health.drop("backend_error", f"the {name} back end failed and is restarted: {error}")
        self._faults += 1
        if self._faults >= MAX_FAULTS_IN_A_ROW:
            raise BackendError(f"the {name} back end failed {self._faults} times in a row: {error}")
        try:
            self._producer = Producer(Completer(self.completer.model, name, settings.threads))
        except BackendError as again:
            text = f"the {name} back end failed ({error}) and did not restart ({again})"
            raise BackendError(text) from again
