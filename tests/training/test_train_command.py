import json
import subprocess

import msgspec
import pytest
import torch

from seld.errors import ModelError
from seld_train.checkpoint import STARTER_CHECKPOINT, Checkpoint
from seld_train.cli import data, train
from seld_train.recipe import bundled_recipes, read_recipe
from support import BIN, assert_refused, call

SMALL = """
[network]
channels = [4, 8, 8]
width = 16
layers = 1
[training]
steps = 4
batch_size = 2
clip_frames = 20
validation_clips = 4
workers = 0
"""


@pytest.fixture
def recipe(tmp_path, sounds):
    path = tmp_path / "small.toml"
    path.write_text(f'{SMALL}[scenes]\nevents = "{sounds}/events"\ninterference = "{sounds}/other"\n')
    return path


def settings(*overrides):
    return [part for override in overrides for part in ("--set", f"training.{override}")]


def test_a_killed_run_resumes(recipe, tmp_path):
    arguments = [recipe, "--output", tmp_path / "run", *settings("validate_every=3")]
    with subprocess.Popen([BIN / "seld-train", *arguments, *settings("steps=999")], stderr=subprocess.PIPE) as child:
        assert b"step 3/999" in child.stderr.readline()
        child.kill()
    saved = torch.load(tmp_path / "run/resume.ckpt", weights_only=True)["global_step"]
    result = call(train.main, *arguments, *settings(f"steps={saved + 2}", "log=tensorboard"))
    assert [line.split(",")[0] for line in result.stderr.splitlines()] == [f"step {saved + 2}/{saved + 2}"]
    checkpoint = Checkpoint.load(tmp_path / "run/model.safetensors")
    assert checkpoint.info.classes == ("alarm", "knock", "siren")
    assert checkpoint.network.detail.layers[1].num_batches_tracked == saved + 2
    assert list((tmp_path / "run/logs").rglob("events.out.tfevents.*"))
    assert_refused(call(train.main, *arguments, *settings("seed=1")), "another recipe")


def test_a_run_resumes_though_its_stored_recipe_lacks_a_key(recipe, tmp_path):
    call(train.main, recipe, "--output", tmp_path / "run")
    stored = json.loads((tmp_path / "run/recipe.json").read_text())
    del stored["training"]["distil_from"]
    (tmp_path / "run/recipe.json").write_text(json.dumps(stored))
    assert call(train.main, recipe, "--output", tmp_path / "run", *settings("steps=5")).stderr.startswith("step 5/5")


def test_a_budget_in_minutes_ends_the_run_for_good(recipe, tmp_path):
    origins = []
    for _ in range(2):
        call(train.main, recipe, "--output", tmp_path / "run", *settings("steps=999999", "minutes=0.005"))
        origins.append(Checkpoint.load(tmp_path / "run/model.safetensors").info.origin)
    assert origins[0]["steps"] < 999
    assert origins[0] == origins[1]


def test_a_run_starts_from_a_checkpoint_with_frozen_layers(recipe, tmp_path):
    call(train.main, recipe, "--output", tmp_path / "a")
    start = settings(f"start_from={tmp_path}/a/model.safetensors", 'frozen=["detail"]', "seed=1", "presence=0.1")
    assert call(train.main, recipe, "--output", tmp_path / "b", *start, *settings("false_alarms=0.1")).exit_code == 0
    first, second = (Checkpoint.load(tmp_path / name / "model.safetensors").network for name in "ab")
    torch.testing.assert_close(first.detail.state_dict(), second.detail.state_dict(), rtol=0, atol=0)
    assert 0 < (first.generate_tracks.weight - second.generate_tracks.weight).abs().max() < 0.05


def test_two_processes_train_one_model(recipe, tmp_path):
    command = [BIN / "seld-train", recipe, "--output", tmp_path / "two", *settings("devices=2")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert result.stdout.count("model.safetensors") == 1
    call(train.main, recipe, "--output", tmp_path / "one")
    one, two = (Checkpoint.load(tmp_path / name / "model.safetensors").network for name in ("one", "two"))
    # The first process hears the same scenes in both runs, so only the second's gradients can make a difference.
    assert 1e-3 < (one.generate_tracks.weight - two.generate_tracks.weight).abs().max() < 1e-1


def test_training_on_rendered_files(sounds, tmp_path):
    call(data.main, "render", sounds / "events", "--output", tmp_path / "set", "--count", 12, "--seconds", 3)
    (tmp_path / "files.toml").write_text(f'{SMALL}[recordings]\nfolder = "{tmp_path}/set"\n')
    result = call(train.main, tmp_path / "files.toml", "--output", tmp_path / "run", *settings("workers=1"))
    assert result.exit_code == 0
    assert "F" in next((tmp_path / "run/logs").rglob("metrics.csv")).read_text().splitlines()[0].split(",")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("training.stepz=1", "stepz"),
        ("training.steps=0", "training.steps"),
        ("network.name=resnet", "resnet"),
        ("scenes.events=nowhere", "no such folder"),
        ('classes=["alarm", "owl"]', "owl"),
        ("training.start_from=starter", "does not fit"),
        ('training.frozen=["tail"]', "tail"),
        ("training.rehearse=true", "start_from"),
        ("scenes.weights={ owl = 2 }", "owl"),
        ("training.pretrained=whisper.safetensors", "teacher"),
        ("training.distil_from=starter", "classes"),
        ("steps", "TABLE.KEY=VALUE"),
    ],
)
def test_a_bad_recipe_is_named(recipe, tmp_path, override, cause):
    assert_refused(call(train.main, recipe, "--output", tmp_path / "run", "--set", override), cause)
    assert not (tmp_path / "run").exists()


def test_bundled_recipes():
    recipes = {name: read_recipe(name) for name in bundled_recipes()}
    assert {each.network.name for each in recipes.values()} == {
        "pldiset-edge",
        "teacher",
        "ein",
        "einv2",
        "pldiset",
        "seldnet",
    }
    starter, trained = recipes["starter"], Checkpoint.load().info
    assert (trained.network, trained.classes) == (starter.network, starter.classes)
    assert trained.origin["steps"] == starter.training.steps
    apart = msgspec.structs.replace(recipes["edge"].network, shared=False)
    assert recipes["edge-per-track"] == msgspec.structs.replace(recipes["edge"], network=apart)


def test_bad_checkpoints_are_named(tmp_path):
    whole = STARTER_CHECKPOINT.read_bytes()
    torch.save({}, tmp_path / "pickled")
    for content, cause in {
        whole[:-9]: "truncated",
        b"": "truncated",
        (tmp_path / "pickled").read_bytes(): "not a seld-edge checkpoint",
        whole.replace(b'format\\":1', b'format\\":9'): "upgrade",
        whole.replace(b'width\\":128', b'width\\":126'): "does not fit",
    }.items():
        (tmp_path / "bad.safetensors").write_bytes(content)
        with pytest.raises(ModelError, match=cause):
            Checkpoint.load(tmp_path / "bad.safetensors")
