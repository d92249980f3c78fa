"""Each network, at a small width: it learns two sources of one class, exports, compiles and runs."""

from functools import cache

import numpy as np
import pytest
import torch
from msgspec.structs import replace

import seld
from seld.backends.cpu import CpuBackend
from seld.backends.tensorrt.builder import build_engine
from seld.conventions import to_vectors
from seld.demo.sounds import GENERATORS
from seld.model.info import Decoding
from seld.scoring.labels import Labels
from seld.scoring.metrics import score
from seld_export.exporting import export_model
from seld_train.calibration import measure_ranges
from seld_train.checkpoint import Checkpoint, CheckpointInfo
from seld_train.data.example import Example
from seld_train.fitting.decoding import SUSTAIN, best_thresholds
from seld_train.fitting.losses import loss_terms
from seld_train.fitting.optimizer import Muon
from seld_train.fitting.validation import features_of
from seld_train.networks.memory import Memory
from seld_train.networks.papers.ein import EinSettings
from seld_train.networks.papers.einv2 import Einv2Settings
from seld_train.networks.papers.pldiset import PldisetSettings
from seld_train.networks.papers.seldnet import SeldnetSettings
from seld_train.networks.pldiset_edge import EdgeSettings
from support import all_frames, arriving, needs_builder

FRAMES, CLASSES = 10, ("siren", "car_horn")
SLIM = {"channels": (8, 16, 16, 32), "bands": 32, "window": FRAMES}
NETWORKS = {
    "ein": EinSettings(gru_width=16, **SLIM),
    "einv2": Einv2Settings(tracks=3, dropout=0, **SLIM),
    "pldiset": PldisetSettings(dropout=0, **SLIM),
    "seldnet": SeldnetSettings(channels=16, window=FRAMES, dropout=0),
    "edge-per-track": EdgeSettings(channels=(8, 16, 16), width=32, shared=False, dropout=0),
}


def scene(seed, azimuths):
    """Two sources of one class, the second from the fourth frame on."""
    rng, label = np.random.default_rng(seed), seed % 2
    audio = rng.standard_normal((FRAMES * 2_400, 4)).astype(np.float32) * 1e-3
    classes, directions = np.full((FRAMES, 2), -1), np.zeros((FRAMES, 2, 3), np.float32)
    for source, first in enumerate((0, 3)):
        audio[first * 2_400 :] += arriving(GENERATORS["siren"](rng, 1 - first / 10) * 0.05, azimuths[source])
        classes[first:, source], directions[first:, source] = label, to_vectors(azimuths[source], 0)
    return Example(audio, classes, directions, np.zeros((FRAMES, 2), np.float32))


SCENES = [scene(0, (30, -80)), scene(1, (170, 60)), scene(2, (-120, 100))]


@cache
def overfitted(name):
    torch.manual_seed(0)
    network = NETWORKS[name].build(len(CLASSES))
    features = features_of(network, SCENES)
    network.fit_scaler([features])
    classes, directions = (torch.from_numpy(np.stack(each)) for each in list(zip(*SCENES, strict=True))[1:3])
    optimizer = Muon(list(network.parameters()), 0.02, 0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 120)
    for _ in range(120):
        tracks = network.infer(features, Memory()).from_frame(network.look_ahead)
        sum(loss_terms(network.objective, tracks, classes, directions, 1).values()).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    with torch.no_grad():
        results = network.eval().infer(features, Memory()).from_frame(network.look_ahead).results()
    outputs = list(zip(*(result.numpy() for result in results), strict=True))
    decoding = Decoding(tuple(best_thresholds([each.labels() for each in SCENES], outputs)), SUSTAIN)
    ranges = measure_ranges(network, [features])
    return Checkpoint(
        network, CheckpointInfo(network=NETWORKS[name], classes=CLASSES, decoding=decoding, input_ranges=ranges)
    )


@cache
def model(name, precision):
    return export_model(overfitted(name), precision, [each.audio for each in SCENES]).model


@pytest.mark.parametrize(
    ("settings", "classes", "count"),
    [
        (Einv2Settings(), 14, 26_218_978),
        (SeldnetSettings(), 13, 737_141),
        (SeldnetSettings(distance=True), 13, 742_172),
    ],
)
def test_parameter_counts_equal_the_official_ones(settings, classes, count):
    with torch.device("meta"):
        assert sum(weight.numel() for weight in settings.build(classes).parameters()) == count


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("name", NETWORKS)
def test_it_finds_both_sources_after_export(name, precision):
    file = model(name, precision)  # which has been held to PyTorch
    detector = seld.Detector(file.info, CpuBackend(file), file.info.step_frames)
    pairs = [(each.labels(), Labels.from_frames(all_frames(detector, each.audio))) for each in SCENES]
    assert score(pairs, 2).F > 0.9


@needs_builder
@pytest.mark.parametrize(("precision", "data_type"), [("fp32", "Float"), ("fp16", "Half"), ("int8", "Int8")])
@pytest.mark.parametrize("name", NETWORKS)
def test_nvidias_builder_compiles_it(name, precision, data_type):
    file = model(name, precision)
    assert any(f"Datatype: {data_type}" in layer for layer in build_engine(file.graph, file.info.step_frames).layers)


@cache
def unsmoothed_seldnet():
    """Without a calibrated spread, a frame's directions do not depend on earlier frames."""
    checkpoint = overfitted("seldnet")
    info = replace(checkpoint.info, decoding=replace(checkpoint.info.decoding, spread_scale=None))
    return export_model(Checkpoint(checkpoint.network, info), "fp32", [each.audio for each in SCENES]).model


@pytest.mark.parametrize("hop", [1, 3, 10])
def test_a_window_slides_by_the_chosen_hop(tmp_path, hop):
    (tmp_path / "m.onnx").write_bytes(model("seldnet", "fp32").graph)
    detector = seld.load(tmp_path / "m.onnx", hop=hop / 10)
    audio = np.concatenate([each.audio for each in SCENES])
    whole_stream = all_frames(detector, audio)
    frames = whole_stream[:30]  # with no look-ahead, one more only carries the ended events
    assert detector.look_ahead == (hop - 1) / 10
    assert [frame.index for frame in frames] == list(range(30))
    assert not any(frame.detections for frame in whole_stream[30:])
    assert all_frames(detector, audio, cuts=range(0, len(audio), 1_777)) == whole_stream
    # The last hop is the end of the last scene's own window.
    (tmp_path / "raw.onnx").write_bytes(unsmoothed_seldnet().graph)
    whole = seld.load(tmp_path / "raw.onnx")
    frames = all_frames(whole.with_hop(hop / 10), audio)[:30]
    assert [[found.azimuth for found in frame.detections] for frame in frames[-hop:]] == [
        [found.azimuth for found in frame.detections] for frame in all_frames(whole, SCENES[-1].audio)[-hop:]
    ]
    with pytest.raises(seld.SettingsError, match=r"up to 1\.0 s"):
        seld.load(tmp_path / "m.onnx", hop=1.1)
