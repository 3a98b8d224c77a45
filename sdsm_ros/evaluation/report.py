"""sdsm_eval's page: scores by distance, error over time, and the best and worst frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sdsm_ros.evaluation.metrics import DISTANCE_BANDS
from sdsm_ros.evaluation.scoring import Evaluation, Evaluator, Result
from sdsm_ros.reporting import html, pictures
from sdsm_ros.sensors.stamps import SECOND_NS

_SHOWN = 2  # of the best frames, and of the worst


def evaluation_report(evaluator: Evaluator, evaluation: Evaluation) -> str:
    parts = [*map(html.paragraph, evaluation.remarks()), html.table(*evaluation.table())]
    parts += _by_distance(evaluation)
    parts += _over_time(evaluation)
    parts += _extremes(evaluator, evaluation)
    return html.page("Depth completion scores", parts)


def _by_distance(evaluation: Evaluation) -> Iterator[str]:
    results = evaluation.results
    pixels = results[0].by_distance[:, 0]
    bands = np.flatnonzero(pixels)
    names = ["{}–{}".format(*DISTANCE_BANDS[band]) for band in bands]
    means = [r.by_distance[bands, 1:] / np.maximum(r.by_distance[bands, :1], 1) for r in results]
    errors = {"RMSE": [np.sqrt(m[:, 0]) for m in means], "MAE": [m[:, 1] for m in means]}
    yield html.heading("By distance")
    yield html.paragraph("RMSE / MAE in mm, over the scored pixels of all frames together.")
    yield html.table(
        ["true distance, m", "share of pixels", *(result.method.name for result in results)],
        (
            [name, f"{pixels[band] / pixels.sum():.1%}"]
            + [f"{r[at]:.0f} / {m[at]:.0f}" for r, m in zip(*errors.values(), strict=True)]
            for at, (name, band) in enumerate(zip(names, bands, strict=True))
        ),
    )
    charts = []
    for metric, rows in errors.items():
        figure = html.new_chart()
        axes, width = figure.subplots(), 0.8 / len(results)
        places = np.arange(len(bands))
        bars = [axes.bar(places - 0.4 + (n + 0.5) * width, r, width) for n, r in enumerate(rows)]
        axes.set_xticks(places, names)
        _label(axes, "true distance, m", metric, bars, results)
        charts.append(html.chart(figure, f"{metric} by distance"))
    yield html.grid(charts)


def _over_time(evaluation: Evaluation) -> Iterator[str]:
    dataset, indices = evaluation.dataset, evaluation.indices
    stamps = [dataset.stamp_of(index) or 0 for index in indices]
    is_timed = all(stamps) and len({dataset.drive_of(index) for index in indices}) == 1
    is_timed = is_timed and stamps == sorted(stamps)
    places = [(stamp - stamps[0]) / SECOND_NS for stamp in stamps] if is_timed else indices
    charts = []
    for metric in ("RMSE", "MAE"):
        figure = html.new_chart()
        axes, lines = figure.subplots(), []
        for result in evaluation.results:
            values = [getattr(scores, f"{metric.lower()}_mm") for scores in result.frames]
            lines += axes.plot(places, values, marker="." if len(values) < 200 else None)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.locator_params(axis="x", integer=not is_timed)
        _label(axes, "time, s" if is_timed else "frame", metric, lines, evaluation.results)
        charts.append(html.chart(figure, f"{metric} of each frame"))
    yield html.heading("Over time")
    yield html.grid(charts)


def _label(axes: Any, across: str, metric: str, artists: list[Any], results: list[Result]) -> None:
    axes.set(xlabel=across, ylabel=f"{metric}, mm", axisbelow=True)
    axes.grid(axis="y", alpha=0.3)
    # A legend has room for the end of a path, and $ would start mathematics.
    names = [result.method.name[-40:].encode(errors="replace").decode() for result in results]
    axes.legend(artists, [name.replace("$", r"\$").lstrip("_") for name in names], fontsize="small")


def _extremes(evaluator: Evaluator, evaluation: Evaluation) -> Iterator[str]:
    first = evaluation.results[0]
    ranked = np.argsort([scores.rmse_mm for scores in first.frames], kind="stable").tolist()
    worst = ranked[::-1][: min(_SHOWN, (len(ranked) + 1) // 2)]
    best = [at for at in ranked[:_SHOWN] if at not in worst]
    limit_m = max(float(f"{2 * first.mean.rmse_mm / 1000:.1g}"), 0.001)
    for title, chosen in (("Worst", worst), ("Best", best)):
        if chosen:
            yield html.heading(f"{title} frames for {first.method.name}, by RMSE")
        for at in chosen:
            frame, depths = evaluator.complete(evaluation.indices[at])
            assert frame.truth is not None
            near, far = span = pictures.depth_range(frame.sparse)
            figures = [
                html.picture(frame.rgb, "Image"),
                html.picture(
                    pictures.overlay_returns(frame.rgb // 3, frame.sparse, span),
                    f"Input, from red at {near:.1f} m to blue at {far:.1f} m",
                ),
            ]
            for result, depth in zip(evaluation.results, depths, strict=True):
                scores = result.frames[at]
                figures += [
                    html.picture(
                        pictures.color_depth(depth, span), f"Output of {result.method.name}"
                    ),
                    html.picture(
                        pictures.color_error(depth, frame.truth, limit_m),
                        f"Error, from purple at 0 to yellow at {limit_m:g} m; black is not scored. "
                        f"RMSE {scores.rmse_mm:.0f} mm, MAE {scores.mae_mm:.0f} mm",
                    ),
                ]
            yield html.heading(f"Frame {frame.name}", 3)
            yield html.grid(figures)
