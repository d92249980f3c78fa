"""seld-run's options, from a TOML file and the command line."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from seld.backends.base import BackendName
from seld.errors import SettingsError
from seld.live.sources import PcmType
from seld.outputs.destinations import Format
from seld.settings import read_toml

_PATHS = ("model", "engine", "mqtt_ca", "clips")
# What a sensor's configuration says of these is not for a run on files, which would overwrite its log.
_FOR_THE_SENSOR = ("device", "raw", "format", "output", "mqtt", "clips", "web")


class Options(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    device: str | None = None
    raw: PcmType | None = None
    rate: Annotated[int, Meta(ge=8_000, le=384_000)] | None = None
    array: str | None = None
    yaw: Annotated[float, Meta(ge=-360, le=360)] = 0.0
    upside_down: bool = False
    model: str | None = None
    engine: str | None = None
    backend: BackendName = "auto"
    threads: int = 1
    jobs: Annotated[int, Meta(ge=1, le=256)] | None = None
    hop: float | None = None
    classes: tuple[str, ...] | None = None
    thresholds: dict[str, float] = {}
    format: Format | None = None
    output: str | tuple[str, ...] = ()
    mqtt: str | None = None
    mqtt_password: str | None = None
    mqtt_ca: str | None = None
    clips: str | None = None
    clips_megabytes: Annotated[float, Meta(gt=0)] = 500.0
    web: bool = False
    web_address: str = "127.0.0.1:8765"
    web_token: str | None = None

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.output,) if isinstance(self.output, str) else self.output


def _from_file(path: Path, one_off: bool) -> dict[str, Any]:
    """Its paths start from its own folder."""
    options = read_toml(path, Options)
    values: dict[str, Any] = msgspec.to_builtins(options)
    values |= {key: str(path.parent / values[key]) for key in _PATHS if key in values}
    values["output"] = [name if name == "-" else str(path.parent / name) for name in options.outputs]
    if options.array and (path.parent / options.array).is_file():
        values["array"] = str(path.parent / options.array)
    if one_off and (options.device or options.raw):
        return {key: value for key, value in values.items() if key not in _FOR_THE_SENSOR}
    return values


def gather_options(config: Path | None, typed: dict[str, Any], one_off: bool) -> Options:
    """`typed` holds what the command line gave, which overrides the file."""
    values = _from_file(config, one_off) if config else {}
    if "classes" in typed:
        typed["classes"] = [name.strip() for name in typed["classes"].split(",")]
    thresholds = values.get("thresholds", {})
    for text in typed.pop("threshold", ()):
        name, _, number = text.rpartition("=")
        try:
            thresholds[name or "*"] = float(number)
        except ValueError:
            raise SettingsError(f"--threshold {text}: expected a number, or CLASS=NUMBER") from None
    try:
        return msgspec.convert({**values, **typed, "thresholds": thresholds}, Options)
    except msgspec.ValidationError as error:
        raise SettingsError(str(error).replace("$.", "--").replace("_", "-")) from None
