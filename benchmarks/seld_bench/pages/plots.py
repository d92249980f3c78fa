"""A report's plots."""

from collections.abc import Sequence
from typing import Literal

from matplotlib.figure import Figure

from seld.outputs.text import printable
from seld_bench.report import Row, Trained

_WIDTH = 9
_COLOURS = {"model": "C0", "network": "0.6", "alone": "C1"}


def latencies(rows: Sequence[tuple[str, Row]]) -> Figure:
    figure = Figure((_WIDTH, 0.9 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    medians = [row.latency.median_ms for _, row in rows]
    bars = axes.barh(range(len(rows)), medians, color=[_COLOURS[row.group] for _, row in rows], log=True)
    axes.bar_label(bars, fmt=lambda ms: f"{ms:.3g}" if ms < 100 else f"{ms:,.0f}", padding=3)
    axes.set_yticks(range(len(rows)), [printable(name)[-60:] for name, _ in rows], parse_math=False)
    axes.set(
        xlabel="median ms for one live update", xlim=(min(medians) / 3, max(medians) * 2), ylim=(len(rows) - 0.4, -0.6)
    )
    return figure


def heads(rows: Sequence[Row]) -> Figure:
    figure = Figure((_WIDTH, 2.8), layout="constrained")
    for name in (names := dict.fromkeys(row.name for row in rows)):
        own = [row for row in rows if row.name == name]
        series: dict[str, list[float | None]] = {
            "file MB": [row.size.file_megabytes for row in own],
            "median ms on the CPU": [row.latency.median_ms for row in own],
            "fused layers": [row.size.fused_layers for row in own],
        }
        for axes, (label, values) in zip(figure.axes or figure.subplots(1, len(series)), series.items(), strict=True):
            tracks = [row.tracks or 0 for row in own]
            axes.plot(tracks, [value or float("nan") for value in values], "o-", label=name)
            axes.set(xlabel="tracks", ylabel=label, xticks=tracks)
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
    figure.axes[0].legend(names)
    return figure


def curves(runs: Sequence[Trained], budget: Literal["steps", "minutes"]) -> Figure:
    figure = Figure((_WIDTH, 3.2), layout="constrained")
    axes = figure.subplots()
    names = list(dict.fromkeys(run.name for run in runs))
    for run in runs:
        spent = [step if budget == "steps" else minutes for step, minutes, _ in run.curve]
        scores = [100 * (score or 0) for _, _, score in run.curve]
        axes.plot(spent, scores, ".-", color=f"C{names.index(run.name)}", label=None if run.seed else run.name)
    axes.set(xlabel=f"{budget} of training", ylabel="validation F, %", xlim=(0, None), ylim=(0, None))
    axes.legend()
    return figure
