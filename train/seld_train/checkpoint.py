"""A trained network as one safetensors file. Loading it runs no code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from msgspec import Struct

from seld.errors import ModelError
from seld.files import replacing
from seld.model.info import METADATA_KEY, ClassNames, Decoding, parse_header
from seld_train.networks.base import Network
from seld_train.networks.catalogue import NetworkSettings

CHECKPOINT_FORMAT = 1
STARTER_CHECKPOINT = Path(__file__).with_name("starter.safetensors")


class CheckpointInfo(Struct, frozen=True, kw_only=True):
    format: int = CHECKPOINT_FORMAT
    network: NetworkSettings
    classes: ClassNames
    decoding: Decoding
    input_ranges: dict[str, float]  # layer -> the magnitude that INT8 must cover
    origin: dict[str, Any] = {}

    def __post_init__(self) -> None:
        self.decoding.check(self.classes)


def check_shapes(network: Network, weights: dict[str, torch.Tensor], path: Path) -> None:
    expected = network.state_dict()
    for name in sorted(expected.keys() | weights.keys()):
        if name not in expected or name not in weights or expected[name].shape != weights[name].shape:
            raise ModelError(f"{path}: '{name}' is missing, or does not fit the network")


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    info: CheckpointInfo

    def save(self, path: Path) -> None:
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        header = msgspec.json.encode(self.info).decode()
        with replacing(path) as scratch:
            scratch.write_bytes(safetensors.torch.save(weights, {METADATA_KEY: header}))

    @classmethod
    def load(cls, path: Path | None = None) -> "Checkpoint":
        """Read a checkpoint, by default the starter's. The network is in evaluation mode."""
        path = path or STARTER_CHECKPOINT
        if not path.is_file():
            raise ModelError(f"{path}: no such file")
        try:
            with safetensors.safe_open(path, "pt") as file:  # type: ignore[no-untyped-call, unused-ignore]
                header = (file.metadata() or {}).get(METADATA_KEY)
            if header is None:
                raise ModelError(f"{path}: not a seld-edge checkpoint (it has no '{METADATA_KEY}' metadata)")
            weights = safetensors.torch.load_file(path)
        except safetensors.SafetensorError:
            raise ModelError(
                f"{path}: not a seld-edge checkpoint, or a truncated one; seld-import converts others"
            ) from None
        info = parse_header(header, CheckpointInfo, CHECKPOINT_FORMAT, path)
        with torch.device("meta"):  # compare shapes before a damaged header can claim any memory
            check_shapes(info.network.build(len(info.classes)), weights, path)
        network = info.network.build(len(info.classes))
        network.load_state_dict(weights)
        return cls(network.eval(), info)
