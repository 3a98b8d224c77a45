"""Send sdsm_node three times the frames that it can serve, and measure the latency.

The shipped models are so quick that no Python publisher sends full frames three times as fast. This
uses the paper's heavier structure, radius 2 with 10 iterations, on one thread.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import local_ros, probing, report_load, verdict
from support.live_ros import header, image, stamp_ms

from sdsm_ros import load_model, save_model
from sdsm_ros.io.datasets.sources.street import Street
from sdsm_ros.ros.replay.process import node_process


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--backend", default="auto")
    given = parser.parse_args()
    report_load()
    frame, model = Street()[0], load_model("kitti")
    messages = {"image": image(frame.rgb, 0), "sparse_depth": image(frame.sparse, 0)}
    sent_at, latencies = [], []

    def on_depth(message):
        latencies.append(time.perf_counter() - sent_at[stamp_ms(message) // 100])

    def send():
        sent_at.append(time.perf_counter())
        for topic, message in messages.items():
            message.header = header(100 * (len(sent_at) - 1))
            probe.send(topic, message)

    with tempfile.TemporaryDirectory() as folder, local_ros(), probing(on_depth) as probe:
        path = Path(folder, "heavy.yaml")
        save_model(replace(model, amle=replace(model.amle, radius=2, sweeps=10)), path)
        parameters = {"model": str(path), "backend": given.backend, "threads": 1}
        with node_process(probe.get_namespace(), parameters) as node:
            probe.checks.append(node.check)
            probe.until(lambda: probe.statuses, seconds=600)
            for _ in range(30):
                send()
                probe.until(lambda: len(latencies) == len(sent_at))
            frame_s = float(probe.status(frames_out=30)["compute_p50_ms"]) / 1e3
            latencies.clear()
            began, count = time.perf_counter(), round(3 * given.seconds / frame_s)
            for index in range(count):
                time.sleep(max(began + index * frame_s / 3 - time.perf_counter(), 0))
                send()
            load = count * frame_s / (time.perf_counter() - began)
            status = probe.status(frames_waiting=0)
    p50, p99, worst = np.percentile(latencies, (50, 99, 100)) / frame_s
    print(f"a frame takes {1e3 * frame_s:.1f} ms on {status['backend']}")
    print(f"{count} sent, {len(latencies)} served, {status['dropped_overload']} dropped")
    verdict(
        {
            f"the load was {load:.2f} times what the node serves": load > 2.9,
            f"latency in frame times: p50 {p50:.2f}, p99 {p99:.2f}, worst {worst:.2f}": p99 <= 3,
        }
    )


if __name__ == "__main__":
    main()
