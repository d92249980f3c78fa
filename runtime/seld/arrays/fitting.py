"""Which array a file or device holds: by the user's word, the file's own, and its number of channels."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from seld.arrays.catalogue import AMBIX, PRESETS, Array
from seld.audio.files import AudioFile
from seld.audio.samples import describe_channels
from seld.errors import AudioError

_HIGHER_ORDERS = (9, 16, 25, 36, 49, 64)  # which start with the same four channels
_HEADER_BYTES = 1 << 16
_TRACK_NAME = re.compile(rb"zTRK\d=(\w+)|<NAME>(\w+)</NAME>")  # in Zoom's bext description, and in iXML
_TILTED = re.compile(rb"Mic Position=(?!Upright)", re.IGNORECASE)
_BY_TRACK_NAMES = {"W Y Z X": "ambix", "W X Y Z": "fuma", "FLU FRD BLD BRU": "sennheiser-ambeo"}


def _marked(file: AudioFile) -> Array:
    if "Ambisonic B" in file.header:
        return PRESETS["fuma"]
    if not file.seekable or not file.path.is_file():
        return AMBIX
    with file.path.open("rb") as raw:
        header = raw.read(_HEADER_BYTES)
    names = b" ".join(b"".join(found) for found in _TRACK_NAME.findall(header)[:4]).decode().upper()
    array = PRESETS[_BY_TRACK_NAMES.get(names, "ambix")]
    if array.positions and _TILTED.search(header):
        raise AudioError("it holds A-format from a microphone that was not upright; describe that with --array")
    return array


def _with_channels(array: Array, channels: int) -> Array:
    if channels == array.width:
        return array
    if channels == len(array.used):  # the capsules alone, already picked out of the device's channels
        return replace(array, channels=(), inputs=None)
    if channels in _HIGHER_ORDERS and not array.positions:
        return replace(array, inputs=channels)
    layout = describe_channels(channels)
    if array.positions:
        raise AudioError(f"the audio is {layout}, but this array has {array.width} channels")
    hint = ", or an --array" if channels > 2 else ""
    raise AudioError(f"the audio is {layout}; directions need 4 channels of Ambisonics (W, Y, Z, X){hint}")


@dataclass(frozen=True)
class Setup:
    """What the user says of the microphone. With no `array`, a file's marking decides, and else it is AmbiX."""

    array: Array | None = None
    yaw: float = 0.0
    upside_down: bool = False

    def fit(self, channels: int | None = None, marked: Array = AMBIX) -> Array:
        array = self.array or marked
        array = replace(array, yaw=array.yaw + self.yaw, upside_down=array.upside_down or self.upside_down)
        return array if channels is None else _with_channels(array, channels)

    def fit_file(self, file: AudioFile) -> Array:
        try:
            return self.fit(file.channels, self.array or _marked(file))
        except AudioError as error:
            raise AudioError(f"{file.path}: {error}") from None
