"""seld-run's options from a TOML file."""

from pathlib import Path
from typing import Literal

import click
import msgspec

from seld.backends.base import BackendName
from seld.errors import SettingsError

_LARGEST_BYTES = 1 << 20


class Config(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    device: str | None = None
    rate: int | None = None
    model: str | None = None
    engine: str | None = None
    backend: BackendName | None = None
    threads: int | None = None
    hop: float | None = None
    format: Literal["table", "jsonl", "csv", "dcase"] | None = None
    output: str | None = None


def read_config(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    """Make a file's values the defaults, which the command line overrides. Its paths start from its folder."""
    if path is None:
        return
    if path.stat().st_size > _LARGEST_BYTES:
        raise SettingsError(f"{path}: larger than the 1 MiB limit for a configuration")
    try:
        values = msgspec.to_builtins(msgspec.toml.decode(path.read_text("utf-8-sig", "replace"), type=Config))
    except (msgspec.DecodeError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from None
    context.default_map = {
        key: path.parent / value if key in ("model", "engine", "output") and value != "-" else value
        for key, value in values.items()
    }
