"""A loaded model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from numpy.typing import ArrayLike

from seld.arrays.catalogue import Array, find_array
from seld.arrays.fitting import Setup
from seld.arrays.plausibility import judged, refuse_implausible, refuse_implausible_file
from seld.audio.files import AudioFile
from seld.audio.samples import to_float32
from seld.backends.base import BLOCK_FRAMES, Backend, BackendName
from seld.backends.sliding import SlidingWindow
from seld.conventions import FRAMES_PER_SECOND, SAMPLE_RATE
from seld.errors import AudioError, SettingsError
from seld.model.info import ModelInfo
from seld.stream import Stream
from seld.tracking.results import Event, Frame, events_in_order

FilePath = str | os.PathLike[str]


class Detector:
    """Finds sounds and their directions. Any number of streams and threads may share one."""

    def __init__(self, info: ModelInfo, backend: Backend, hop_frames: int, setup: Setup = Setup()) -> None:
        self.info, self.setup = info, setup
        self._backend, self._hop_frames = backend, hop_frames
        self._look_ahead_frames = info.look_ahead_frames + hop_frames - 1

    @property
    def classes(self) -> tuple[str, ...]:
        return self.info.classes

    @property
    def look_ahead(self) -> float:
        """Seconds of audio past a frame's end that its result depends on."""
        return self._look_ahead_frames / FRAMES_PER_SECOND

    @property
    def backend(self) -> str:
        """`cpu` or `tensorrt`."""
        return self._backend.name

    @property
    def description(self) -> str:
        """The model and the engine that runs it, for people."""
        finer = f" (multiplied in {self.executed.upper()})" if self.executed != self.info.precision else ""
        return f"{self.info.network} {self.info.precision.upper()}{finer} with {self._backend.description}"

    @property
    def executed(self) -> str:
        """The precision in which the back end multiplies by the weights; `int8+fp32` if by some in each."""
        return self._backend.executed

    @property
    def survives_fork(self) -> bool:
        """Whether a forked copy of this process may use it."""
        return self._backend.survives_fork

    def with_hop(self, hop: float) -> "Detector":
        """The same open model, run every `hop` seconds."""
        return Detector(self.info, self._backend, _hop_frames(self.info, hop), self.setup)

    def stream(self, sample_rate: float = SAMPLE_RATE, array: Array | None = None) -> Stream:
        """`array` is this stream's own, in place of the detector's."""
        runner = self._backend.start()
        if self.info.window_frames:
            runner = SlidingWindow(runner, self.info, self._hop_frames)
        return Stream(runner, self.info, self._look_ahead_frames, sample_rate, array or self.setup.fit())

    def frames(self, path: FilePath) -> Iterator[Frame]:
        """Every frame of a file of any length, in constant memory. `-` is standard input."""
        with AudioFile(Path(path)) as file:
            array = self.setup.fit_file(file)
            refuse_implausible_file(file, array)
            stream = self.stream(file.sample_rate, array)
            block_frames = BLOCK_FRAMES if file.seekable else 1  # a pipe may be live
            blocks = file.blocks(block_frames * file.sample_rate // FRAMES_PER_SECOND)
            for block in blocks if file.seekable else judged(blocks, array, file.sample_rate, path):
                yield from stream.push(block)
            yield from stream.flush()

    def detect(self, audio: FilePath | ArrayLike, sample_rate: float | None = None) -> list[Event]:
        """The events in a file, or in (samples, channels) at `sample_rate`, by start time."""
        if isinstance(audio, str | os.PathLike):
            return list(events_in_order(self.frames(audio)))
        if sample_rate is None:
            raise AudioError("samples need their rate: detect(samples, sample_rate=...)")
        samples = to_float32(audio)
        array = self.setup.fit(samples.shape[1])
        stream = self.stream(sample_rate, array)
        refuse_implausible([samples], array, sample_rate, "the audio")
        return list(events_in_order(stream.push(samples) + stream.flush()))

    def close(self) -> None:
        """Release the GPU's memory now rather than at exit."""
        self._backend.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _hop_frames(info: ModelInfo, hop: float | None) -> int:
    if hop is None:
        return info.step_frames
    frames = round(hop * FRAMES_PER_SECOND, 6)
    if frames != 1 and not info.window_frames:
        raise SettingsError(f"{info.network} answers every 0.1 s; a hop is for windowed networks")
    if frames not in range(1, info.step_frames + 1):
        longest = info.step_frames / FRAMES_PER_SECOND
        raise SettingsError(f"for {info.network}, the hop must be a multiple of 0.1 s up to {longest} s, not {hop}")
    return int(frames)


def load(
    path: FilePath | None = None,
    backend: BackendName = "auto",
    threads: int = 1,
    *,
    hop: float | None = None,
    engine: FilePath | None = None,
    array: FilePath | None = None,
    yaw: float = 0.0,
    upside_down: bool = False,
    thresholds: Mapping[str, float] | None = None,
    classes: Sequence[str] | None = None,
) -> Detector:
    """Open a model file, by default the starter.

    `threads` applies to the CPU back end. A windowed network runs every `hop` seconds, by default once for
    each window. `engine` is a TensorRT plan from seld-export, to use in place of the cached ones. `array` is a
    preset or a TOML file. `thresholds` go by class, with `*` for the rest; `classes` are the only ones to report.
    """
    # Imported here so that scoring and training start without an inference engine.
    from seld.backends.choice import open_backend
    from seld.model.file import ModelFile, starter_model

    if not 1 <= threads <= 256:
        raise SettingsError(f"threads must be from 1 to 256, not {threads}")
    model = ModelFile.read(starter_model() if path is None else Path(path), threads)
    hop_frames = _hop_frames(model.info, hop)
    setup = Setup(None if array is None else find_array(os.fspath(array)), yaw, upside_down)
    info = replace(model.info, decoding=model.info.decoding.adjusted(model.info.classes, thresholds or {}, classes))
    return Detector(info, open_backend(model, backend, Path(engine) if engine else None), hop_frames, setup)
