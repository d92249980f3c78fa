"""The model files that a report covers. Exporting and building engines is slow, so it is spread over the cores."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import get_args

import torch
from msgspec.structs import replace

from seld.cores import usable_cores
from seld.model.file import ModelFile
from seld.model.info import Decoding, Precision
from seld_bench.report import Group, Size
from seld_bench.sizes import measure_size
from seld_export.cpu_nodes import add_cpu_nodes
from seld_export.graph import describe, to_onnx
from seld_export.precision import at_precision
from seld_export.reference import demo_clips
from seld_train.calibration import clip_features, measure_ranges
from seld_train.checkpoint import Checkpoint, CheckpointInfo
from seld_train.networks.base import Network
from seld_train.networks.catalogue import NetworkSettings
from seld_train.networks.papers.ein import EinSettings
from seld_train.networks.papers.einv2 import Einv2Settings
from seld_train.networks.papers.pldiset import PldisetSettings
from seld_train.networks.papers.seldnet import SeldnetSettings

# With the class counts of their papers.
PAPERS: dict[str, tuple[NetworkSettings, int]] = {
    "seldnet": (SeldnetSettings(), 13),
    "ein": (EinSettings(), 14),
    "einv2": (Einv2Settings(), 14),
    "pldiset": (PldisetSettings(), 13),
}
HEADS = {"shared": True, "per-track": False}
_TRACKS = range(2, 7)
_MOST_PROCESSES = 4  # a large network's export takes over a gigabyte


@dataclass(frozen=True)
class Subject:
    group: Group
    name: str
    path: Path
    untrained: tuple[NetworkSettings, int, Precision] | None = None  # what to export to `path`


def paper_subjects(folder: Path) -> list[Subject]:
    return [
        Subject("network", name, folder / f"{name}.{precision}.onnx", (*paper, precision))
        for name, paper in PAPERS.items()
        for precision in get_args(Precision)
    ]


def head_subjects(folder: Path) -> list[Subject]:
    starter = Checkpoint.load().info
    return [
        Subject(
            "heads",
            name,
            folder / f"{name}.{tracks}.onnx",
            (replace(starter.network, shared=shared, tracks=tracks), len(starter.classes), "int8"),
        )
        for name, shared in HEADS.items()
        for tracks in _TRACKS
    ]


def untrained(settings: NetworkSettings, classes: int) -> tuple[Network, torch.Tensor]:
    """A network, and features of one clip for it. Random weights take the time and space of trained ones."""
    torch.manual_seed(0)
    network = settings.build(classes).eval()
    features = clip_features(network, demo_clips()[:1])[0][:1].contiguous()
    network.fit_scaler([features])
    for weight in network.parameters():  # or the exporter would merge the layers that start out equal
        weight.data += 1e-3 * torch.randn_like(weight)
    return network, features


def _export_untrained(settings: NetworkSettings, classes: int, precision: Precision) -> bytes:
    network, features = untrained(settings, classes)
    ranges = measure_ranges(network, [features]) if precision == "int8" else {}
    names, decoding = tuple(map(str, range(classes))), Decoding((1.0,) * classes)
    origin = CheckpointInfo(network=settings, classes=names, decoding=decoding, input_ranges=ranges)
    graph = to_onnx(at_precision(network, precision, ranges), describe(network, origin, precision))
    if precision == "int8":
        add_cpu_nodes(graph)
    return bytes(graph.SerializeToString())


def _prepare(subject: Subject) -> Size:
    if subject.untrained:
        subject.path.write_bytes(_export_untrained(*subject.untrained))
    model = ModelFile.read(subject.path)
    return measure_size(model.graph, model.info)


def prepare(subjects: Sequence[Subject], show: Callable[[float, str], None]) -> list[Size]:
    def watched(sizes: Iterable[Size]) -> list[Size]:
        measured: list[Size] = []
        for subject, size in zip(subjects, sizes, strict=True):
            measured.append(size)
            show(len(measured), subject.name)
        return measured

    if not any(subject.untrained for subject in subjects):
        return watched(map(_prepare, subjects))
    processes = min(usable_cores(), _MOST_PROCESSES)
    with ProcessPoolExecutor(processes, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        return watched(pool.map(_prepare, subjects))
