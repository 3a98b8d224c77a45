"""How fast one back end is. Times run from host arrays to a host array, unless named otherwise."""

import resource
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends.cuda.device import import_cupy
from sdsm_ros.evaluation.peers import Peer
from sdsm_ros.evaluation.timing import Contender, interleave, summarise
from sdsm_ros.io.datasets.frame import Frame, Reading
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer
from sdsm_ros.sensors.clouds import decode_cloud
from sdsm_ros.sensors.projection import project_cloud

Result = dict[str, Any]
SIZES = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))
_LEAST_BYTES_PER_PIXEL = 3 + 4 + 4  # the image and the sparse depth in, the dense depth out
_COPY_BYTES = 128 << 20


class Benchmark:
    def __init__(self, completer: Completer, threads: int, frames: Sequence[Frame], rounds: int):
        self._completer, self._threads = completer, threads
        self._frames, self._rounds = frames, rounds
        self._few_rounds = max(rounds // 10, 3)
        self._on_gpu = completer.backend_name == "cuda"

    def latency(self, ip_basic: Peer | None) -> Result:
        """The whole call, in turn with IP-Basic on the same frames and as many threads."""
        jobs = {"whole": self._completing(self._frames)}
        if ip_basic is not None:
            cv2.setNumThreads(self._threads)
            # Once it has freed a large block, glibc keeps freed memory. Before that, page faults
            # add a quarter to IP-Basic's time, which would flatter us.
            np.empty(30 << 20, np.uint8)
            jobs["ip_basic"] = lambda index: partial(ip_basic, self._frame(index).sparse.copy())
        result: Result = dict(interleave(jobs, self._rounds))
        if ip_basic is not None:
            result["ratio_to_ip_basic"] = _ratio(result["whole"], result["ip_basic"])
        if self._on_gpu:
            result["cupy_arrays"] = self._with_cupy_arrays()
        return {**result, "floor": self._floor(result["whole"]["median_ms"])}

    def stages(self) -> Result:
        """Each is waited for, so on a GPU their sum exceeds the whole call."""
        frames = map(self._frame, range(self._rounds))
        runs = [self._completer.stage_seconds(f.rgb, f.sparse, focal_px=f.focal_px) for f in frames]
        return {stage: summarise([run[stage] for run in runs]) for stage in runs[0]}

    def radii(self) -> Result:
        """The paper's Table 1: ten iterations of its own step."""
        model = self._completer.model
        result: Result = {}
        for radius in range(1, 5):
            amle = replace(model.amle, radius=radius, sweeps=10, step="paper")
            self._completer.model = replace(model, amle=amle)
            result |= interleave({str(radius): self._completing(self._frames)}, self._few_rounds)
        self._completer.model = model
        return result

    def sizes(self) -> Result:
        """The frames repeated side by side, which keeps their density. The last has ten times
        the pixels. Each takes turns with the plain frames, which are its reference."""
        height, width = self._frames[0].sparse.shape
        threads, result = self._threads, {}
        other = Completer(self._completer.model, self._completer.backend_name, threads)
        for size in (*SIZES, (2 * width, 5 * height)):
            tiled = [_tiled(frame, *size) for frame in self._frames[:3]]
            jobs = {
                "tiled": self._completing(tiled, other),
                "plain": self._completing(self._frames),
            }
            times = interleave(jobs, self._few_rounds)
            per_pixel = _ratio(times["tiled"], times["plain"]) * height * width / np.prod(size)
            result["{}x{}".format(*size)] = {**times["tiled"], "per_pixel_ratio": float(per_pixel)}
        return result

    def memory(self) -> Result | None:
        """The node's depth with earlier sweeps against without, on consecutive frames."""
        model, frames, options = self._completer.model, self._frames, OutputOptions()
        sweeps = options.sweeps - 1
        if not all(f.camera and f.stamp_ns for f in frames) or len(frames) <= sweeps:
            return None

        def contender(remembers: bool) -> Contender:
            produce = Producer(Completer(model, self._completer.backend_name, self._threads))
            out = np.empty_like(frames[0].sparse)

            def serve(f: Frame) -> object:
                stamp_ns = f.stamp_ns if remembers else None
                return produce(f.rgb, f.sparse, f.camera, out=out, stamp_ns=stamp_ns, pose=f.pose)

            def job(index: int) -> Callable[[], object]:
                at = sweeps + index % (len(frames) - sweeps)
                if remembers and at == sweeps:  # time jumps back, which empties the memory
                    for earlier in frames[:sweeps]:
                        serve(earlier)
                return partial(serve, frames[at])

            return job

        times = interleave({"with": contender(True), "without": contender(False)}, self._few_rounds)
        return {**times, "sweeps": sweeps, "ratio": _ratio(times["with"], times["without"])}

    def projection(self, sweep: Reading) -> Result | None:
        """From a PointCloud2 message to sparse depth, in turn with the completion."""
        cloud, camera, mount = sweep.cloud, sweep.camera, sweep.camera_from_lidar
        if cloud is None or camera is None or mount is None:
            return None
        from sdsm_ros.io.bags import messages as bag_messages

        message = bag_messages.cloud(bag_messages.header(0, "lidar"), cloud)

        def project() -> object:
            return project_cloud(decode_cloud(message), camera, mount, sweep.motion)

        jobs = {"project": lambda _: project, "complete": self._completing(self._frames)}
        times = interleave(jobs, self._rounds)
        ratio = _ratio(times["project"], times["complete"])
        return {**times["project"], "points": len(cloud.points), "ratio": ratio}

    def peak_memory(self) -> Result:
        """Of this process so far, frames and libraries included."""
        return {"resident_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}

    def _frame(self, index: int) -> Frame:
        return self._frames[index % len(self._frames)]

    def _completing(self, frames: Sequence[Frame], completer: Completer | None = None) -> Contender:
        complete = (completer or self._completer).complete

        def job(index: int) -> Callable[[], object]:
            frame = frames[index % len(frames)]
            return partial(complete, frame.rgb, frame.sparse, focal_px=frame.focal_px)

        return job

    def _with_cupy_arrays(self) -> Result:
        """The caller refills the same arrays on the GPU, as a capture pipeline does."""
        cupy, first = import_cupy(), self._frames[0]
        rgb, sparse, out = (cupy.asarray(a) for a in (first.rgb, first.sparse, first.sparse))

        def job(index: int) -> Callable[[], object]:
            frame = self._frame(index)
            rgb.set(np.ascontiguousarray(frame.rgb))
            sparse.set(frame.sparse)
            cupy.cuda.get_current_stream().synchronize()
            return partial(self._completer.complete, rgb, sparse, focal_px=frame.focal_px, out=out)

        return interleave({"call": job}, self._rounds)["call"]

    def _floor(self, measured_ms: float) -> Result:
        """The time to move the inputs and the output once, at the speed of a large copy."""
        threads = 1 if self._on_gpu else self._threads
        source, target = np.ones((2, threads, _COPY_BYTES // threads), np.uint8)
        with ThreadPoolExecutor(threads) as pool:
            jobs: dict[str, Contender] = {
                "host": lambda _: lambda: [*pool.map(np.copyto, target, source)]
            }
            if self._on_gpu:
                cupy = import_cupy()
                here, there = cupy.asarray(source), cupy.asarray(target)
                wait = cupy.cuda.get_current_stream().synchronize
                jobs["gpu"] = lambda _: lambda: (cupy.copyto(there, here), wait())
            copies = interleave(jobs, 5)
        rates = {name: 2 * _COPY_BYTES / time["median_ms"] / 1e6 for name, time in copies.items()}
        floor_ms = _LEAST_BYTES_PER_PIXEL * self._frames[0].sparse.size / rates["host"] / 1e6
        return {"gb_per_s": rates, "floor_ms": floor_ms, "ratio": measured_ms / floor_ms}


def _ratio(timing: Result, reference: Result) -> float:
    return float(timing["median_ms"] / reference["median_ms"])


def _tiled(frame: Frame, width: int, height: int) -> Frame:
    def tile(image: Array) -> Array:
        rows, cols = np.arange(height) % image.shape[0], np.arange(width) % image.shape[1]
        return np.ascontiguousarray(image[rows][:, cols])

    return replace(frame, rgb=tile(frame.rgb), sparse=tile(frame.sparse))
