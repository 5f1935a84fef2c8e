"""The chart against the peers: a line for each workload, on a logarithmic axis of time."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from benchmarks.report import Comparison, duration, times

_RECORDED = "Fastest peer on record (not measured here)"
_MEASURED_AT, _RECORDED_AT = 1.14, 1.29  # the columns of ratios, in widths of the plot
_OURS = "Rankone"
_STYLES = {
    _OURS: ("o", "#0072b2", "#0072b2"),  # the marker, its edge and its face
    "ms-toollib": ("D", "#009e73", "#009e73"),
    "pyAgrum ShaferShenoy": ("s", "#d55e00", "#d55e00"),
    "pyAgrum LazyPropagation": ("^", "#e69f00", "#e69f00"),
    "compiled-knowledge": ("v", "#cc79a7", "#cc79a7"),
    "pyAgrum": ("s", "#d55e00", "white"),
    "toulbar2": ("P", "#009e73", "#009e73"),
    "SCRAM": ("X", "#000000", "#000000"),
    _RECORDED: ("o", "#555555", "white"),
}


def draw(comparisons: Sequence[Comparison], path: Path) -> None:
    groups = [(name, list(own)) for name, own in groupby(comparisons, lambda line: line.group)]
    height = len(comparisons) + 1.5 * len(groups)
    figure = Figure((7, 0.22 * height))
    axes = figure.add_axes((0, 0, 1, 1))
    margin = axes.get_yaxis_transform()
    column = partial(axes.text, transform=margin, ha="right", va="center")
    points: dict[str, list[tuple[float, float]]] = {name: [] for name in _STYLES}
    labels, y = {}, 0.0
    for group, lines in groups:
        axes.text(
            0, y, group, transform=margin, weight="bold", va="center", backgroundcolor="white"
        )
        for line in lines:
            y += 1
            labels[y] = line.work
            recorded = {_RECORDED: line.recorded.seconds} if line.recorded else {}
            shown = {**line.peers, **recorded, _OURS: line.seconds}
            for name, seconds in shown.items():
                points[name].append((seconds, y))
            axes.hlines(y, min(shown.values()), max(shown.values()), "#cccccc", zorder=1)
            if line.peers:
                ratio = times(min(line.peers.values()) / line.seconds)
                column(_MEASURED_AT, y, "≥ " * line.is_capped + ratio)
            if line.recorded:
                column(
                    _RECORDED_AT, y, times(line.recorded.seconds / line.seconds), color="#666666"
                )
        y += 1.5
    for name, (marker, edge, face) in _STYLES.items():
        if points[name]:
            xs, ys = zip(*points[name], strict=True)
            axes.scatter(xs, ys, 36, face, marker=marker, edgecolors=edge, label=name, zorder=2)

    column(_MEASURED_AT, -0.4, "Speed-up,\nmeasured")
    column(_RECORDED_AT, -0.4, "Against\nthe record", color="#666666")
    axes.set(xscale="log", ylim=(y - 0.7, -0.8), xlabel="Time for a query on one core")
    axes.set_yticks(list(labels), list(labels.values()))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration(seconds)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(length=0, labeltop=True)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=2, ncols=3, frameon=False
    )
    figure.savefig(path, dpi=120, bbox_inches="tight")
