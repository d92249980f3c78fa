import ast
import json
import os
import pickle
import random

import h5py
import joblib
import numpy as np
import pytest
import soundfile
import torch
from sklearn.preprocessing import StandardScaler

from seld.backends.cpu import CpuBackend
from seld.cli import run
from seld_export.exporting import export_model
from seld_train.checkpoint import Checkpoint
from seld_train.cli.importing import main
from seld_train.importing.scalers import read_scaler
from seld_train.networks.memory import Memory
from seld_train.networks.papers.features import WindowFeatures
from support import assert_refused, call


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture
def baseline(shared, tmp_path):
    """The 2024 weights as the baseline's code saves them."""
    weights = np.load(shared / "seldnet2024/weights.npz")
    torch.save({name: torch.from_numpy(weights[name]) for name in weights}, tmp_path / "model.h5")
    return tmp_path / "model.h5"


def imported(checkpoint, *options):
    output = checkpoint.with_suffix(".safetensors")
    result = call(main, checkpoint, "--output", output, *options)
    assert result.exit_code == 0, result.stderr
    return Checkpoint.load(output)


@pytest.mark.parametrize(
    ("arrays", "audio"),
    [("expected.npz", "recordings/starss23_room.wav"), ("expected_active.npz", "scenes/foa/mix020_ov1.flac")],
)
@torch.no_grad()
def test_the_2024_baseline_gives_its_own_outputs(shared, baseline, tmp_path, arrays, audio):
    expected = np.load(shared / "seldnet2024" / arrays)
    checkpoint = imported(baseline, "--scaler", shared / "seldnet2024" / arrays)
    samples, _ = soundfile.read(shared / audio, frames=120_000, dtype="float32")
    features = checkpoint.network.features(torch.from_numpy(samples)[None], Memory())
    np.testing.assert_allclose(features[:, :4], expected["features"][:, :4], atol=0.01)
    np.testing.assert_allclose(features[:, 4:], expected["features"][:, 4:], atol=1e-4)
    np.testing.assert_allclose(checkpoint.network.multi_accdoa(features), expected["output"], atol=1e-3)

    model = export_model(checkpoint, "fp32").model
    _, direction, _, distance = CpuBackend(model).start().step(samples.reshape(50, 2_400, 4))
    official = expected["output"].reshape(50, 3, 4, 13).swapaxes(2, 3).reshape(50, 39, 4)
    np.testing.assert_allclose(direction, official[..., :3], atol=1e-3)
    np.testing.assert_allclose(distance, official[..., 3:].clip(0), atol=1e-3)

    (tmp_path / "m.onnx").write_bytes(model.graph)
    soundfile.write(tmp_path / "a.wav", samples, 24_000, "FLOAT")
    events = list(
        map(json.loads, call(run.main, tmp_path / "a.wav", "--model", tmp_path / "m.onnx").stdout.splitlines())
    )
    active = official[np.linalg.norm(official[..., :3], axis=-1) > 0.5]
    assert bool(events) == bool(len(active))
    for event in events:
        assert active[:, 3].min() - 0.01 <= event["distance"] <= active[:, 3].max() + 0.01
        assert event["spread"] is None


def test_without_a_scaler_it_refuses_or_fits_one(baseline, demo_file):
    assert_refused(call(main, baseline), "--scaler", "--audio")
    checkpoint = imported(baseline, "--audio", demo_file)
    assert checkpoint.info.classes[1] == "male_speech"
    assert checkpoint.network.scaler.mean[0].mean() < -10
    assert "output.1" in checkpoint.info.input_ranges


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_a_joblib_scaler(tmp_path, protocol):
    fitted = StandardScaler().partial_fit(np.random.default_rng(0).standard_normal((9, 448)))
    joblib.dump(fitted, tmp_path / "foa_wts", protocol=protocol)
    np.testing.assert_allclose(
        np.reshape(read_scaler(tmp_path / "foa_wts"), (2, 448)), [fitted.mean_, fitted.scale_], 1e-6
    )


def test_no_code_in_a_file_runs(baseline, tmp_path):
    trap, target = tmp_path / "trap.pth", tmp_path / "sprung"
    torch.save({"model": Trap(target)}, trap)
    assert_refused(call(main, trap, "--audio", tmp_path), "refused", "mkdir")
    trap.write_bytes(pickle.dumps(Trap(target)))
    assert_refused(call(main, baseline, "--scaler", trap), "refused", "mkdir")
    assert not target.exists()


def test_einv2s_features_equal_torchs_stft(demo_audio):
    layer, audio = WindowFeatures("ein", 600, 256), torch.from_numpy(demo_audio[120_000:144_000])
    spectrum = torch.stft(audio.T.double(), 1024, 600, window=torch.hann_window(1024).double(), return_complex=True)
    spectrum = spectrum[:, layer.spectrum.bins].mT
    intensity = (spectrum[1:] * spectrum[:1].conj()).real
    decibels = 10 * (spectrum.abs().square() @ layer.mel.double()).log10()
    expected = torch.cat([decibels, intensity / (intensity.norm(dim=0) + 2**-23) @ layer.mel.double()])
    torch.testing.assert_close(layer(audio[None], Memory())[0], expected.float(), atol=0.01, rtol=0)


def as_the_paper_says(weights, features):
    """EINv2's forward pass from torch's own layers, with the cross-stitch in sequence."""
    maps = {"sed": features[:, :4], "doa": features}
    for block, pooling in enumerate(((2, 2), (2, 2), (1, 2), (1, 2))):
        for task in maps:
            at = f"{task}_conv_block{block + 1}.0.double_conv"
            for layer in (0, 3):
                norm = (
                    weights[f"{at}.{layer + 1}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
                )
                maps[task] = torch.nn.functional.batch_norm(
                    torch.conv2d(maps[task], weights[f"{at}.{layer}.weight"], padding=1), *norm
                ).relu()
            maps[task] = torch.nn.functional.avg_pool2d(maps[task], pooling)
        for row, task in enumerate(maps if block < 3 else ()):
            mix = weights[f"stitch.{block}"][:, row, :, None, None]
            maps[task] = mix[:, 0] * maps["sed"] + mix[:, 1] * maps["doa"]
    encoder = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(512, 8, 1024, batch_first=True), 2).eval()
    for task in maps:
        tracks = []
        for track in (1, 2):
            encoder.load_state_dict(
                {name: weights[f"{task}_trans_track{track}.{name}"] for name in encoder.state_dict()}
            )
            linear = (weights[f"fc_{task}_track{track}.{part}"] for part in ("weight", "bias"))
            tracks.append(torch.nn.functional.linear(encoder(maps[task].mean(3).transpose(1, 2)), *linear))
        yield torch.stack(tracks, 2)


@torch.no_grad()
def test_an_einv2_checkpoint(shared, tmp_path):
    torch.manual_seed(0)
    weights = {}
    for line in (shared / "einv2_keys.txt").read_text().splitlines():
        name, shape = line.split(" ", 1)
        values = torch.randn(ast.literal_eval(shape))
        weights[name] = (
            values / values[0].numel() ** 0.5 if values.dim() > 1 else 0.1 * values + name.endswith(("weight", "var"))
        )
    torch.save({"model": weights, "random": random.getstate(), "np_random": np.random.get_state()}, tmp_path / "e.pth")
    with h5py.File(tmp_path / "scalar.h5", "w") as file:
        file["mean"], file["std"] = np.full((1, 7, 1, 256), 2.0), np.full((1, 7, 1, 256), 3.0)
    features = torch.randn(1, 7, 17, 256)
    tracks = imported(tmp_path / "e.pth", "--scaler", tmp_path / "scalar.h5").network.infer(3 * features + 2, Memory())
    logits, vectors = as_the_paper_says(weights, features)
    torch.testing.assert_close(tracks.scores, logits.sigmoid(), atol=1e-4, rtol=0)
    torch.testing.assert_close(tracks.direction, vectors.tanh(), atol=1e-4, rtol=0)
