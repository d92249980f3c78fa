"""A picture of a file: classes and directions over time, above its spectrogram."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from seld.audio.files import AudioFile
from seld.conventions import FRAMES_PER_SECOND, Floats
from seld.files import replacing
from seld.outputs.text import printable
from seld.tracking.results import Frame

_COLUMNS = 1_000
_WINDOW_SECONDS = 0.032
_HIGHEST_KHZ = 8
_RANGE_DB = 70


def _spectrogram(source: Path) -> tuple[Floats, float, float]:
    """(frequency, column) decibels of evenly spaced windows, the seconds, and the highest kHz."""
    with AudioFile(source) as file:
        window = np.hanning(round(_WINDOW_SECONDS * file.sample_rate))
        columns = []
        for start in np.linspace(0, max(0, file.samples - len(window)), _COLUMNS).astype(int):
            file.seek(int(start))
            piece = next(file.blocks(len(window)))
            columns.append(np.square(np.abs(np.fft.rfft(piece.T * window[: len(piece)], len(window)))).sum(0))
        return 10 * np.log10(np.transpose(columns) + 1e-12), file.samples / file.sample_rate, file.sample_rate / 2_000


def _figure(source: Path, classes: Sequence[str], rows: Floats) -> Figure:
    times, labels, azimuths, elevations = rows.T
    heard, lanes = np.unique(labels.astype(int), return_inverse=True)
    palette = colormaps["tab10"](np.arange(len(heard)) % 10)
    figure = Figure(figsize=(10, 7), layout="constrained")
    heights = [max(0.8, 0.3 * len(heard)), 2.4, 1.2, 2]
    timeline, around, above, spectrum = figure.subplots(4, sharex=True, height_ratios=heights)
    timeline.set_title(printable(source.name), loc="left")
    timeline.set(ylim=(max(1, len(heard)) - 0.5, -0.5))
    timeline.set_yticks(range(len(heard)), [printable(classes[index]) for index in heard])
    for name, colour in zip(timeline.get_yticklabels(), palette, strict=True):
        name.set_color(colour)
    timeline.hlines(lanes, times, times + 1 / FRAMES_PER_SECOND, palette[lanes], linewidth=9, antialiased=False)
    around.set(ylabel="azimuth", ylim=(-190, 190))
    around.set_yticks(range(-180, 181, 90), ["behind", "right", "front", "left", "behind"])
    above.set(ylabel="elevation", ylim=(-95, 95), yticks=(-90, 0, 90))
    for axes, angles in ((around, azimuths), (above, elevations)):
        axes.scatter(times + 0.5 / FRAMES_PER_SECOND, angles, 12, palette[lanes], linewidths=0)
        axes.grid(alpha=0.3)
    decibels, seconds, khz = _spectrogram(source)
    spectrum.imshow(
        decibels, "magma", aspect="auto", origin="lower", extent=(0, seconds, 0, khz), vmin=decibels.max() - _RANGE_DB
    )
    spectrum.set(xlabel="seconds", ylabel="kHz", xlim=(0, seconds), ylim=(0, min(khz, _HIGHEST_KHZ)))
    return figure


@contextmanager
def drawing(source: Path, classes: Sequence[str], path: Path) -> Iterator[Callable[[Frame], None]]:
    """Yields a function that takes each frame, and saves the picture after the block."""
    rows = array("d")

    def add(frame: Frame) -> None:
        for found in frame.detections:
            rows.extend((frame.time, found.class_index, found.azimuth, found.elevation))

    yield add
    with rc_context({"text.parse_math": False}), replacing(path) as scratch:
        _figure(source, classes, np.reshape(rows, (-1, 4))).savefig(scratch, format="png", dpi=100)
