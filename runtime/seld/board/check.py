"""Trying everything that a sensor needs on this machine."""

from collections.abc import Callable
from pathlib import Path
from typing import get_args

from seld.backends.cpu import CpuBackend
from seld.backends.tensorrt.backend import TensorRtBackend
from seld.backends.tensorrt.gpu import open_gpu
from seld.backends.tensorrt.library import import_tensorrt
from seld.board import system
from seld.board.report import BoardReport, Finding, Measurement
from seld.conventions import CHANNELS
from seld.detector import Detector
from seld.errors import SeldError
from seld.live.microphone import input_devices
from seld.model.file import ModelFile, starter_model
from seld.model.info import Precision
from seld.timing import Latency, live_update, time_calls

TIMED_SECONDS = 2.0


def _failure(subject: str, error: SeldError) -> Finding:
    """Our messages are a cause and then, after a semicolon, its remedy."""
    cause, _, remedy = str(error).rpartition("; ")
    return Finding(subject, cause or remedy, remedy if cause else "try another precision, or --backend cpu")


def _probe(subject: str, describe: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, describe())
    except SeldError as error:
        return _failure(subject, error)


def _cuda() -> str:
    gpu = open_gpu()
    major, minor = divmod(gpu.cuda.get_driver_version(), 1000)
    return f"{major}.{minor // 10} on {gpu.name}"


def _microphones() -> str:
    devices = input_devices()
    listed = ", ".join(f"{name} ({channels} channels)" for name, channels in devices.items())
    if max(devices.values(), default=0) < CHANNELS:
        raise SeldError(f"{listed or 'none'}; plug in an array of 4 or more channels, as a user in the group audio")
    return listed


def _measure(model: ModelFile, on_gpu: bool) -> Measurement:
    backend = TensorRtBackend(model) if on_gpu else CpuBackend(model)
    with Detector(model.info, backend, hop_frames=1) as detector:
        agreement = backend.verify() if isinstance(backend, TensorRtBackend) else None
        update = live_update(detector)
        with system.metering() as watts:
            latency = Latency.of(time_calls(update, TIMED_SECONDS))
    scores, degrees = (agreement.scores, agreement.degrees) if agreement else (None, None)
    return Measurement(model.info.precision, backend.name, latency, scores, degrees, watts[0])


def check_board(model: Path | None, show: Callable[[Finding | Measurement], None]) -> BoardReport:
    """Check the system, then time `model`, or the starter in each precision, on each back end that works."""
    models = [ModelFile.read(path) for path in ([model] if model else map(starter_model, get_args(Precision)))]
    gpu = [_probe("TensorRT", lambda: str(import_tensorrt().__version__)), _probe("CUDA", _cuda)]
    findings = [system.jetpack(), *gpu, system.power_mode(), _probe("microphones", _microphones)]
    for finding in findings:
        show(finding)
    measurements = []
    for file in models:
        for on_gpu in (False,) if any(finding.remedy for finding in gpu) else (False, True):
            try:
                measurements.append(_measure(file, on_gpu))
                show(measurements[-1])
            except SeldError as error:
                findings.append(_failure(f"{file.info.precision} engine", error))
                show(findings[-1])
    return BoardReport(machine=system.machine_name(), findings=findings, measurements=measurements)
