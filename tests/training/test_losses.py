import math

import pytest
import torch

from seld_train.fitting.assignment import one_source_per_track
from seld_train.fitting.losses import loss_terms
from seld_train.fitting.masking import mask_stripes
from seld_train.networks.base import Tracks


def answer(tracks):
    torch.manual_seed(0)
    logits, direction = torch.randn(2, 9, tracks, 4), torch.randn(2, 9, tracks, 3)
    raw = {"logits": logits, "angles": direction[..., :2], "activity": direction[..., 2:]}
    return Tracks(logits[..., :3], direction, direction[..., :1].exp(), raw | {"vectors": torch.randn(2, 9, 3, 3, 3)})


@pytest.mark.parametrize("objective", ["filtered", "regression", "activity", "adpit"])
@pytest.mark.parametrize("tracks", [3, 7])
def test_the_order_of_sources_does_not_matter(objective, tracks):
    found, classes = answer(tracks), torch.randint(-1, 3, (2, 9, 3))
    directions = torch.nn.functional.normalize(torch.randn(2, 9, 3, 3), dim=-1) * (classes >= 0)[..., None]
    first, second = (
        loss_terms(objective, found, classes[:, :, o], directions[:, :, o], 1) for o in ([0, 1, 2], [2, 0, 1])
    )
    torch.testing.assert_close(first, second)


def test_fewer_tracks_than_sources_keeps_the_active_ones():
    classes, _ = one_source_per_track(torch.tensor([[[-1, 4, -1, 2]]]), torch.zeros(1, 1, 4, 3), 2)
    assert classes.tolist() == [[[4, 2]]]


@pytest.mark.parametrize(("sources", "loss"), [((0, 1, 1), 0), ((1, 0, 1), 0), ((0, 0, 0), 2 / 9)])
def test_adpit_wants_every_source_copied(sources, loss):
    directions = torch.eye(3)[:2].view(1, 1, 2, 3)
    found = answer(3)._replace(raw={"vectors": directions[:, :, list(sources), None]})
    terms = loss_terms("adpit", found, torch.zeros(1, 1, 2, dtype=torch.long), directions, 1)
    assert terms["direction"].item() == pytest.approx(loss)


def test_eins_azimuth_wraps():
    found = answer(1)
    found.raw["angles"] = torch.tensor([-math.pi + 0.1, 0]).expand(2, 9, 1, 2)
    behind = torch.tensor([math.cos(math.pi - 0.1), math.sin(math.pi - 0.1), 0]).expand(2, 9, 1, 3)
    terms = loss_terms("activity", found, torch.zeros(2, 9, 1, dtype=torch.long), behind, 1)
    assert terms["direction"].item() == pytest.approx(0.1, abs=1e-5)


def test_masks_hide_whole_stripes_of_some_examples():
    torch.manual_seed(0)
    features = torch.randn(32, 7, 200, 64)
    hidden = (mask_stripes(features, 2) != features).all(1)
    assert torch.equal(hidden, hidden.all(1, keepdim=True) | hidden.all(2, keepdim=True))
    assert 5 < hidden.flatten(1).any(1).sum() < 27
