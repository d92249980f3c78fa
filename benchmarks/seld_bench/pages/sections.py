"""A report's tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import mean, stdev

from matplotlib.figure import Figure

from seld.board.report import BoardReport
from seld.scoring.metrics import Scores
from seld.timing import Latency
from seld_bench.comparing import Change
from seld_bench.pages import plots
from seld_bench.report import STARTER_EXAMPLES, STARTER_MINUTES, Report, Row, Trained
from seld_bench.subjects import HEADS, PAPERS

MISSING = "not measured"
_METRICS = {"ER": ".2f", "F": ".1%", "LE": ".1f", "LR": ".1%"}
_STILL_RISING, _BARELY_BEGUN = 0.01, 0.2
_PUBLISHED = [
    ["TAU-NIGENS 2020 dev", "DCASE 2020 baseline", "0.72", "37.4%", "22.8", "60.7%"],
    ["TAU-NIGENS 2020 dev", "EIN", "0.47", "61.5%", "16.7", "75.4%"],
    ["TAU-NIGENS 2020 eval", "EINv2", "0.30", "77.0%", "8.9", "83.8%"],
    ["STARSS23 dev-test", "SELDnet (macro)", "0.57", "29.9%", "21.6", "47.7%"],
    ["STARSS23 dev-test", "EINv2", "0.38", "53.3%", "14.5", "72.4%"],
    ["STARSS23 dev-test", "PLDISET", "0.39", "52.6%", "23.6", "47.4%"],
]


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    plots: Sequence[Callable[[], Figure]] = field(default=())


def _shown(value: float | None, style: str, scale: float = 1) -> str:
    return MISSING if value is None else format(value / scale, style)


def _scores(scores: Scores | None) -> list[str]:
    return [_shown(getattr(scores, name, None), style) for name, style in _METRICS.items()]


def _times(latency: Latency) -> list[str]:
    return [f"{latency.median_ms:.3f}", f"{latency.p99_ms:.3f}"]


def _speed(rows: list[Row]) -> Section:
    rivals = {row.name for row in rows if row.group == "alone"}
    fastest = {
        name: min(row.latency.median_ms for row in rows if row.name == name and row.group == "alone")
        for name in PAPERS
        if name in rivals
    }

    def cells(row: Row) -> list[str]:
        start = [row.title, row.precision, row.backend, row.executed, *_times(row.latency)]
        if row.group == "alone":
            return [*start, *[""] * (len(fastest) + 3)]
        comparable = row.group == "model" and row.backend == "cpu"
        ratios = [f"{ms / row.latency.median_ms:.1f}x" if comparable else "" for ms in fastest.values()]
        return [
            *start,
            *ratios,
            _shown(row.file_ms, ".2f"),
            _shown(row.look_ahead, ".1f"),
            _shown(row.memory_megabytes, ".0f"),
        ]

    return Section(
        "Speed",
        "One live update is a push of 100 ms, with features and decoding; a windowed network runs its whole window for "
        "it. Ratios are against the rival's network alone at its fastest precision. Files go in large blocks or whole "
        "windows, which set the look-ahead. Memory is the peak of a live process. The papers' networks have random "
        "weights.",
        [
            *("model", "precision", "back end", "executed in", "median ms", "p99 ms"),
            *(f"faster than {name}" for name in fastest),
            *("file ms per s", "look-ahead s", "memory MB"),
        ],
        list(map(cells, rows)),
        [partial(plots.latencies, [(f"{row.title}, {row.precision}, {row.backend}", row) for row in rows])],
    )


_SIZE_HEADINGS = ("trunk parameters", "head parameters", "MMAC per update", "file MB", "engine MB", "fused layers")


def _size(row: Row) -> list[str]:
    size = row.size
    return [
        *(_shown(count, ",.0f") for count in (size.trunk_parameters, size.head_parameters)),
        _shown(size.update_macs, ",.1f", 1e6),
        *(_shown(megabytes, ".2f") for megabytes in (size.file_megabytes, size.engine_megabytes)),
        _shown(size.fused_layers, ".0f"),
    ]


def _converged(run: Trained) -> bool:
    """Whether it has learned, and the last third of its validations gained less than a point."""
    values = [score or 0 for _, _, score in run.curve]
    return len(values) >= 3 and _BARELY_BEGUN < values[-1] < values[-1 - len(values) // 3] + _STILL_RISING


def _trained_networks(runs: list[Trained], rows: list[Row]) -> Section:
    def cells(name: str) -> list[str]:
        run = next((each for each in runs if each.name == name), None)
        if run is None:
            return [name, *[MISSING] * 7]
        budget = f"{run.minutes:.0f} minutes on {run.machine}"
        return [name, budget, f"{run.examples:,}", "yes" if _converged(run) else "no", *_scores(run.scores)]

    spent = [f"{STARTER_MINUTES} minutes", f"{STARTER_EXAMPLES:,}", ""]
    starters = [
        [f"starter, {row.precision}", *spent, *_scores(row.accuracy.get(runs[0].data))]
        for row in rows
        if runs and (row.name, row.backend) == ("starter", "cpu")
    ]
    return Section(
        "Networks trained on the same scenes",
        "Each has its own best thresholds. A network that had not converged says nothing of what it could reach, so no "
        "win over it is claimed.",
        ["network", "budget", "examples", "converged", *_METRICS],
        starters + [cells(name) for name in PAPERS],
        [partial(plots.curves, runs, "minutes")] if runs else [],
    )


def _trained_heads(runs: list[Trained]) -> Section:
    def cells(name: str) -> list[str]:
        own = [each for each in runs if each.name == name]
        figures = []
        for metric, style in _METRICS.items():
            values = [value for each in own if (value := getattr(each.scores, metric)) is not None]
            scatter = f" ± {stdev(values):{style}}" if len(values) > 1 else ""
            figures.append(f"{mean(values):{style}}{scatter}" if values else MISSING)
        return [name, str(len(own)), f"{own[0].steps:,}" if own else MISSING, *figures]

    return Section(
        "Heads: accuracy at 3 tracks",
        "The same trunk, scenes and steps. The mean and standard deviation over seeds.",
        ["heads", "seeds", "steps", *_METRICS],
        list(map(cells, HEADS)),
        [partial(plots.curves, runs, "steps")] if runs else [],
    )


def _board(board: BoardReport) -> Section:
    rows = [
        [each.precision, each.backend, *_times(each.latency), _shown(each.watts, ".1f")] for each in board.measurements
    ]
    note = "; ".join(f"{each.subject}: {each.value}" for each in board.findings)
    return Section(
        f"Reported by {board.machine}", note, ["precision", "back end", "median ms", "p99 ms", "watts"], rows
    )


def changes_section(changes: Sequence[Change]) -> Section:
    rows = [
        [
            each.subject,
            each.figure,
            _shown(each.before, ".4g"),
            _shown(each.after, ".4g"),
            "REGRESSION" * each.regressed,
        ]
        for each in changes
    ]
    return Section(
        "Against the earlier run", "Times never fail.", ["model", "figure", "before", "now", "verdict"], rows
    )


def sections(report: Report) -> Iterator[Section]:
    rows = [row for row in report.rows if row.group != "heads"]
    yield _speed(rows)
    on_cpu = [row for row in rows if row.group != "alone" and row.backend == "cpu"]
    yield Section(
        "Size",
        "Heads are all that follows the convolutions. Multiply-adds include the front end. Engines are the live ones.",
        ["model", "precision", *_SIZE_HEADINGS, "MMAC per s of a file"],
        [[row.name, row.precision, *_size(row), _shown(row.size.second_macs, ",.0f", 1e6)] for row in on_cpu],
    )
    yield Section(
        "Accuracy",
        "By the frame rule, averaged over classes. The demo scenes come from formulas that training also uses: they "
        "catch a regression, and are no evidence of accuracy.",
        ["model", "precision", "back end", "data", *_METRICS],
        [
            [row.name, row.precision, row.backend, data, *_scores(scores)]
            for row in rows
            if row.group == "model"
            for data, scores in row.accuracy.items() or [(MISSING, None)]
        ],
    )
    if heads := [row for row in report.rows if row.group == "heads"]:
        yield Section(
            "Heads: one shared branch, or one for each track",
            "The starter's trunk in INT8, with random weights.",
            ["heads", "tracks", "back end", *_SIZE_HEADINGS, "median ms", "p99 ms"],
            [[row.name, str(row.tracks), row.backend, *_size(row), *_times(row.latency)] for row in heads],
            [partial(plots.heads, [row for row in heads if row.backend == "cpu"])],
        )
        yield _trained_heads([run for run in report.trained if run.group == "heads"])
    if any(row.group == "network" for row in rows):
        yield _trained_networks([run for run in report.trained if run.group == "networks"], rows)
        note = (
            "From the papers and the baselines' pages. They are for other data and rules, and were not measured here."
        )
        yield Section("Published", note, ["data", "system", *_METRICS], _PUBLISHED)
    if report.commands:
        timed = [[each.name, f"{each.seconds:.2f}", f"{each.megabytes:.0f}"] for each in report.commands]
        yield Section(
            "Whole commands",
            "From start to exit, with the largest process's peak memory.",
            ["command", "s", "MB"],
            timed,
        )
    yield from map(_board, report.boards)
