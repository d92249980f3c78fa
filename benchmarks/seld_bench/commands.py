"""The commands that users type, timed on small and large inputs."""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr

from seld.arrays.catalogue import PRESETS
from seld.conventions import SAMPLE_RATE
from seld.demo.scene import render_demo
from seld.demo.sounds import GENERATORS
from seld.model.file import starter_model
from seld_bench.processes import run_watched
from seld_bench.report import Timed

_BARE_START = "import sys, numpy, soundfile, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
_SCENES = 5  # a minute
_FOLDER_FILES = (20, 100)
_REPEATS, _REPEAT_UNDER_SECONDS = 5, 4


def _write(path: Path, seconds: int, rate: int = SAMPLE_RATE, channels: int = 4, bits: int = 16) -> Path:
    minute = soxr.resample(np.concatenate([render_demo(seed)[0] for seed in range(_SCENES)]), SAMPLE_RATE, rate)
    minute = minute[:, np.arange(channels) % minute.shape[1]]
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", rate, channels, f"PCM_{bits}") as file:
        for start in range(0, seconds, 60):
            file.write(minute[: (seconds - start) * rate])
    return path


def _commands(folder: Path) -> Iterator[tuple[str, Sequence[object]]]:
    run, evaluate, export, data = (
        Path(sys.executable).with_name(f"seld-{name}") for name in ("run", "eval", "export", "data")
    )
    yield (
        "Python that imports numpy, soundfile and onnxruntime, and opens the model",
        [sys.executable, "-c", _BARE_START, starter_model()],
    )
    lengths = {"5 s": 5, "1 minute": 60, "10 minutes": 600, "1 hour": 3_600}
    files = {name: _write(folder / f"{seconds}.wav", seconds) for name, seconds in lengths.items()}
    yield from ((f"seld-run, {name}", [run, path]) for name, path in files.items())
    long = files["10 minutes"]
    yield "seld-run, 10 minutes, FP32", [run, long, "--model", starter_model("fp32")]
    yield "seld-run, 10 minutes at 48 kHz and 24 bits", [run, _write(folder / "48.wav", 600, 48_000, bits=24)]
    yield "seld-run, 10 minutes through the live sensor", [run, long, "--clips", folder / "sensor", "--classes", "dog"]
    for style in ("table", "csv", "audacity", "raven", "dcase", "picture"):
        yield f"seld-run, 10 minutes, {style}", [run, long, "--format", style, "--output", folder / style]
    for name, array in PRESETS.items():
        if array.positions or name == "fuma":
            yield (
                f"seld-run, 1 minute, {name}",
                [run, _write(folder / "array.wav", 60, channels=array.width), "--array", name],
            )
    for count in _FOLDER_FILES:
        (many := folder / f"many{count}").mkdir()
        for index in range(count):
            (many / f"{index}.wav").hardlink_to(files["1 minute"])
        for jobs in (1, 2):
            labels = ["--format", "dcase", "--output", folder / f"labels{count}"]
            yield f"seld-run, {count} files of 1 minute, --jobs {jobs}", [run, many, "--jobs", jobs, *labels]
    yield "seld-eval, 1 minute", [evaluate, *[folder / f"labels{count}/0.csv"] * 2]
    yield f"seld-eval, {count} files of 1 minute", [evaluate, *[folder / f"labels{count}"] * 2]
    yield "seld-export --int8", [export, "--int8", "--output", folder / "a.onnx"]
    for name, make in GENERATORS.items():
        (folder / "clips" / name).mkdir(parents=True)
        soundfile.write(folder / "clips" / name / "a.wav", make(np.random.default_rng(0), 3), SAMPLE_RATE, "FLOAT")
    for count in (1, 30):
        scenes = folder / f"scenes{count}"
        render = [data, "render", folder / "clips", "--count", count, "--output", scenes]
        yield f"seld-data render, {count} x 20 s", render
    yield "seld-data check, 30 x 20 s", [data, "check", scenes]


def time_commands(folder: Path, show: Callable[[str], None]) -> list[Timed]:
    """The median of several runs, for the quick commands that can be run again."""
    timed = []
    for name, command in _commands(folder):
        show(name)
        runs = [run_watched(command)]
        if runs[0][0] < _REPEAT_UNDER_SECONDS and "render" not in command:
            runs += [run_watched(command) for _ in range(_REPEATS - 1)]
        timed.append(Timed(name, *map(statistics.median, zip(*runs, strict=True))))
    return timed
