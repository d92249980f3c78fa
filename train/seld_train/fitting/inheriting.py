"""Starting from a checkpoint, perhaps with other classes, and keeping what it knows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from seld.errors import SettingsError
from seld_train.checkpoint import Checkpoint, check_shapes
from seld_train.fitting.losses import chords, presence_loss
from seld_train.networks.base import Network, Tracks
from seld_train.networks.memory import Memory

STARTER = "starter"
_HASTE = 8.0
_UNLEARNING = 0.3
_LOGIT_WEIGHT = 0.03  # holds the classes that a stand-in does not stir, where cross-entropy is flat


def load_start(name: str) -> Checkpoint:
    return Checkpoint.load(None if name == STARTER else Path(name))


class Teacher(nn.Module):
    """The checkpoint that a run starts from. Classes are matched by name."""

    def __init__(self, name: str, classes: Sequence[str]) -> None:
        super().__init__()
        checkpoint = load_start(name)
        self._name, self.info = name, checkpoint.info
        self.network = checkpoint.network.requires_grad_(False)
        self._changed = tuple(classes) != self.info.classes
        self.kept = {
            index: self.info.classes.index(each) for index, each in enumerate(classes) if each in self.info.classes
        }
        self.new = [index for index in range(len(classes)) if index not in self.kept]

    def hand_over(self, pupil: Network) -> None:
        """Copy the weights. A new class keeps the pupil's fresh ones."""
        weights, fresh = self.network.state_dict(), pupil.state_dict()
        if self._changed and not self.network.class_layers:
            raise SettingsError(f"{self._name}: {self.info.network.name} cannot change its classes")
        for name in weights.keys() & fresh.keys():
            if (
                name.rpartition(".")[0] in self.network.class_layers
                and weights[name].shape[1:] == fresh[name].shape[1:]
            ):
                rows = fresh[name][: len(self.kept) + len(self.new)].clone()
                rows[list(self.kept)] = weights[name][list(self.kept.values())]
                weights[name] = torch.cat([rows, weights[name][len(self.info.classes) :]])
        check_shapes(pupil, weights, Path(self._name))
        pupil.load_state_dict(weights)

    def widened(self, ranges: Mapping[str, float]) -> dict[str, float]:
        """The pupil's INT8 ranges, with room for the classes that its own data lacks."""
        return {name: max(peak, self.info.input_ranges.get(name, 0)) for name, peak in ranges.items()}

    def restore_levels(self, thresholds: list[float], waking: list[float], heard: Collection[int]) -> None:
        """A rehearsed class keeps the waking score that it had and, unless it was `heard`, its threshold."""
        before = self.info.decoding
        for index, earlier in self.kept.items():
            waking[index] = (before.waking or before.thresholds)[earlier]
            if index not in heard:
                thresholds[index] = before.thresholds[earlier]

    @contextmanager
    def hastening(self, pupil: Network) -> Iterator[None]:
        """Around an update: the new classes' own weights, which start from nothing, move several times as far."""
        weights = [pupil.get_parameter(f"{name}.weight").data for name in pupil.class_layers]
        before = [weight[self.new] for weight in weights]
        yield
        for weight, rows in zip(weights, before, strict=True):
            weight[self.new] = rows.lerp(weight[self.new], _HASTE)

    def spared(self, answer: Tracks, classes: Tensor) -> Tracks:
        """The same answer, but little is unlearned where a new class sounds: it need only outscore the old ones.

        Otherwise teaching a rooster, which the teacher takes for a baby, would teach that babies are none.
        """
        logits = answer.raw["logits"]
        new = torch.tensor(self.new, dtype=torch.long, device=logits.device)
        old = ~torch.isin(torch.arange(logits.shape[3], device=logits.device), new)
        shielded = torch.isin(classes, new).any(2)[..., None, None] & old
        eased = torch.where(shielded, logits.detach().lerp(logits, _UNLEARNING), logits)
        return answer._replace(raw=answer.raw | {"logits": eased})

    def loss(self, features: Tensor, answer: Tracks, presence: float) -> Tensor:
        """How far the pupil's answer is from the teacher's, slot by slot. The new classes must stay silent."""
        with torch.no_grad():
            taught = self.network.eval().infer(features, Memory()).from_frame(self.network.look_ahead)
        logits, new = answer.raw["logits"][..., list(self.kept)], answer.raw["logits"][..., self.new]
        wanted = taught.raw["logits"][..., list(self.kept.values())]
        detection = nn.functional.binary_cross_entropy_with_logits(logits, wanted.sigmoid(), reduction="none")
        detection = detection + _LOGIT_WEIGHT * nn.functional.smooth_l1_loss(logits, wanted, reduction="none")
        chord = chords(answer.direction, taught.direction).diagonal(dim1=2, dim2=3)
        certainty = (answer.variance / taught.variance).log().abs()[..., 0]
        placing = (3 * chord + 0.3 * certainty) * taught.scores.amax(-1).sqrt()
        by_slot = detection.sum(-1) + nn.functional.softplus(new).sum(-1) + placing
        loss: Tensor = by_slot.sum(2).mean() + presence * presence_loss(new, torch.full_like(new[..., 0, :1], -1))
        return loss
