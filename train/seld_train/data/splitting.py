"""Holding data out so that one source never serves both training and validation."""

import hashlib
import math
from collections.abc import Mapping
from typing import Literal, TypeVar

Split = Literal["train", "validation", "test", "all"]
Item = TypeVar("Item")


def select(sources: Mapping[Item, str], held_out: float, split: Split) -> list[Item]:
    """The items of a split, by a hash of their source. At least one source stays for training."""
    if split == "all":
        return list(sources)
    shuffled = sorted(set(sources.values()), key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    held = set(shuffled[: min(math.ceil(held_out * len(shuffled)), len(shuffled) - 1)])
    return [item for item, source in sources.items() if (source in held) == (split != "train")]
