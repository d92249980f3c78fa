"""A larger pldiset-edge that sees a whole window, and also hears it through the first layers of Whisper."""

import math
from pathlib import Path
from typing import Annotated

import safetensors
import torch
from msgspec import Meta
from torch import Tensor, nn

from seld.errors import ModelError
from seld_train.networks.base import Network, Tracks, WindowFrames
from seld_train.networks.edge_features import HOPS_PER_FRAME, LEVEL_MAP, LEVEL_PER_DECADE
from seld_train.networks.memory import Memory
from seld_train.networks.papers.blocks import SelfAttention
from seld_train.networks.pldiset_edge import EdgeSettings, PldisetEdge

_BANDS, _HEAD_WIDTH = 80, 64
_DECADES, _LOUDEST = 8, 1.2  # Whisper hears 80 dB, in units of 40 dB
_WHISPER_NAMES = {
    "first_norm": "self_attn_layer_norm",
    "attention.merge": "self_attn.out_proj",
    "second_norm": "final_layer_norm",
    "widen": "fc1",
    "narrow": "fc2",
}


class TeacherSettings(EdgeSettings, frozen=True, tag="teacher"):
    width: Annotated[int, Meta(ge=2, le=2048)] = 256
    layers: Annotated[int, Meta(ge=1, le=12)] = 2
    look_ahead: Annotated[int, Meta(ge=0, le=0)] = 0
    window: WindowFrames = 60
    whisper_width: Annotated[int, Meta(ge=_HEAD_WIDTH, le=1280, multiple_of=_HEAD_WIDTH)] = 512  # whisper-base
    whisper_layers: Annotated[int, Meta(ge=1, le=32)] = 3  # later ones keep little but the words

    def build(self, classes: int) -> Network:
        return WhisperTeacher(self, classes)


class _WhisperLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = SelfAttention(width, 0.0, width // _HEAD_WIDTH)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, series: Tensor) -> Tensor:
        series = series + self.attention(self.first_norm(series))
        result: Tensor = series + self.narrow(nn.functional.gelu(self.widen(self.second_norm(series))))
        return result


class WhisperEncoder(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv1d(_BANDS, width, 3, 1, 1), nn.Conv1d(width, width, 3, 2, 1)
        self.layers = nn.Sequential(*(_WhisperLayer(width) for _ in range(layers)))

    def forward(self, mels: Tensor) -> Tensor:
        """(batch, band, 10 ms) to (batch, 20 ms, width)."""
        series = nn.functional.gelu(self.conv2(nn.functional.gelu(self.conv1(mels)))).mT
        rates = torch.linspace(0, -math.log(10_000), series.shape[2] // 2, device=mels.device).exp()
        angles = torch.arange(series.shape[1], device=mels.device)[:, None] * rates
        result: Tensor = self.layers(series + torch.cat([angles.sin(), angles.cos()], 1).to(series.dtype))
        return result

    def load_published(self, path: Path) -> None:
        """From the model.safetensors of one of OpenAI's models on Hugging Face."""
        try:
            with safetensors.safe_open(path, "pt") as file:  # type: ignore[no-untyped-call, unused-ignore]

                def published(name: str) -> Tensor:
                    if "attention.project" in name:
                        parts = (name.replace("attention.project", f"self_attn.{kind}_proj") for kind in "qkv")
                        return torch.cat([published(part) for part in parts])
                    if name.endswith("k_proj.bias"):  # Whisper's keys have none
                        return torch.zeros_like(self.conv1.weight[:, 0, 0])
                    for ours, theirs in _WHISPER_NAMES.items():
                        name = name.replace(ours, theirs)
                    weight: Tensor = file.get_tensor(f"model.encoder.{name}")
                    return weight.float()

                self.load_state_dict({name: published(name) for name in self.state_dict()})
        except (OSError, RuntimeError, safetensors.SafetensorError):
            raise ModelError(f"{path}: not a Whisper of this width; try: seld-data fetch whisper-base") from None


class WhisperTeacher(PldisetEdge):
    pretrained_layers = ("whisper",)

    def __init__(self, settings: TeacherSettings, classes: int) -> None:
        super().__init__(settings, classes, more_trunk=settings.width)
        self.window = settings.window
        self.whisper = WhisperEncoder(settings.whisper_width, settings.whisper_layers)
        self.listen = nn.Sequential(
            nn.LayerNorm(settings.whisper_width),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.whisper_width, settings.width),
            nn.GELU(),
        )

    def load_pretrained(self, path: Path) -> None:
        self.whisper.load_published(path)

    def forward(self, audio: Tensor, memory: Memory) -> Tracks:
        return super().forward(audio, Memory())  # a window starts afresh

    def infer(self, features: Tensor, memory: Memory) -> Tracks:
        return super().infer(features, Memory())

    def trunk(self, features: Tensor, maps: Tensor) -> Tensor:
        level = features[:, LEVEL_MAP : LEVEL_MAP + 1]
        decades = ((level - level.amax((2, 3), keepdim=True)) / LEVEL_PER_DECADE).clamp(min=-_DECADES)
        mels = nn.functional.interpolate(decades, (2 * level.shape[2], _BANDS), mode="bilinear")[:, 0].mT
        heard = self.listen(self.whisper(mels / 4 + _LOUDEST)).unflatten(1, (-1, HOPS_PER_FRAME)).mean(2)
        return torch.cat([super().trunk(features, maps), heard], -1)
