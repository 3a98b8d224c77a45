"""A training's HTML page: the paper's Fig. 3, 5, 9 and 10, and pictures before and after."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sdsm_ros.backends.tables import gabor_taps, mask_taps
from sdsm_ros.evaluation.metrics import score
from sdsm_ros.io.reports import html, pictures
from sdsm_ros.model import Model
from sdsm_ros.returns import is_return
from sdsm_ros.training.names import SPECS, flatten, has_effect
from sdsm_ros.training.scoring import Example
from sdsm_ros.training.summary import fold_table, remarks, score_table
from sdsm_ros.training.trainer import Generation, Training


def training_report(title: str, command: str, folds: Sequence[Training]) -> str:
    """With several folds, the details are the first one's."""
    training = folds[0]
    parts = [html.paragraph(command)]
    if len(folds) > 1:
        parts += [html.heading("Monte Carlo validation"), html.table(*fold_table(folds))]
        parts.append(html.paragraph("The rest of this page shows fold 1."))
    parts += [html.heading("Scores"), html.table(*score_table(training))]
    parts += map(html.paragraph, remarks(training))
    parts.append(html.paragraph(f"Fitted frames: {', '.join(training.fitted_names)}."))
    parts += [html.heading("The best particle by generation"), html.grid(_curves(training.history))]
    parts += [html.heading("Filters"), html.grid(_filters(training.found))]
    kind = "held-out" if training.held_out else "fitted"
    parts.append(html.heading(f"Before and after, on {kind} frames"))
    for example in (training.held_out or training.fitted).examples:
        parts += [html.heading(example.frame.name, 3), html.grid(_before_and_after(example))]
    parts += [html.heading("Parameters"), _parameters(training)]
    return html.page(title, parts)


def _curves(history: Sequence[Generation]) -> Iterator[str]:
    def plot(label: str, **lines: Callable[[Generation], float]) -> tuple[Any, Any]:
        figure = html.new_chart(6, 2.7)
        axes = figure.subplots()
        for (name, value), style in zip(lines.items(), ("o-", "s--", "^:"), strict=False):
            points = [each.number for each in history], [value(each) for each in history]
            axes.plot(*points, style, markersize=3, drawstyle="steps-post", label=name)
        axes.set(xlabel="generation", ylabel=label)
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        if len(lines) > 1:
            axes.legend()
        return figure, axes

    figure, _ = plot("RMSE + MAE (mm)", error=lambda g: g.leader.rmse_mm + g.leader.mae_mm)
    yield html.chart(figure, "Learning curve on the fitted frames (the paper's Fig. 10b)")
    figure, axes = plot("reversible", order=lambda g: g.model.reversible)
    axes.axhline(0.5, color="grey", linewidth=1)
    axes.set_ylim(-0.05, 1.05)
    yield html.chart(figure, "Order: Gabor first from 0.5 up, masks first below (Fig. 10a)")
    figure, axes = plot("kc/kx", ratio=lambda g: g.model.amle.kc_kx)
    ratios = [each.model.amle.kc_kx for each in history]
    axes.set_yscale("log" if max(ratios) > 10 * min(ratios) > 0 else "linear")
    yield html.chart(figure, "Colour distance against pixel distance, kc/kx (Fig. 9a)")
    figure, axes = plot("radius (px)", radius=lambda g: g.model.amle.radius)
    _count_from_zero(axes)
    yield html.chart(figure, "The interpolator's radius (Fig. 9b)")
    figure, axes = plot(
        "count",
        iterations=lambda g: g.model.amle.iterations,
        Gabor=lambda g: len(g.model.gabor),
        masks=lambda g: len(g.model.masks),
    )
    _count_from_zero(axes)
    yield html.chart(figure, "The interpolator's iterations, and the filters in each bank")
    figure, _ = plot("fitness", fitness=lambda g: g.leader.fitness)
    yield html.chart(figure, "The fitness that the swarm minimises")


def _count_from_zero(axes: Any) -> None:
    axes.set_ylim(0, axes.get_ylim()[1] + 1)
    axes.locator_params(axis="y", integer=True)


def _filters(model: Model) -> Iterator[str]:
    def axes_3d() -> tuple[Any, Any]:
        figure = html.new_chart(6, 3.4)
        axes = figure.add_subplot(projection="3d", xlabel="dx (px)", ylabel="dy (px)")
        axes.set_box_aspect(None, zoom=0.9)
        for axis in "xyz":
            axes.locator_params(axis=axis, nbins=4, integer=axis != "z")
        return figure, axes

    gabor_on, masks_on = ("guide", "depth") if model.gabor_first else ("depth", "guide")
    for number, gabor in enumerate(model.gabor, 1):
        across, down = gabor_taps(gabor)
        weights = np.pad(np.outer(down, across), 1)
        dy, dx = np.indices(weights.shape) - len(weights) // 2
        figure, axes = axes_3d()
        axes.plot_surface(dx, dy, weights, cmap="viridis", edgecolor="black", linewidth=0.2)
        shape = f"σ {gabor.sigma:.3g} px, ω {gabor.sigma_omega / gabor.sigma:.3g} rad/px"
        yield html.chart(figure, f"Gabor filter {number}, on the {gabor_on}: {shape} (Fig. 3)")
    for number, mask in enumerate(model.masks, 1):
        rows, columns = np.indices((3, 3)).reshape(2, -1) - 1.3
        figure, axes = axes_3d()
        axes.bar3d(columns, rows, 0, 0.6, 0.6, mask_taps(mask).ravel(), color="#6baed6")
        axes.set(xticks=(-1, 0, 1), yticks=(-1, 0, 1))
        yield html.chart(figure, f"Mask {number}, on the {masks_on} (Fig. 5)")


def _before_and_after(example: Example) -> Iterator[str]:
    frame, truth = example.frame, example.frame.truth
    assert truth is not None
    span = pictures.depth_range(frame.sparse)
    colours = f"red {span[0]:.3g} m to blue {span[1]:.3g} m"
    yield html.picture(frame.rgb, "Image")
    yield html.picture(pictures.overlay_returns(frame.rgb, frame.sparse, span), f"Input, {colours}")
    depths = {name.capitalize(): example.dense[name] for name in ("start", "result")}
    for name, dense in depths.items():
        yield html.picture(pictures.color_depth(dense, span), f"{name}: depth")
    errors = np.abs(depths["Start"] - truth)[is_return(truth)]
    limit_m = max(float(np.percentile(errors, 98)), 1e-3)
    for name, dense in depths.items():
        scores = score(dense, truth)
        assert scores is not None
        caption = f"{name}: RMSE {scores.rmse_mm:.1f} mm, MAE {scores.mae_mm:.1f} mm"
        error = pictures.color_error(dense, truth, limit_m)
        yield html.picture(error, f"{caption}. Yellow is off by {limit_m:.2g} m or more")


def _parameters(training: Training) -> str:
    both = flatten(training.recipe.start or training.history[0].model), flatten(training.found)
    rows = [
        [name, *(values[name] if has_effect(name, values) else "" for values in both), spec.unit]
        for name, spec in SPECS.items()
        if any(has_effect(name, values) for values in both)
    ]
    return html.table(["parameter", "start", "result", "unit"], rows)
