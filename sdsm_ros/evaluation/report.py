"""sdsm_eval's page: scores, the costmap from above, confidence, and the best and worst frames."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sdsm_ros.arrays import Rgb
from sdsm_ros.evaluation import costmap, sparsification
from sdsm_ros.evaluation.metrics import DISTANCE_BANDS
from sdsm_ros.evaluation.results import Evaluation, Result, percent
from sdsm_ros.evaluation.scoring import Evaluator
from sdsm_ros.io.reports import html, pictures
from sdsm_ros.sensors.stamps import SECOND_NS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN = 2  # of the best frames, and of the worst
_RING_CELLS = 50
_CELL_PX = 4
_GREY, _RED, _BLUE, _PALE = (40, 40, 40), (230, 60, 40), (20, 110, 255), (190, 190, 190)


def evaluation_report(evaluator: Evaluator, evaluation: Evaluation) -> str:
    parts = [*map(html.paragraph, evaluation.remarks())]
    if evaluation.scored:
        parts.append(html.table(*evaluation.table()))
    if any(evaluation.results[0].cells):
        parts += _from_above(evaluator, evaluation)
    if evaluation.scored:
        parts += _by_distance(evaluation)
        parts += _over_time(evaluation)
        parts += _sparsification(evaluation)
        parts += _extremes(evaluator, evaluation)
    return html.page("Depth completion scores", parts)


def _from_above(evaluator: Evaluator, evaluation: Evaluation) -> Iterator[str]:
    layout = evaluator.layout
    cell_m, low, high = layout.cell_size, layout.min_height, layout.max_height
    yield html.heading("The costmap, from above")
    yield html.paragraph(
        f"A cell of {cell_m:g} m is marked by a point {low:g} to {high:g} m above the "
        f"ground. Red is a phantom: no real obstacle is within {layout.slack_m:g} m of it. Blue "
        "is a real obstacle that is lost. Black is a real one that is found, and grey is marked "
        f"beside one. The camera is at the bottom, and rings are {_RING_CELLS * cell_m:g} m apart."
    )
    yield html.table(*evaluation.costmap_table())
    first = evaluation.results[0]
    faults = {at: cells.phantom + cells.lost for at, cells in enumerate(first.cells) if cells}
    ranked = sorted(faults, key=lambda at: faults[at])
    shown = {ranked[len(ranked) // 2]: "A typical frame"} | {ranked[-1]: "The worst frame"}
    for at, title in shown.items():
        frame, outputs = evaluator.complete(evaluation.indices[at])
        judge = evaluator.costmap(evaluation.indices[at], frame)
        assert judge is not None
        figures = [html.picture(pictures.overlay_returns(frame.rgb, frame.sparse), "Input")]
        for result, output in zip(evaluation.results, outputs, strict=True):
            cells = result.cells[at]
            assert cells is not None
            shares = f"{percent(cells.phantom_share)} phantoms, {percent(cells.lost_share)} lost"
            picture = _view_picture(judge.view(output.depth))
            figures.append(html.picture(picture, f"{result.method.name}: {shares}"))
        yield html.heading(f"{title} for {first.method.name}: {frame.name}", 3)
        yield html.grid(figures)


def _view_picture(view: costmap.View) -> Rgb:
    layers = (view.marked, _PALE), (view.real, _GREY), (view.phantom, _RED), (view.lost, _BLUE)
    return pictures.from_above(layers, _CELL_PX, _RING_CELLS)


def _sparsification(evaluation: Evaluation) -> Iterator[str]:
    yield html.heading("Confidence")
    yield html.paragraph(
        "The error that is left as the least confident pixels are dropped. A lower curve ranks "
        "errors better. Its area is that between it and the lowest possible, as a share of the "
        "error of all pixels."
    )
    dropped = 100 * (1 - sparsification.KEPT_SHARES)
    for result in evaluation.scored:
        curves, charts = result.curves, []
        for column, metric in enumerate(sparsification.MEASURES if curves else ()):
            figure = html.new_chart()
            axes = figure.subplots()
            for (name, curve), style in zip(curves.items(), ("-", "--", ":"), strict=True):
                area = sparsification.area(curve, curves[sparsification.BEST])[column]
                label = f"{sparsification.RANKINGS[name]}: area {area:.3f}"
                axes.plot(dropped, curve[:, column], style, label=label)
            axes.set(xlabel="pixels dropped, %", ylabel=metric, ylim=(0, None))
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
            charts.append(html.chart(figure, f"Sparsification of {result.method.name}: {metric}"))
        if charts:
            yield html.grid(charts)


def _by_distance(evaluation: Evaluation) -> Iterator[str]:
    results = evaluation.scored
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
        for result in evaluation.scored:
            values = [getattr(scores, f"{metric.lower()}_mm") for scores in result.frames]
            lines += axes.plot(places, values, marker="." if len(values) < 200 else None)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.locator_params(axis="x", integer=not is_timed)
        _label(axes, "time, s" if is_timed else "frame", metric, lines, evaluation.scored)
        charts.append(html.chart(figure, f"{metric} of each frame"))
    yield html.heading("Over time")
    yield html.grid(charts)


def _label(axes: "Axes", across: str, metric: str, artists: list, results: list[Result]) -> None:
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
            frame, outputs = evaluator.complete(evaluation.indices[at])
            assert frame.truth is not None
            near, far = span = pictures.depth_range(frame.sparse)
            returns = pictures.overlay_returns(frame.rgb // 3, frame.sparse, span)
            caption = f"Input, from red at {near:.1f} m to blue at {far:.1f} m"
            figures = [html.picture(frame.rgb, "Image"), html.picture(returns, caption)]
            for result, output in zip(evaluation.scored, outputs, strict=False):
                scores, depth = result.frames[at], output.depth
                coloured = pictures.color_depth(depth, span)
                figures += [
                    html.picture(coloured, f"Output of {result.method.name}"),
                    html.picture(
                        pictures.color_error(depth, frame.truth, limit_m),
                        f"Error, from purple at 0 to yellow at {limit_m:g} m; black is not scored. "
                        f"RMSE {scores.rmse_mm:.0f} mm, MAE {scores.mae_mm:.0f} mm",
                    ),
                ]
            yield html.heading(f"Frame {frame.name}", 3)
            yield html.grid(figures)
