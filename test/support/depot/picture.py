"""One frame's image, beside its two costmaps from above."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from PIL import Image

from sdsm_ros.sensors import rigid
from support.depot.place import THINGS

_TRUE, _VIEW, _LETHAL, _GHOST = "#9ecae8", "#fdf3d0", "#222222", "#e0301e"
_LEFT_RIGHT_M, _BACK_AHEAD_M = (3.2, -3.2), (3.2, 8.8)


def _boxes(low, high, **style):
    """Ahead is up, as in the image."""
    (back, right), (front, left) = low[:, :2].T, high[:, :2].T
    corners = [(left, back), (left, front), (right, front), (right, back)]
    return PolyCollection(np.transpose(corners, (2, 0, 1)), linewidths=0, **style)


def _draw_costmap(axes, title, costmap, now, camera, track):
    low, high = now.shapes["bounds"].swapaxes(0, 1)
    stands = (high[:, 2] > 0.05) & (low[:, 2] < 2)
    axes.add_collection(_boxes(low[stands] - 0.03, high[stands] + 0.03, facecolors=_TRUE))
    colours = np.where(costmap.is_ghost, _GHOST, _LETHAL)
    axes.add_collection(_boxes(costmap.cells - 0.04, costmap.cells + 0.04, facecolors=colours))
    edges = camera.unproject([0, camera.cx, camera.width], [camera.cy] * 3, [9, 0, 9])
    ahead, left, _ = rigid.move(now.pose, edges).T
    axes.fill(left, ahead, color=_VIEW, zorder=0)
    axes.plot(track[:, 1], track[:, 0], ":", color="grey")
    axes.plot(track[-1, 1], track[-1, 0], "^", color="grey", markersize=12)
    for name, [part] in THINGS.items():
        axes.text((part.low[1] + part.high[1]) / 2, part.low[0] - 0.15, name, ha="center", va="top")
    axes.set(title=title, xlim=_LEFT_RIGHT_M, ylim=_BACK_AHEAD_M, aspect=1, xticks=[], yticks=[])


def draw(now, camera, verdict, track, path):
    figure = Figure((12, 4.1), 90, layout="constrained")
    view, raw, ours = figure.subplots(1, 3, width_ratios=(1.167, 1, 1))
    view.imshow(now.rgb)
    view.set(title="What the simulated robot sees", xticks=[], yticks=[])
    _draw_costmap(raw, "Its costmap from the LiDAR alone", verdict.raw, now, camera, track)
    _draw_costmap(ours, "With sdsm_ros", verdict.ours, now, camera, track)
    names = {_TRUE: "What is there", _LETHAL: "Lethal cell", _GHOST: "Ghost: lethal, but free"}
    names[_VIEW] = "The camera's view"
    keys = [Patch(color=colour, label=name) for colour, name in names.items()]
    keys.append(Line2D([], [], color="grey", linestyle=":", marker="^", label="The robot"))
    figure.legend(handles=keys, loc="outside lower right", ncol=5, frameon=False)
    figure.savefig(path)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
