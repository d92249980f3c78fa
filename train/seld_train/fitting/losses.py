"""Each network's loss. Targets are (batch, frame, source, ...), and every term is already weighted."""

import math
from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor, nn

from seld_train.data.example import NO_CLASS
from seld_train.fitting.assignment import assign, one_source_per_track
from seld_train.networks.base import Objective, Tracks
from seld_train.networks.papers.seldnet import SOURCES_PER_CLASS

Terms = dict[str, Tensor]
_TAIL = 4.0  # degrees of freedom of the direction's likelihood: a wrong source must not swamp it
_ROUNDING = 1e-4
_LIKELIHOOD = "likelihood"  # calibrates the covariance, and has no say in the pairing


def _pick(values: Tensor, classes: Tensor) -> Tensor:
    """(batch, frame, track, source): each track's value for each source's class."""
    return values.gather(3, classes[:, :, None].expand(-1, -1, values.shape[2], -1))


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    """Binary, summed over classes: softplus of every logit, less the logit of the class that is present."""
    present = _pick(logits, classes.clamp(min=0)) * (classes != NO_CLASS)[:, :, None]
    return nn.functional.softplus(logits).sum(3, keepdim=True) - present


def chords(found: Tensor, wanted: Tensor) -> Tensor:
    """(batch, frame, track, source): the distance between directions of any length, rounded off at zero."""
    first, second = (nn.functional.normalize(each, dim=-1, eps=1e-3) for each in (found, wanted))
    return ((first[:, :, :, None] - second[:, :, None]).square().sum(-1) + _ROUNDING).sqrt()


def _direction_terms(tracks: Tracks, directions: Tensor) -> tuple[Tensor, Tensor]:
    """The chord between unit vectors, and its Student-t surprise under the track's variance."""
    length = torch.linalg.vector_norm(tracks.direction, dim=-1, keepdim=True).clamp(min=1e-3)
    chord = chords(tracks.direction, directions)
    variance = tracks.variance / length.square() + 1e-4
    surprise = variance.log() + (1 + _TAIL / 2) * ((chord.detach().square() - _ROUNDING) / (_TAIL * variance)).log1p()
    return chord, surprise


def _filtered(tracks: Tracks, classes: Tensor, directions: Tensor) -> Terms:
    active = (classes != NO_CLASS)[:, :, None]
    chord, surprise = _direction_terms(tracks, directions)
    detection = _cross_entropy(tracks.raw["logits"], classes)
    return {"detection": detection, "direction": 3 * chord * active, _LIKELIHOOD: 0.1 * surprise * active}


def _regression(tracks: Tracks, classes: Tensor, directions: Tensor) -> Terms:
    """EINv2's and PLDISET's: half mean cross-entropy, half mean squared error, with zero for a silent track."""
    count, kinds = tracks.scores.shape[2:]
    squared = (tracks.direction[:, :, :, None] - directions[:, :, None]).square().mean(-1)
    terms = {"detection": _cross_entropy(tracks.raw["logits"], classes) / kinds, "direction": squared}
    if "variance" in tracks.raw:
        terms[_LIKELIHOOD] = 0.01 * _direction_terms(tracks, directions)[1] * (classes != NO_CLASS)[:, :, None]
    return {name: term * (0.5 / count) for name, term in terms.items()}


def _activity(tracks: Tracks, classes: Tensor, directions: Tensor) -> Terms:
    """EIN's: softmax with a silence class, activity, and angles where a source is active."""
    count, silence = tracks.scores.shape[2:]
    active = (classes != NO_CLASS)[:, :, None]
    x, y, z = directions.unbind(-1)
    angles = torch.stack([y.atan2(x), z.clamp(-1, 1).asin()], -1)
    error = (tracks.raw["angles"][:, :, :, None] - angles[:, :, None] + math.pi) % math.tau - math.pi
    terms = {
        "detection": -_pick(tracks.raw["logits"].log_softmax(-1), classes.where(classes != NO_CLASS, silence)),
        "activity": nn.functional.softplus(tracks.raw["activity"]) - tracks.raw["activity"] * active,
        "direction": error.abs().mean(-1) * active,
    }
    return {name: term / count for name, term in terms.items()}


def _adpit(tracks: Tracks, classes: Tensor, directions: Tensor) -> Terms:
    """SELDnet's: a class's three vectors copy its sources in the best way that leaves none out."""
    vectors = tracks.raw["vectors"].transpose(2, 3)  # (batch, frame, class, vector, axis)
    kinds, device = vectors.shape[2], vectors.device
    classes, directions = one_source_per_track(classes, directions, max(SOURCES_PER_CLASS, classes.shape[2]))
    belongs = classes[:, :, None] == torch.arange(kinds, device=device)[:, None]
    order = (~belongs).argsort(dim=3, stable=True)[..., :SOURCES_PER_CLASS]
    targets = (directions[:, :, None] * belongs[..., None]).gather(3, order[..., None].expand(*order.shape, 3))
    squared = (vectors[..., None, :] - targets[..., None, :, :]).square().mean(-1)
    ways = torch.tensor(list(product(range(SOURCES_PER_CLASS), repeat=SOURCES_PER_CLASS)), device=device)
    used = torch.tensor([len(set(way)) if max(way) < len(set(way)) else -1 for way in ways.tolist()], device=device)
    allowed = used == belongs.sum(3, keepdim=True).clamp(1, SOURCES_PER_CLASS)
    costs = squared[..., torch.arange(SOURCES_PER_CLASS), ways].mean(-1)
    return {"direction": costs.masked_fill(~allowed, math.inf).amin(-1).mean()}


def presence_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy of each class's highest score in a clip: a single frame is enough to start an event."""
    present = (classes.flatten(1)[..., None] == torch.arange(logits.shape[3], device=logits.device)).any(1)
    peaks = logits.flatten(1, 2).amax(1)
    return (nn.functional.softplus(peaks) - peaks * present).sum(1).mean()


_PAIRWISE: dict[Objective, Callable[[Tracks, Tensor, Tensor], Terms]] = {
    "filtered": _filtered,
    "regression": _regression,
    "activity": _activity,
}


def loss_terms(
    objective: Objective, tracks: Tracks, classes: Tensor, directions: Tensor, assignment_frames: int
) -> Terms:
    """Scalars under the best pairing of tracks with sources; their sum is the loss."""
    if objective == "adpit":
        return _adpit(tracks, classes, directions)
    terms = _PAIRWISE[objective](tracks, *one_source_per_track(classes, directions, tracks.scores.shape[2]))
    cost = torch.stack([term.detach() for name, term in terms.items() if name != _LIKELIHOOD]).sum(0)
    chosen = assign(cost, assignment_frames)[..., None]
    return {name: term.gather(3, chosen).sum(2).mean() for name, term in terms.items()}
