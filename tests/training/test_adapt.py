import shutil
from functools import partial

import av
import numpy as np
import pytest
import soundfile
import torch

import seld
from seld.demo.sounds import clock, tone
from seld_export.cli.adapt import main
from seld_train.adapting import find_classes
from seld_train.checkpoint import Checkpoint
from seld_train.fitting.inheriting import Teacher
from seld_train.networks.memory import Memory
from seld_train.recipe import TrainingSettings
from seld_train.scenes.staging import read_pieces
from seld_train.scenes.stand_ins import stand_ins
from support import arriving, assert_refused, call


def warble(rng):
    time = clock(1.5)
    pitch = rng.uniform(230, 260) * (1 + 0.3 * np.sign(np.sin(2 * np.pi * rng.uniform(11, 13) * time)))
    return 0.1 * tone(rng, pitch, 0.8)


def save_as_phones_do(path, sound):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=24_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate = 24_000
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.fixture
def own(tmp_path):
    folder, rng = tmp_path / "own/My warble", np.random.default_rng(0)
    folder.mkdir(parents=True)
    for index, suffix in enumerate([".wav", ".FLAC", ".ogg", ".mp3"] * 2):
        soundfile.write(folder / f"{index}{suffix}", np.c_[0.1, 1] * warble(rng)[:, None], 24_000)
    for index in (8, 9):
        save_as_phones_do(folder / f"{index}.m4a", warble(rng))
    return folder.parent


def test_a_class_is_added_and_the_others_are_kept(own, tmp_path, demo_file, starter, monkeypatch):
    fixed_work = partial(TrainingSettings, steps=80)  # the same on any machine
    monkeypatch.setattr("seld_train.adapting.TrainingSettings", fixed_work)
    monkeypatch.setattr("seld_train.adapting._VALIDATION_CLIPS", 24)
    rng = np.random.default_rng(1)
    soundfile.write(tmp_path / "site.wav", rng.normal(0, 0.01, 200_000), 8_000)
    result = call(main, own, "--background", tmp_path / "site.wav", "--output", tmp_path / "site.int8.onnx")
    assert result.exit_code == 0
    assert [line.split("  ")[0] for line in result.stdout.splitlines()[:2]] == ["class", "My warble"]
    adapted = seld.load(tmp_path / "site.int8.onnx", "cpu")
    assert (adapted.classes, adapted.info.precision) == ((*starter.classes, "My warble"), "int8")
    assert adapted.info.decoding.thresholds[:12] == starter.info.decoding.thresholds
    assert Checkpoint.load(tmp_path / "site.safetensors").info.classes == adapted.classes
    audio = arriving(np.concatenate([np.pad(warble(rng), 24_000) for _ in range(3)]), 50)
    events = adapted.detect(audio + rng.normal(0, 1e-3, audio.shape), 24_000)
    assert ("My warble", 50) in [(each.label, round(each.azimuth, -1)) for each in events]
    assert {each.label for each in starter.detect(demo_file)} <= {each.label for each in adapted.detect(demo_file)}


def test_classes_are_handed_over_by_name(demo_audio):
    checkpoint = Checkpoint.load()
    pupil = checkpoint.info.network.build(3).eval()
    Teacher("starter", ["alarm", "owl", "siren"]).hand_over(pupil)
    with torch.no_grad():
        before, after = (each(torch.from_numpy(demo_audio)[None], Memory()) for each in (checkpoint.network, pupil))
    torch.testing.assert_close(after.scores[..., [0, 2]], before.scores[..., [11, 9]])
    torch.testing.assert_close(after.direction, before.direction, atol=1e-4, rtol=0)


def test_a_folder_names_a_known_class_as_people_type_it(own):
    (own / "My warble").rename(own / "Baby Cry")
    assert list(find_classes(own, ["dog", "baby_cry"], {})) == ["baby_cry"]


def test_the_hum_around_a_sound_is_silenced_and_a_long_file_is_cut(tmp_path):
    rng = np.random.default_rng(0)
    sound = rng.normal(0, 0.01, 35 * 24_000)
    for start in (3, 24):
        sound[start * 24_000 :][:36_000] += warble(rng)
    soundfile.write(tmp_path / "a.wav", sound, 24_000)
    first, _ = read_pieces(tmp_path / "a.wav", steady=False)
    assert np.flatnonzero(first)[[0, -1]] / 24_000 == pytest.approx([3, 4.5], abs=0.11)
    assert len(read_pieces(tmp_path / "a.wav", steady=True)) == 4


def test_stand_ins_are_finite_sounds(own):
    rng = np.random.default_rng(0)
    for formula in stand_ins([own / "My warble/0.wav"]) * 3:
        assert 0 < np.abs(formula(rng, rng.uniform(0.8, 5))).max() < np.inf


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "0.wav").unlink(), "has 9 clips"),
        (lambda folder: (folder / "8.m4a").write_text("text"), "8.m4a: not an audio file"),
        (lambda folder: soundfile.write(folder / "0.wav", np.zeros(9_000), 8_000), "0.wav: holds only silence"),
        (lambda folder: shutil.copy(folder / "0.wav", folder.parent), "no class's folder"),
        (shutil.rmtree, "no audio files"),
    ],
)
def test_bad_folders_are_named_and_lose_nothing(own, tmp_path, spoil, cause):
    spoil(own / "My warble")
    (tmp_path / "a.onnx").write_text("earlier")
    assert_refused(call(main, own, "--output", tmp_path / "a.onnx"), cause)
    assert {path.name for path in tmp_path.iterdir()} == {"own", "a.onnx"}
    assert (tmp_path / "a.onnx").read_text() == "earlier"


def test_the_starting_checkpoint_is_never_replaced(own, tmp_path):
    assert_refused(
        call(main, own, "--from", tmp_path / "a.safetensors", "--output", tmp_path / "a.int8.onnx"), "replaced"
    )
