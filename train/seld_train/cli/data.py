"""seld-data."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from seld.cli.reporting import Group, notice, progress
from seld.conventions import FRAMES_PER_SECOND
from seld.errors import SettingsError
from seld.outputs.text import printable
from seld.scoring.layouts import LayoutName
from seld_train.data.checking import check_dataset
from seld_train.data.datasets import Dataset, DatasetName, read_class_names
from seld_train.data.downloading import DOWNLOADS, fetch
from seld_train.data.splitting import Split
from seld_train.data.synthetic import SyntheticScenes
from seld_train.scenes.library import Library
from seld_train.scenes.rendering import render
from seld_train.scenes.settings import SceneSettings

_FOLDER = click.Path(exists=True, file_okay=False)
_OUTPUT = click.Path(file_okay=False, path_type=Path)
_DEFAULTS = SceneSettings("")


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def main(context: click.Context) -> None:
    """Make, fetch and check labelled audio."""
    if not context.invoked_subcommand:
        print(context.get_help())


@main.command("render")
@click.argument("events", type=_FOLDER)
@click.option("--output", type=_OUTPUT, required=True, help="A new folder.")
@click.option("--count", type=click.IntRange(1, 1_000_000), default=10, help="Scenes.")
@click.option("--seconds", type=click.FloatRange(1, 600), default=20.0, help="Of each scene.")
@click.option("--interference", type=_FOLDER, help="Sounds that get no label.")
@click.option("--background", type=_FOLDER, help="Recordings of steady noise.")
@click.option("--responses", type=_FOLDER, help="Measured Ambisonic responses, as audio or SOFA files.")
@click.option("--measured", default=1.0, help="With --responses, the share of scenes that use them.")
@click.option(
    "--array", metavar="NAME|FILE", help="Write an array's raw capsules, with still sources, in place of AmbiX."
)
@click.option("--overlap", default=_DEFAULTS.overlap, help="The most sources at once.")
@click.option("--moving", default=_DEFAULTS.moving, help="The share of sources that move.")
@click.option(
    "--classes", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A name on each line, in order."
)
@click.option(
    "--split",
    type=click.Choice(["all", "train", "validation"]),
    default="all",
    help="Which clips, as seld-train splits them.",
)
@click.option("--seed", type=click.IntRange(0), default=0)
def render_command(
    output: Path,
    count: int,
    seconds: float,
    classes: Path | None,
    split: Split,
    seed: int,
    array: str | None,
    **mixing: Any,
) -> None:
    """Render labelled scenes from EVENTS, which holds a folder of clips for each class."""
    given = {key: value for key, value in mixing.items() if value is not None}
    try:
        settings = msgspec.convert(given | ({"arrays": [array], "through_arrays": 1} if array else {}), SceneSettings)
    except msgspec.ValidationError as error:
        raise SettingsError(str(error).replace("$.", "--")) from None
    library = Library.scan(settings, read_class_names(classes) if classes else None, split)
    scenes = SyntheticScenes(library, settings, raw=bool(array))
    with progress("rendering", count) as show:
        render(scenes, output, count, round(seconds * FRAMES_PER_SECOND), seed, show, "mic" if array else "foa")
    print(printable(str(output)))


@main.command("check")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dataset", type=click.Choice(get_args(DatasetName), case_sensitive=False), help="For its class names.")
@click.option(
    "--layout", type=click.Choice(get_args(LayoutName)), help="Of the labels, where their content does not tell."
)
@click.option("--array", metavar="NAME|FILE", help="What the channels hold.")
def check_command(folder: Path, dataset: DatasetName | None, layout: LayoutName | None, array: str | None) -> int:
    """Report a data set's classes and overlap, its broken files, and labels that disagree with the audio."""
    data = Dataset(folder, dataset, layout, array)
    with progress("checking", len(data.recordings)) as show:
        found = check_dataset(data, show)
    print(f"{found.files} files, {found.frames / FRAMES_PER_SECOND / 60:.1f} minutes\n\n{'class':<20}{'seconds':>10}")
    for index, name in (
        dict(enumerate(data.classes)) if data.classes else {key: str(key) for key in sorted(found.class_frames)}
    ).items():
        print(f"{printable(name):<20}{found.class_frames[index] / FRAMES_PER_SECOND:>10.1f}")
    print(f"\n{'sources at once':<20}{'of time':>10}")
    for sources, frames in sorted(found.overlap_frames.items()):
        print(f"{sources:<20}{frames / found.frames:>10.1%}")
    print(f"\nproblems: {len(found.problems)}", *map(printable, found.problems), sep="\n")
    return 1 if found.problems else 0


@main.command("fetch")
@click.argument("name", type=click.Choice(list(DOWNLOADS), case_sensitive=False))
@click.option("--output", type=_OUTPUT, help="[default: data/NAME]")
@click.option("--mirror", metavar="URL", help="Another address that serves the same files.")
def fetch_command(name: str, output: Path | None, mirror: str | None) -> None:
    """Download a data set, check it and unpack it. Run it again to resume."""
    if mirror and not mirror.startswith(("http://", "https://")):
        raise SettingsError(f"{mirror}: --mirror must start with http:// or https://")
    download = replace(DOWNLOADS[name], address=(mirror or DOWNLOADS[name].address).rstrip("/"))
    output = output or Path("data") / name
    notice(f"{name}: {download.terms}")
    with progress("fetching", 1) as show:
        fetch(download, output, show)
    print(printable(str(output)))
