"""Self-contained report pages. Each function takes plain text, and returns markup."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sdsm_ros.arrays import Rgb
from sdsm_ros.io.reports.pictures import encode_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDEST_PICTURE_PX = 1280
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 1180px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.5rem } h3 { font-size: 1rem; margin-bottom: .4rem }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #d0d7de }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .6rem 0 }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #d0d7de }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.grid { display: grid; gap: .6rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)) }
figure { margin: 0 } img { max-width: 100%; display: block }
figcaption { font-size: .85rem; color: #57606a }
"""  # noqa: E501


def page(title: str, parts: Iterable[str]) -> str:
    """The document around `parts`, which the functions below make."""
    document = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{_STYLE}</style>'
        f"</head><body>\n{heading(title, 1)}\n" + "\n".join(parts) + "\n</body></html>\n"
    )
    return document.encode(errors="replace").decode()  # a file name need not be valid UTF-8


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows)
    return f'<div class="scroll"><table>{line(header, "th")}{body}</table></div>'


def grid(figures: Iterable[str]) -> str:
    """Two to a row, or one on a narrow screen."""
    return f'<div class="grid">{"".join(figures)}</div>'


def picture(rgb: Rgb, caption: str) -> str:
    height, width = rgb.shape[:2]
    if width > _WIDEST_PICTURE_PX:
        size = _WIDEST_PICTURE_PX, max(height * _WIDEST_PICTURE_PX // width, 1)
        rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
    return _figure("image/jpeg", encode_picture(rgb, ".jpg"), caption)


def new_chart(width_in: float = 6.0, height_in: float = 3.2) -> "Figure":
    """A Matplotlib figure that needs no display."""
    from matplotlib.figure import Figure

    return Figure((width_in, height_in), layout="constrained")


def chart(figure: "Figure", caption: str) -> str:
    from matplotlib import rc_context

    drawing = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sdsm"}):
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return _figure("image/svg+xml", drawing.getvalue(), caption)


def _figure(media_type: str, content: bytes, caption: str) -> str:
    source = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    text = escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
