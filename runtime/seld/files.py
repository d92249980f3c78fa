"""Finding files, and writing them so that a failure leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path


def find_files(folder: Path, suffixes: Set[str]) -> list[Path]:
    """Those under a folder with one of the suffixes in any letter case, in order, without hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` when the block succeeds."""
    if path.exists() and not path.is_file():  # a device or a pipe has no content to protect
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
    try:
        yield scratch
        if target.exists():  # a private file stays private
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        if error.filename == str(scratch):  # a name that the user has never seen
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)
