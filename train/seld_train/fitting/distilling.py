"""Learning from a larger network's answers to the same scenes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seld.errors import SettingsError
from seld_train.fitting.assignment import assign
from seld_train.fitting.inheriting import load_start
from seld_train.fitting.losses import Terms, chords
from seld_train.networks.base import Network, Tracks
from seld_train.networks.memory import Memory
from seld_train.networks.pldiset_edge import PldisetEdge

_TEMPERATURE = 2.0  # shows the pupil which wrong classes are close


class Distillation(nn.Module):
    def __init__(self, name: str, pupil: Network, classes: Sequence[str]) -> None:
        super().__init__()
        checkpoint = load_start(name)
        self.network = teacher = checkpoint.network.requires_grad_(False)
        if not (isinstance(teacher, PldisetEdge) and isinstance(pupil, PldisetEdge)):
            raise SettingsError(f"{name}: training.distil_from is for the networks teacher and pldiset-edge")
        if (checkpoint.info.classes, teacher.tracks) != (tuple(classes), pupil.tracks) or not torch.equal(
            teacher.features.get_buffer("mel"), pupil.features.get_buffer("mel")
        ):
            raise SettingsError(f"{name}: must have the recipe's classes, tracks and highest_hz")
        self.mimic = nn.Linear(pupil.embedding_size, teacher.embedding_size)

    def loss_terms(self, features: Tensor, answer: Tracks, assignment_frames: int) -> Terms:
        """`answer` starts at the features' first frame. The two networks' tracks are paired as sources are."""
        with torch.no_grad():
            taught = self.network.eval().infer(features, Memory()).from_frame(self.network.look_ahead)
        frames = min(answer.scores.shape[1], taught.scores.shape[1])
        mimicked = self.mimic(answer.raw["embedding"][:, :frames]).float()
        with torch.autocast(features.device.type, enabled=False):
            embedding = taught.raw["embedding"][:, :frames].float()
            likeness = nn.functional.cosine_similarity(mimicked, embedding - embedding.mean((0, 1)), -1)
            logits, wanted = (each.raw["logits"][:, :frames] / _TEMPERATURE for each in (answer, taught))
            classes = nn.functional.softplus(logits).sum(3, keepdim=True) - logits @ wanted.sigmoid().mT
            placed = chords(answer.direction[:, :frames], taught.direction[:, :frames])
            cost = classes * _TEMPERATURE**2 + placed * taught.scores[:, :frames, None].amax(-1)
            paired = cost.gather(3, assign(cost.detach(), assignment_frames)[..., None])
        return {"taught": paired.sum(2).mean(), "mimicry": 1 - likeness.mean()}
