import numpy as np
import pytest

from seld.conventions import to_vectors
from seld_train.fitting.decoding import best_thresholds, waking_scores
from support import labels


def test_a_class_gets_a_threshold_between_its_true_and_false_scores():
    scores = np.zeros((60, 2, 2))
    scores[:10, 0, 0], scores[40:60, 0, 0] = 0.9, 0.65
    scores[:10, 1, 1], scores[40:50, 1, 1] = 0.35, 0.25
    outputs = (scores, np.broadcast_to(to_vectors(0, 0), (60, 2, 3)), np.full((60, 2, 1), 0.01))
    truth = labels(*((frame, label, 0, 0) for frame in range(10) for label in (0, 1)))
    assert best_thresholds([truth], [outputs]) == [0.7, 0.3]


@pytest.mark.parametrize("share", [0.05, 0.2])
def test_waking_scores_let_the_stated_share_of_clips_through(share):
    peaks = 1 / (1 + np.exp(-np.random.default_rng(0).normal([-3, -1, 0], 1, (1_000, 1, 1, 3))))
    waking = waking_scores([(clip,) for clip in peaks], [0, 1, 2], share)
    assert waking == sorted(waking)
    assert (peaks >= waking).any(-1).mean() == pytest.approx(share, abs=0.005)
