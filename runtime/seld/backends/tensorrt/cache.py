"""Engines on disk, under the model's hash, the TensorRT version and the GPU."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seld.files import replacing

_DIGEST_BYTES = 32


def cache_folder() -> Path:
    if chosen := os.environ.get("SELD_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "seld-edge"


class EngineCache:
    """The engines of one model on one platform. Each file is a checksum and then the plan."""

    def __init__(self, graph: bytes, platform: str) -> None:
        self._stem = cache_folder() / hashlib.sha256(platform.encode() + graph).hexdigest()[:32]

    def _path(self, frames: int) -> Path:
        return self._stem.with_suffix(f".{frames}.engine")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A second process waits here, and then finds what the first one built."""
        self._stem.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # an engine is code
        with self._stem.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def read(self, frames: int) -> bytes | None:
        """None when the file is missing or damaged."""
        stored = self._path(frames).read_bytes() if self._path(frames).is_file() else b""
        digest, plan = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        return plan if hashlib.sha256(plan).digest() == digest else None

    def write(self, frames: int, plan: bytes) -> None:
        with replacing(self._path(frames)) as scratch:
            scratch.write_bytes(hashlib.sha256(plan).digest() + plan)
