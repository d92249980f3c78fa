import msgspec
import pytest
import safetensors.torch
import torch

import seld
from seld_export.cli import export
from seld_train.checkpoint import Checkpoint
from seld_train.cli import train
from seld_train.fitting.distilling import Distillation
from seld_train.networks.base import Tracks
from seld_train.networks.memory import Memory
from support import assert_refused, call

TINY = """
[scenes]
events = "{sounds}/events"
[network]
channels = [4, 8, 8]
width = 16
{network}
[training]
steps = 3
batch_size = 2
clip_frames = 20
validation_clips = 2
workers = 0
{training}
"""


def published_whisper(width=64):
    """The names and shapes of one encoder layer in OpenAI's files."""
    layers = {f"self_attn.{kind}_proj": (width, width) for kind in ("q", "k", "v", "out")}
    layers |= {"fc1": (4 * width, width), "fc2": (width, 4 * width)}
    layers |= {"self_attn_layer_norm": (width,), "final_layer_norm": (width,)}
    shapes = {"conv1": (width, 80, 3), "conv2": (width, width, 3)} | {f"layers.0.{n}": s for n, s in layers.items()}
    weights = {f"model.encoder.{name}.weight": torch.randn(shape) / 10 for name, shape in shapes.items()}
    return weights | {f"model.encoder.{n}.bias": torch.randn(s[0]) for n, s in shapes.items() if "k_proj" not in n}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, sounds):
    folder = tmp_path_factory.mktemp("distilling")
    torch.manual_seed(0)
    safetensors.torch.save_file(published_whisper(), folder / "whisper.safetensors")
    teacher = 'name = "teacher"\nwindow = 20\nwhisper_width = 64\nwhisper_layers = 1'
    for name, network, training in (
        ("teacher", teacher, f'pretrained = "{folder}/whisper.safetensors"'),
        ("pupil", "", f'distil_from = "{folder}/teacher/model.safetensors"'),
    ):
        (folder / f"{name}.toml").write_text(TINY.format(sounds=sounds, network=network, training=training))
        assert call(train.main, folder / f"{name}.toml", "--output", folder / name).exit_code == 0
    return folder


def test_the_teacher_starts_from_whisper_and_moves_it_little(folder):
    published = safetensors.torch.load_file(folder / "whisper.safetensors")
    (layer,) = Checkpoint.load(folder / "teacher/model.safetensors").network.whisper.layers
    start = torch.cat([published[f"model.encoder.layers.0.self_attn.{kind}_proj.weight"] for kind in "qkv"])
    assert 0 < (layer.attention.project.weight - start).abs().max() < 3e-4
    wider = ("--set", "network.whisper_width=128", "--output", folder / "wider")
    assert_refused(call(train.main, folder / "teacher.toml", *wider), "not a Whisper of this width")


def test_the_teacher_exports_as_a_windowed_model(folder):
    assert call(export.main, folder / "teacher/model.safetensors", "--output", folder / "t.onnx").exit_code == 0
    assert seld.load(folder / "t.onnx", "cpu").info.window_frames == 20


def test_the_pupil_is_a_plain_network_that_the_teacher_changed(folder):
    (folder / "alone.toml").write_text((folder / "pupil.toml").read_text().replace("distil_from", "# "))
    call(train.main, folder / "alone.toml", "--output", folder / "alone")
    taught, alone = (Checkpoint.load(folder / name / "model.safetensors") for name in ("pupil", "alone"))
    assert msgspec.to_builtins(taught.info.network) == msgspec.to_builtins(alone.info.network)
    assert not torch.equal(taught.network.output[3].bias, alone.network.output[3].bias)


def test_the_teachers_own_answer_in_any_order_of_tracks_is_the_best(demo_audio):
    starter = Checkpoint.load()
    distillation = Distillation("starter", starter.network, starter.info.classes)
    with torch.no_grad():
        features = starter.network.features(torch.from_numpy(demo_audio[None, :96_000]), Memory())
        answer = starter.network.infer(features, Memory())

    def loss(first, order):
        own = answer.from_frame(first)
        raw = own.raw | {"logits": own.raw["logits"][:, :, order]}
        tracks = Tracks(*(result[:, :, order] for result in own.results()), raw)
        return distillation.loss_terms(features, tracks, 1)["taught"].item()

    assert loss(2, [2, 0, 1]) == pytest.approx(loss(2, [0, 1, 2]))
    assert loss(2, [0, 1, 2]) < loss(1, [0, 1, 2])  # a frame late
