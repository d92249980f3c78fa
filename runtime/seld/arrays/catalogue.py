"""Arrays by name or from a TOML file. Positions are in millimetres: x front, y left, z up."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from seld.conventions import CHANNELS, Floats, to_vectors
from seld.errors import SettingsError
from seld.settings import read_toml

Millimetres = Annotated[float, Meta(ge=-500, le=500)]
Position = tuple[Millimetres, Millimetres, Millimetres]
Kind = Literal["omni", "cardioid", "sphere", "ambix", "n3d", "fuma"]
_FLAT_BELOW = 0.1  # the array's height, as a share of its width


class Array(Struct, frozen=True, forbid_unknown_fields=True):
    """Capsules are `omni`, outward `cardioid`, or omnis on a rigid `sphere`. The other kinds are Ambisonics."""

    kind: Kind = "omni"
    positions: Annotated[tuple[Position, ...], Meta(max_length=64)] = ()
    channels: tuple[Annotated[int, Meta(ge=0, lt=64)], ...] = ()  # of each capsule; by default 0, 1, ...
    inputs: Annotated[int, Meta(ge=1, le=64)] | None = None  # how many channels the device sends
    yaw: Annotated[float, Meta(ge=-360, le=360)] = 0.0  # the azimuth that the array's front faces
    upside_down: bool = False  # rolled over, with its front still in front

    def __post_init__(self) -> None:
        if self.kind in ("ambix", "n3d", "fuma"):
            if self.positions:
                raise ValueError(f"{self.kind} takes no positions")
        elif len(self.positions) < 3 or np.linalg.matrix_rank(self._centred()[:, :2], tol=1.0) < 2:
            raise ValueError("positions must be in millimetres, and span both the x and y axes")
        elif not (self.flat or np.linalg.matrix_rank(self._centred(), tol=1.0) == 3):
            raise ValueError("capsules in one plane must lie level")
        elif self.kind != "omni" and not np.linalg.norm(self.positions, axis=1).all():
            raise ValueError(f"with kind '{self.kind}', no capsule can be at the centre")
        if len(set(self.used)) != (len(self.positions) or CHANNELS) or len(set(self.used)) < len(self.used):
            raise ValueError("there must be one channel for each capsule, none twice")
        if max(self.used) >= self.width:
            raise ValueError(f"channel {max(self.used)} is past the {self.width} inputs; channels count from 0")

    def _centred(self) -> Floats:
        centred: Floats = np.subtract(self.positions, np.mean(self.positions, axis=0))
        return centred

    @property
    def used(self) -> tuple[int, ...]:
        return self.channels or tuple(range(len(self.positions) or CHANNELS))

    @property
    def width(self) -> int:
        return self.inputs or max(self.used) + 1

    @property
    def selects(self) -> bool:
        """Whether the channels in use differ from those that arrive."""
        return self.used != tuple(range(self.width))

    @property
    def flat(self) -> bool:
        """A level, flat array cannot tell above from below."""
        extent = np.ptp(self.positions, axis=0) if self.positions else np.ones(3)
        return bool(extent[2] < _FLAT_BELOW * extent.max())


def _tetrahedron(kind: Kind, radius: float) -> Array:
    """Front-left-up, front-right-down, back-left-down, back-right-up."""
    corners = radius * to_vectors([45, -45, 135, -135], [35, -35, -35, 35])
    return Array(kind, tuple((x, y, z) for x, y, z in corners.tolist()))


def _board(*points: tuple[float, float], first: int = 0, inputs: int | None = None) -> Array:
    return Array("omni", tuple((x, y, 0) for x, y in points), tuple(range(first, first + len(points))), inputs)


AMBIX = Array("ambix")
PRESETS = {
    "ambix": AMBIX,
    "n3d": Array("n3d"),
    "fuma": Array("fuma"),
    "zoom-h3-vr": AMBIX,
    "sennheiser-ambeo": _tetrahedron("cardioid", 10),
    "rode-nt-sf1": _tetrahedron("cardioid", 25),
    "dcase-mic": _tetrahedron("sphere", 42),
    "respeaker-usb": _board((-32, 0), (0, -32), (32, 0), (0, 32), first=1, inputs=6),
    "respeaker-xvf3800": _board((33, -33), (33, 33), (-33, 33), (-33, -33), first=2, inputs=6),
    "respeaker-hat": _board((-40.5, 0), (0, 40.5), (40.5, 0), (0, -40.5)),
    "minidsp-uma-8": _board((0, 0), (0, 43), (37, 21), (37, -21), (0, -43), (-37, -21), (-37, 21), inputs=8),
}


def find_array(name: str) -> Array:
    if preset := PRESETS.get(name.lower()):
        return preset
    if not Path(name).is_file():
        raise SettingsError(f"{name}: neither a TOML file nor one of the arrays {', '.join(PRESETS)}")
    return read_toml(Path(name), Array)
