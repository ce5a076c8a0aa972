"""The plots of sweeps and reports. Labels may be the user's text, and are never read as maths."""

import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sisg_spark.display.tables import printable

Draw = Callable[[Any], None]  # onto Matplotlib's axes
Series = Mapping[str, Sequence[float | None]]
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def render(panels: Mapping[str, Draw], kind: str) -> bytes:
    """Draw titled panels, three to a row, as a png or an svg."""
    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(4.4 * columns, 3.3 * rows), layout="constrained")
        for number, (title, draw) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.set_title(printable(title), fontsize=10)
            draw(axes)
        content = io.BytesIO()
        figure.savefig(content, format=kind, dpi=100, metadata={"Date": None})
    return content.getvalue()


def bars(axes: Any, scores: Mapping[str, float | None]) -> None:
    drawn = axes.bar(list(scores), np.nan_to_num(_floats(list(scores.values()))))
    axes.bar_label(drawn, ["-" if score is None else f"{score:.1f}" for score in scores.values()])
    axes.margins(y=0.12)


def lines(axes: Any, x: Sequence[float], series: Series, label: str, *, log: bool = False) -> None:
    for name, values in series.items():
        axes.plot(x, _floats(values), marker="o", markersize=3, label=name)
    if log:
        axes.set_xscale("log")
        axes.set_xticks(x, [f"{value:g}" for value in x])
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel(label)
    axes.legend(frameon=False)


def grid(axes: Any, scores: Mapping[tuple[int, int], float | None]) -> None:
    """Shade a score for each (minn, maxn)."""
    sizes = sorted({size for pair in scores for size in pair})
    values = np.array([_floats([scores.get((low, high)) for high in sizes]) for low in sizes])
    axes.imshow(values, cmap="Blues", alpha=0.6, aspect="auto")
    for row, column in np.argwhere(~np.isnan(values)):
        axes.text(column, row, f"{values[row, column]:.1f}", ha="center", va="center")
    axes.set_xticks(range(len(sizes)), sizes)
    axes.set_yticks(range(len(sizes)), sizes)
    axes.set(xlabel="maxn", ylabel="minn")


def _floats(values: Sequence[float | None]) -> Any:
    return np.array(values, np.float64)  # None becomes NaN, which is not drawn
