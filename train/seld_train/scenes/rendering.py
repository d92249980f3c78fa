"""Scenes as a data set on disk."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

from seld.conventions import SAMPLE_RATE, to_angles
from seld.errors import SettingsError
from seld.files import replacing
from seld.outputs.dcase import dcase_row
from seld_train.data.datasets import CLASS_FILE
from seld_train.data.example import Example
from seld_train.data.synthetic import SyntheticScenes

_PEAK = 0.99
_FLAC_CHANNELS = 8


def write_scene(example: Example, folder: Path, name: str, kind: str) -> None:
    """The labels come last, so a scene that has them is whole."""
    audio = example.audio * min(1.0, _PEAK / max(float(np.abs(example.audio).max()), 1e-9))
    with replacing(folder / kind / f"{name}.{'flac' if audio.shape[1] <= _FLAC_CHANNELS else 'wav'}") as scratch:
        soundfile.write(scratch, audio, SAMPLE_RATE, "PCM_24")
    labels = example.labels()
    rows = map(dcase_row, labels.frames, labels.classes, labels.sources, *to_angles(labels.directions))
    with replacing(folder / "metadata" / f"{name}.csv") as scratch:
        scratch.write_text("".join(rows))


def render(
    scenes: SyntheticScenes,
    folder: Path,
    count: int,
    frames: int,
    seed: int,
    show: Callable[[int, str], None],
    kind: str,
) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise SettingsError(f"{folder}: is not empty; choose another --output")
    for index, example in enumerate(islice(scenes.examples(np.random.default_rng(seed), frames), count)):
        name = f"mix{index:04d}"
        show(index, name)
        write_scene(example, folder, name, kind)
        if not index:
            with replacing(folder / CLASS_FILE) as scratch:
                scratch.write_text("".join(f"{label}\n" for label in scenes.classes), encoding="utf-8")
