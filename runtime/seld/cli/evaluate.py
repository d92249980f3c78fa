"""seld-eval."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal, get_args

import click
import numpy as np

from seld.cli.reporting import Command, notice
from seld.conventions import Floats
from seld.errors import LabelError, SettingsError
from seld.model.info import MOST_CLASSES
from seld.scoring.counting import Count, Edition, count
from seld.scoring.labels import Labels
from seld.scoring.layouts import LayoutName
from seld.scoring.metrics import MICRO_ONLY, Average, Scores, jackknife, summarize
from seld.scoring.reading import find_labels, read_labels

_STARSS_CLASSES = 13
_COLUMNS = {"ER": "{:.3f}", "F": "{:.1%}", "LE": "{:.1f}", "LR": "{:.1%}", "DE": "{:.2f}", "RDE": "{:.3f}"}


def _pair_files(reference: Path, prediction: Path) -> list[tuple[Path, Path | None]]:
    if reference.is_file() and prediction.is_file():
        return [(reference, prediction)]
    references, predictions = (
        find_labels(path) if path.is_dir() else {path.stem: path} for path in (reference, prediction)
    )
    if not references:
        raise LabelError(f"{reference}: no CSV files in this folder")
    if missing := sorted(references.keys() - predictions.keys()):
        notice(f"{len(missing)} predictions are missing and count as all missed, first {missing[0]}")
    if extra := sorted(predictions.keys() - references.keys()):
        notice(f"{len(extra)} predictions have no reference and are not scored, first {extra[0]}")
    return [(path, predictions.get(stem)) for stem, path in references.items()]


def _row(title: str, scores: Scores, columns: list[str]) -> str:
    values = asdict(scores)
    return f"{title:<8}" + "".join(
        f"{'-' if values[name] is None else _COLUMNS[name].format(values[name]):>9}" for name in columns
    )


def _print_table(
    title: str, scores: Scores, intervals: dict[str, tuple[float, float]], classes: dict[int, Scores]
) -> None:
    columns = list(_COLUMNS)[: 4 if scores.DE is None else None]
    print(title, f"{'class':<8}" + "".join(f"{name:>9}" for name in columns), sep="\n")
    for index, own in classes.items():
        print(_row(str(index), own, columns))
    print(_row("all", scores, columns))
    for side, name in enumerate(("95% from", "95% to") if intervals else ()):
        print(_row(name, Scores(*(intervals[key][side] if key in intervals else None for key in _COLUMNS)), columns))


def _by_class(total: Floats, edition: Edition) -> dict[int, Scores]:
    occurring = np.flatnonzero(total[Count.REFERENCES] + total[Count.EXTRAS])
    return {int(index): replace(summarize(total[:, [index]], edition), ER=None) for index in occurring}


@click.command(cls=Command)
@click.argument("reference", type=click.Path(exists=True, path_type=Path))
@click.argument("prediction", type=click.Path(exists=True, path_type=Path))
@click.option("--edition", type=click.Choice([*get_args(Edition), "2022"], case_sensitive=False), default="frame")
@click.option(
    "--average",
    type=click.Choice(get_args(Average), case_sensitive=False),
    help="[default: macro; micro for 2020 and 2021]",
)
@click.option(
    "--classes",
    type=click.IntRange(1, MOST_CLASSES),
    help="How many the data set has.  [default: 13 for 2023 and 2024]",
)
@click.option("--reference-layout", type=click.Choice(get_args(LayoutName)), help="Where the content does not tell.")
@click.option("--prediction-layout", type=click.Choice(get_args(LayoutName)))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def main(
    reference: Path,
    prediction: Path,
    edition: Edition | Literal["2022"],
    average: Average | None,
    classes: int | None,
    reference_layout: LayoutName | None,
    prediction_layout: LayoutName | None,
    as_json: bool,
) -> None:
    """Score DCASE label files. Each argument is a file or a folder; files are paired by name."""
    edition = "2023" if edition == "2022" else edition
    if edition in MICRO_ONLY and average == "macro":
        raise SettingsError(f"the {edition} edition has only a micro average")
    average = average or ("micro" if edition in MICRO_ONLY else "macro")
    pairs = []
    for reference_file, prediction_file in _pair_files(reference, prediction):
        truth, found = (
            read_labels(reference_file, reference_layout, classes, "--reference-layout"),
            Labels.from_frames([]),
        )
        if prediction_file:
            found = read_labels(prediction_file, prediction_layout, classes, "--prediction-layout", answers=truth)
        pairs.append((truth, found))
    if classes is None:
        classes = 1 + max(int(labels.classes.max(initial=0)) for pair in pairs for labels in pair)
        if edition != "frame" and average == "macro":  # classes that never occur count as zeros
            classes = max(classes, _STARSS_CLASSES)
            notice(f"averaging over {classes} classes; set --classes if the data set has another number")
    files = [count(*pair, classes, edition) for pair in pairs]
    total = np.sum(files, axis=0)
    scores, intervals, by_class = (
        summarize(total, edition, average),
        jackknife(files, edition, average),
        _by_class(total, edition),
    )
    if as_json:
        details = {"intervals": intervals, "classes": {index: asdict(own) for index, own in by_class.items()}}
        print(json.dumps({**asdict(scores), "edition": edition, "average": average, "files": len(files), **details}))
    else:
        _print_table(f"edition {edition}, {average} average, {len(files)} files", scores, intervals, by_class)
