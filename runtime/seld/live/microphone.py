"""Blocks from a sound card, through a bounded queue."""

import queue
import time
from importlib import import_module
from typing import Any

from seld.arrays.fitting import Setup
from seld.conventions import FRAMES_PER_SECOND, Floats
from seld.errors import SettingsError
from seld.live.sources import STALL_SECONDS, Block, Interruption

_QUEUED_BLOCKS = 100
_LONGEST_FILLED_SECONDS = 10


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


def _find(name: str, width: int) -> str:
    devices = input_devices()
    found = [name] if name in devices else [each for each in devices if name.casefold() in each.casefold()]
    if not found:
        raise Interruption(f"no microphone named '{name}' (there are: {', '.join(devices) or 'none'})")
    if len(found) > 1:
        raise SettingsError(f"'{name}' fits several microphones: {', '.join(found)}")
    if devices[found[0]] < width:
        raise SettingsError(f"'{found[0]}' has {devices[found[0]]} channels, where the array needs {width}")
    return found[0]


class Microphone:
    def __init__(self, name: str, sample_rate: int | None, setup: Setup) -> None:
        self.name, self.array = name, setup.fit()
        audio, device = _portaudio(), _find(name, self.array.width)
        self._blocks: queue.Queue[Block] = queue.Queue(_QUEUED_BLOCKS)
        self._lost, self._received = 0, time.monotonic()
        try:
            self.sample_rate: int = sample_rate or round(audio.query_devices(device, "input")["default_samplerate"])
            size = self.sample_rate // FRAMES_PER_SECOND
            self._stream = audio.InputStream(
                self.sample_rate, size, device, self.array.width, "float32", callback=self._receive
            )
            self._stream.start()
        except audio.PortAudioError as error:
            raise Interruption(f"cannot open '{device}' ({error})") from None

    def _receive(self, samples: Floats, count: int, times: object, status: Any) -> None:
        before, self._received = self._received, time.monotonic()
        if status.input_overflow:  # the driver does not say how much it dropped
            self._lost += max(1, round((self._received - before) * self.sample_rate) - count)
        if self._blocks.full():
            self._lost += count
        else:
            self._blocks.put_nowait(Block(samples.copy(), time.time() - count / self.sample_rate, self._lost))
            self._lost = 0

    def read(self) -> Block:
        try:
            block = self._blocks.get(timeout=STALL_SECONDS)  # a stream can stay "active" with no callbacks at all
        except queue.Empty:
            raise Interruption("the microphone sends no audio") from None
        if block.lost > _LONGEST_FILLED_SECONDS * self.sample_rate:
            raise Interruption("the microphone's audio has a long gap")
        return block

    def close(self) -> None:
        self._stream.close()
