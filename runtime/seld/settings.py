"""Reading a user's TOML file into a validated type."""

from pathlib import Path
from typing import TypeVar

import msgspec

from seld.errors import SettingsError

Settings = TypeVar("Settings")
_LARGEST_BYTES = 1 << 20


def read_toml(path: Path, kind: type[Settings]) -> Settings:
    if path.stat().st_size > _LARGEST_BYTES:
        raise SettingsError(f"{path}: larger than the 1 MiB limit for a TOML file")
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig", "replace"), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from None
