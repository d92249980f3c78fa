"""Blocks from a sound card, through a bounded queue."""

import queue
import time
from importlib import import_module
from typing import Any

from seld.conventions import CHANNELS, FRAMES_PER_SECOND, Floats
from seld.errors import AudioError, SettingsError

_QUEUED_BLOCKS = 100
STALL_SECONDS = 2.0  # a stream can stay "active" with no callbacks at all


def _portaudio() -> Any:
    try:
        return import_module("sounddevice")
    except ImportError:
        raise SettingsError("microphones need sounddevice; install the 'live' extra") from None
    except OSError:
        raise SettingsError("microphones need PortAudio; run: apt install libportaudio2") from None


def input_devices() -> dict[str, int]:
    """Each input's name and its number of channels, as of now. Call it with no microphone open."""
    audio = _portaudio()
    audio._terminate()  # PortAudio lists devices only as it starts
    audio._initialize()
    return {each["name"]: each["max_input_channels"] for each in audio.query_devices() if each["max_input_channels"]}


def _find(name: str) -> str:
    devices = input_devices()
    found = [name] if name in devices else [each for each in devices if name.casefold() in each.casefold()]
    if not found:
        raise AudioError(f"no microphone named '{name}' (there are: {', '.join(devices) or 'none'})")
    if len(found) > 1:
        raise SettingsError(f"'{name}' fits several microphones: {', '.join(found)}")
    if devices[found[0]] < CHANNELS:
        raise SettingsError(f"'{found[0]}' has {devices[found[0]]} channels; directions need 4 of Ambisonics")
    return found[0]


class Microphone:
    """An open input. AudioError means that it is gone or stalled, and may come back."""

    def __init__(self, name: str, sample_rate: int | None) -> None:
        audio, device = _portaudio(), _find(name)
        self._blocks: queue.Queue[tuple[float, Floats]] = queue.Queue(_QUEUED_BLOCKS)
        self._overrun = False
        try:
            self.sample_rate = sample_rate or round(audio.query_devices(device, "input")["default_samplerate"])
            size = self.sample_rate // FRAMES_PER_SECOND
            self._stream = audio.InputStream(
                self.sample_rate, size, device, CHANNELS, "float32", callback=self._receive
            )
            self._stream.start()
        except audio.PortAudioError as error:
            raise AudioError(f"cannot open '{device}' ({error})") from None

    def _receive(self, samples: Floats, count: int, times: object, status: Any) -> None:
        if status.input_overflow or self._blocks.full():
            self._overrun = True
        if not self._overrun:
            self._blocks.put_nowait((time.time() - count / self.sample_rate, samples.copy()))

    def read(self) -> tuple[float, Floats]:
        """The Unix time of a block's first sample, and the block. No samples are missing between blocks."""
        try:
            return self._blocks.get(block=not self._overrun, timeout=STALL_SECONDS)
        except queue.Empty:
            raise AudioError(
                "audio was lost to an overrun" if self._overrun else "the microphone sends no audio"
            ) from None

    def __enter__(self) -> "Microphone":
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()
