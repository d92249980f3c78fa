"""The bundled model on rooms and clips that it has never heard."""

import json

import pytest
import soundfile

import seld
from seld.cli import evaluate, run
from seld.model.file import starter_model
from seld.scoring.labels import Labels
from seld.scoring.metrics import score
from support import all_frames, call


def test_classes_and_size(starter, shared):
    assert list(starter.classes) == (shared / "scenes/classes.txt").read_text().split()
    assert starter.info.precision == "int8"
    assert starter_model().stat().st_size <= 1_000_000


def test_accuracy_on_measured_rooms(shared, tmp_path):
    scores = {}
    for precision in ("fp32", "int8"):
        options = ("--model", starter_model(precision), "--format", "dcase", "--output", tmp_path / precision)
        call(run.main, shared / "scenes/foa", *options)
        scores[precision] = json.loads(
            call(evaluate.main, shared / "scenes/metadata", tmp_path / precision, "--json").stdout
        )
        assert scores[precision]["F"] >= 0.45
        assert scores[precision]["LE"] <= 16
    assert scores["int8"]["F"] == pytest.approx(scores["fp32"]["F"], abs=0.01)
    assert scores["int8"]["LE"] == pytest.approx(scores["fp32"]["LE"], abs=0.5)


def test_live_int8_agrees_with_files(starter, shared):
    pairs = []
    for path in sorted((shared / "scenes/foa").iterdir()):
        audio, _ = soundfile.read(path)
        live = all_frames(starter, audio, cuts=range(0, len(audio), 2_400))
        pairs.append((Labels.from_frames(starter.frames(path)), Labels.from_frames(live)))
    assert score(pairs, 12).F >= 0.99


@pytest.mark.parametrize(("name", "frames"), [("crowd.caf", 34), ("extensible.wav", 34), ("tau2019_cough_48k.wav", 10)])
def test_real_containers_are_read_to_their_end(shared, name, frames):
    assert len(list(seld.load().frames(shared / "recordings" / name))) == frames
