"""What several test files share."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from seld.conventions import plane_wave_gains, to_vectors
from seld.scoring.labels import Labels

CHECKOUT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("SELD_DATA", CHECKOUT.parent / "shared" / "data"))
BIN = Path(sys.executable).parent
REFERENCE = Path(sys.prefix) / "reference"  # the Makefile puts NVIDIA's types and sources here

needs_builder = pytest.mark.skipif(not find_spec("tensorrt_rtx"), reason="needs tensorrt-rtx (x86-64 Linux)")


def call(command, *arguments):
    """Run a command in this process. An exception that would be a traceback fails the test."""
    return CliRunner().invoke(command, [str(argument) for argument in arguments], catch_exceptions=False)


def assert_refused(result, *words):
    assert result.exit_code != 0
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    for word in words:
        assert word in line


def labels(*rows):
    """From (frame, class, azimuth, elevation) and perhaps metres."""
    table = np.array(rows, float).reshape(len(rows), len(rows[0]) if rows else 4)
    frames, classes = table[:, :2].astype(int).T
    distances = table[:, 4] if table.shape[1] > 4 else None
    return Labels(frames, classes, 0 * frames, to_vectors(table[:, 2], table[:, 3]), distances)


def arriving(sound, azimuth, elevation=0):
    return (sound[:, None] * plane_wave_gains(to_vectors(azimuth, elevation))).astype(np.float32)


def all_frames(detector, audio, sample_rate=24_000, cuts=()):
    stream = detector.stream(sample_rate)
    return [frame for piece in np.split(audio, sorted(cuts)) for frame in stream.push(piece)] + stream.flush()


def reference_file(pattern):
    found = list(REFERENCE.glob(pattern))
    if not found:
        pytest.skip(f"needs {pattern} in {REFERENCE}, which `make test` fetches")
    return found[0]
