import subprocess

import numpy as np
import soundfile
from msgspec.structs import replace

import seld
from seld.model.file import starter_model
from seld_export.cli.export import main
from seld_train.checkpoint import Checkpoint
from support import BIN, assert_refused, call, needs_builder


def with_ranges(path, change):
    starter = Checkpoint.load()
    Checkpoint(starter.network, replace(starter.info, input_ranges=change(starter.info.input_ranges))).save(path)
    return path


@needs_builder
def test_a_bare_export_reports_and_saves_its_engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = subprocess.run([BIN / "seld-export", "--int8", "--engine", "live.engine"], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith(("exporting", "still building"))  # and nothing at the exit
    assert [
        line.split()[0] for line in result.stdout.splitlines()
    ] == "size latency agreement engine wrote wrote".split()
    assert seld.load("starter.int8.onnx").info.float_layers == ()
    assert (tmp_path / "live.engine").read_bytes()[1:4] == b"trt"


def test_the_most_sensitive_layer_stays_in_float(tmp_path):
    checkpoint = with_ranges(tmp_path / "a.safetensors", lambda ranges: ranges | {"generate_tracks": 1e4})
    result = call(main, checkpoint, "--int8", "--output", tmp_path / "a.onnx")
    assert result.stderr.count("scores differ") == 11
    assert seld.load(tmp_path / "a.onnx").info.float_layers == ("generate_tracks",)


def test_a_file_that_disagrees_is_not_written(tmp_path, demo_file):
    checkpoint = with_ranges(tmp_path / "a.safetensors", lambda ranges: dict.fromkeys(ranges, 1e4))
    output = tmp_path / "a.onnx"
    output.write_text("earlier")
    result = call(main, checkpoint, "--int8", "--output", output)
    assert result.exit_code == 1
    assert "past the tolerance" in result.stderr.splitlines()[-1]
    assert output.read_text() == "earlier"
    assert call(main, checkpoint, "--int8", "--output", output, "--calibration", demo_file.parent).exit_code == 0
    assert seld.load(output).detect(demo_file)[-1].label == "knock"


def test_bad_arguments_are_named(tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros((24_000, 4)), 24_000)
    for arguments, cause in {
        ("--int8", "--fp16"): "one of",
        (tmp_path / "none.safetensors",): "no such file",
        (starter_model(),): "not a seld-edge checkpoint",
        ("--output", tmp_path / "a.safetensors"): ".onnx",
        ("--calibration", tmp_path): "silence",
        ("--via", "torch-tensorrt", "--int8"): "FP32 and FP16",
    }.items():
        assert_refused(call(main, *arguments), cause)
