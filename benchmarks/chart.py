"""One chart of the results: a row for each model, and a panel for each measure."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .layout import Record
from .results import Results

# The Okabe-Ito colours, with a marker each for print.
_STYLES = {
    "onnxfix": {"color": "#0072B2", "marker": "o", "markersize": 7, "zorder": 2},
    "onnxsim": {"color": "#D55E00", "marker": "x", "markersize": 5, "zorder": 3},
    "onnxslim": {"color": "#009E73", "marker": "+", "markersize": 7, "zorder": 3},
    "onnxscript": {"color": "#CC79A7", "marker": "1", "markersize": 8, "zorder": 3},
}


class _Panel(NamedTuple):
    title: str
    scale: str
    value: Callable[[Results, Record], float]


_PANELS = (
    _Panel("CPU time, s", "log", lambda _, r: r["cpu"]),
    _Panel("Peak memory, MB", "log", lambda _, r: r["peak"] / 1e6),
    _Panel("Nodes left, %", "linear", lambda m, r: 100 * r["nodes"] / m.original["nodes"]),
    _Panel(
        "Shapes stated, %",
        "linear",
        lambda _, r: 100 * r["shapes"]["resolved"] / r["shapes"]["values"],
    ),
)


def draw(models: list[Results], path: Path) -> None:
    figure = Figure(figsize=(11, 1.2 + 0.21 * len(models)), layout="constrained")
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for axes, panel in zip(panels, _PANELS):
        for tool, style in _STYLES.items():
            rows = [row for row, model in enumerate(models) if "shapes" in model.finished(tool)]
            values = [panel.value(models[row], models[row].records[tool]) for row in rows]
            axes.plot(values, rows, linestyle="", **style)
        axes.set_xscale(panel.scale)
        axes.set_title(panel.title, fontsize=11)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="both", length=0, labelsize=9)
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(color="#e6e6e6")
        axes.spines[:].set_color("#bbbbbb")
        if panel.scale == "linear":
            axes.set_xlim(-5, max(105, axes.get_xlim()[1]))
    panels[0].set_yticks(range(len(models)), [model.name for model in models])
    panels[0].set_ylim(len(models) - 0.4, -0.6)
    keys = [Line2D([], [], linestyle="", label=tool, **style) for tool, style in _STYLES.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    # The same results give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "onnxfix", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
