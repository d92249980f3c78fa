import csv
import io
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import soundfile
import soxr

from seld.cli.run import main
from seld.model.file import starter_model
from support import BIN, assert_refused, call, eventually, model_with, records


def run(*arguments):
    return call(main, "--backend", "cpu", *arguments)


def test_json_lines(demo_file):
    result = run(demo_file)
    assert result.exit_code == 0
    assert "ONNX Runtime" in result.stderr
    events = records(result.stdout)
    assert " ".join(events[0]) == "file class start end azimuth elevation spread confidence track"
    assert (events[-1]["class"], events[-1]["azimuth"]) == ("knock", pytest.approx(60, abs=10))


def test_the_demo_finds_its_three_sounds():
    result = run("--demo")
    assert result.stdout.count("degrees") >= 3
    assert "missed" not in result.stdout


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [
        ("a.wav", 48_000, "PCM_24"),
        ("a.FLAC", 44_100, "PCM_16"),
        ("a.caf", 96_000, "FLOAT"),
        ("a.w64", 16_000, "PCM_32"),
    ],
)
def test_any_rate_and_depth(tmp_path, demo_audio, demo_file, name, rate, subtype):
    soundfile.write(tmp_path / name, soxr.resample(demo_audio, 24_000, rate), rate, subtype)
    found, expected = (
        [e for e in records(run(path).stdout) if e["confidence"] > 0.7] for path in (tmp_path, demo_file)
    )
    assert len(expected) >= 2
    assert [event["class"] for event in found] == [event["class"] for event in expected]
    assert [event["azimuth"] for event in found] == pytest.approx([event["azimuth"] for event in expected], abs=4)


def test_an_amb_file_is_read_as_fuma(tmp_path, demo_audio, demo_file):
    with soundfile.SoundFile(tmp_path / "a.amb", "w", 24_000, 4, "FLOAT", format="WAVEX") as file:
        soundfile._snd.sf_command(file._file, 0x1200, soundfile._ffi.NULL, 0x41)  # mark it as B-format
        file.write(demo_audio[:, [0, 3, 1, 2]] * [0.5**0.5, 1, 1, 1])
    found, expected = (records(run(path).stdout)[-1] for path in (tmp_path, demo_file))
    assert found["azimuth"] == pytest.approx(expected["azimuth"], abs=1)


def write_bad(path, audio):
    kind = path.stem
    if kind == "empty":
        path.touch()
    elif kind == "text":
        path.write_text("not audio at all\n" * 9)
    elif kind != "missing":
        shaped = {"stereo": audio[:, :2], "headed": audio[:0], "nan": audio * np.nan}.get(kind, audio)
        soundfile.write(path, shaped, 24_000, "FLOAT" if kind == "nan" else None)
    if kind == "cut":
        os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.wav", "no such file"),
        ("empty.wav", "is empty"),
        ("headed.wav", "is empty"),
        ("text.wav", "not an audio file"),
        ("stereo.wav", "is stereo"),
        ("nan.wav", "not finite"),
        *((f"cut.{suffix}", "truncated") for suffix in ("wav", "flac", "ogg", "aiff", "rf64", "w64", "caf")),
    ],
)
def test_a_bad_input_is_named_and_the_others_go_on(tmp_path, demo_audio, demo_file, name, cause):
    write_bad(tmp_path / name, demo_audio[:48_000])
    assert_refused(run(tmp_path / name), name, cause)
    result = run(tmp_path / name, demo_file, "--format", "dcase", "--output", tmp_path / "out")
    assert result.exit_code == 1
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["demo.csv"]


def test_foreign_models_are_named(tmp_path, demo_file):
    plain = onnx.load(starter_model())
    del plain.metadata_props[:]
    onnx.save(plain, tmp_path / "plain.onnx")
    (tmp_path / "cut.onnx").write_bytes(starter_model().read_bytes()[:9_999])
    for path, cause in {
        tmp_path / "plain.onnx": "not a seld-edge model",
        tmp_path / "cut.onnx": "truncated",
        tmp_path / "none.onnx": "no such",
        tmp_path / "a.safetensors": "seld-export",
        demo_file: "not an ONNX model",
        model_with(tmp_path / "later.onnx", format=99): "upgrade",
        model_with(tmp_path / "odd.onnx", tracks=2): "do not match",
        model_with(tmp_path / "short.onnx", classes=["a"]): "damaged",
    }.items():
        assert_refused(run(demo_file, "--model", path), cause)


def test_dcase_writes_a_file_for_every_input(tmp_path, demo_file):
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in" / "quiet.wav", np.zeros((24_000, 4)), 24_000)
    shutil.copy(demo_file, tmp_path / "in")
    assert run(tmp_path / "in", "--format", "dcase", "--output", tmp_path).exit_code == 0
    assert (tmp_path / "quiet.csv").read_text() == ""
    frame, label, _, azimuth, elevation = np.loadtxt(tmp_path / "demo.csv", int, delimiter=",")[-1]
    assert (frame, label, azimuth, elevation) == (
        pytest.approx(101, abs=4),
        3,
        *(pytest.approx(a, abs=12) for a in (60, -10)),
    )
    clash = run(demo_file, tmp_path / "in", "--format", "dcase", "--output", tmp_path)
    assert clash.exit_code == 1
    assert "already holds" in clash.stderr


def test_nothing_is_overwritten_by_mistake(tmp_path, demo_file):
    earlier = tmp_path / "events.jsonl"
    earlier.write_text("kept")
    assert_refused(run(tmp_path / "missing.wav", "--output", earlier), "no such file")
    assert earlier.read_text() == "kept"
    assert_refused(run(demo_file, "--output", demo_file), "would replace")
    assert run(demo_file, "--output", earlier).exit_code == 0
    assert records(earlier.read_text())
    assert list(tmp_path.iterdir()) == [earlier]


def test_class_names_stay_text(tmp_path, demo_file):
    model = model_with(tmp_path / "m.onnx", classes=[f"=1+{index}\x1b[2J[b]" for index in range(12)])
    rows = list(csv.DictReader(io.StringIO(run(demo_file, "--model", model, "--format", "csv").stdout)))
    assert rows[-1]["class"] == r"'=1+3\x1b[2J[b]"
    for source in (demo_file, "--demo"):
        assert r"=1+3\x1b[2J[b]" in run(source, "--model", model, "--format", "table").stdout


def test_a_configuration_sets_defaults(tmp_path, demo_file):
    config = tmp_path / "sensor.toml"
    config.write_text('model = "m.onnx"\ndevice = "mic"\noutput = "log.jsonl"\n')
    model_with(tmp_path / "m.onnx", classes=list("abcdefghijkl"))
    assert records(run(demo_file, "--config", config).stdout)[-1]["class"] == "d"
    assert not (tmp_path / "log.jsonl").exists()  # the sensor's log is not this run's to replace
    config.write_text('devise = "mic"\n')
    assert_refused(run("--config", config), "devise")


def test_standard_input(demo_file):
    piped = subprocess.run([BIN / "seld-run", "-"], input=demo_file.read_bytes(), capture_output=True, check=True)
    assert {event["class"] for event in records(piped.stdout.decode())} >= {"siren", "alarm", "knock"}
    cut = subprocess.run([BIN / "seld-run", "-"], input=demo_file.read_bytes()[:99_999], capture_output=True)
    assert cut.returncode == 1
    assert b"truncated" in cut.stderr


def test_sigterm_leaves_no_unfinished_file(tmp_path):
    with subprocess.Popen([BIN / "seld-run", "-", "--output", tmp_path / "a.csv"], stdin=subprocess.PIPE) as process:
        eventually(lambda: list(tmp_path.iterdir()))
        process.terminate()
    assert process.returncode != 0
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['torch'] = None; from seld.cli.entry import export; export()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 1
    assert "'export' extra" in result.stderr
    assert result.stderr.count("\n") == 1


def test_onnx_runtime_sends_no_telemetry(tmp_path, demo_file):
    """It keeps an identifier and a queue of reports in the user's cache. It also keeps quiet where `CI` is set."""
    subprocess.run([BIN / "seld-run", demo_file, "--backend", "cpu"], env={"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
