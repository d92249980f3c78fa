"""What synthetic scenes are made of."""

from typing import Annotated

from msgspec import Meta, Struct

from seld.demo.sounds import GENERATORS

Share = Annotated[float, Meta(ge=0, le=1)]
Folders = str | tuple[str, ...]


class SceneSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Folders of mono clips, and how to mix them. Pairs are the ends of a uniform range."""

    events: Folders  # a folder for each class
    interference: Folders = ()  # sounds to ignore; a folder for each kind
    background: Folders = ()  # steady noise
    responses: str | None = None  # measured rooms
    measured: Share = 0.5  # with `responses`, the share of scenes that are set in them
    arrays: tuple[str, ...] = ()  # presets or TOML files of capsules
    through_arrays: Share = 0.15  # with `arrays`, the share of scenes that are heard through one
    weight: Annotated[float, Meta(gt=0)] = 1.0  # against a recipe's recordings
    held_out: Annotated[float, Meta(ge=0, lt=1)] = 0.1  # of each folder's sources, kept for validation
    generated: dict[str, Share] = {}  # class -> share of its events that come from a formula
    overlap: Annotated[int, Meta(ge=1, le=16)] = 3
    quiet: Share = 0.07  # of scenes, which hold interference alone
    moving: Share = 0.25
    same_class: Share = 0.15  # chance that a sound repeats the class of the one before
    one_class: Share = 0.0  # of scenes, in which several sources of one class sound together
    weights: dict[str, Annotated[float, Meta(gt=0)]] = {}  # class -> how often it is drawn, against the others' 1
    interference_per_minute: Annotated[float, Meta(ge=0, le=120)] = 10.0
    snr_db: tuple[float, float] = (3.0, 35.0)
    level_db: tuple[float, float] = (-62.0, -12.0)  # of a typical event, relative to full scale
    speed: Annotated[float, Meta(ge=1, le=2)] = 1.25  # clips play up to this much faster or slower

    def __post_init__(self) -> None:
        if unknown := self.generated.keys() - GENERATORS.keys():
            raise ValueError(f"no formula for {', '.join(sorted(unknown))}; there are {', '.join(GENERATORS)}")
        for low, high in (self.snr_db, self.level_db):
            if not -200 <= low <= high <= 200:
                raise ValueError(f"[{low}, {high}] is not a range of decibels, low to high")
