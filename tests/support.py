"""What several test files share."""

import json
import os
import shutil
import socket
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from seld.conventions import plane_wave_gains, to_vectors
from seld.model.file import starter_model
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


def all_frames(detector, audio, sample_rate=24_000, cuts=(), array=None):
    stream = detector.stream(sample_rate, array)
    return [frame for piece in np.split(audio, sorted(cuts)) for frame in stream.push(piece)] + stream.flush()


def model_with(path, **fields):
    """The starter with other metadata."""
    model = onnx.load(starter_model())
    onnx.helper.set_model_props(model, {"seld": json.dumps(json.loads(model.metadata_props[0].value) | fields)})
    onnx.save(model, path)
    return path


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def reference_file(pattern):
    found = list(REFERENCE.glob(pattern))
    if not found:
        pytest.skip(f"needs {pattern} in {REFERENCE}, which `make test` fetches")
    return found[0]
