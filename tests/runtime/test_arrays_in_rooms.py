"""The starter on the same simulated scenes of held-out clips, heard as AmbiX and through each array."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

import seld
from seld.arrays.catalogue import PRESETS
from seld.conventions import DIFFUSE_GAINS, normalized
from seld.scoring.activity import active_frames
from seld.scoring.labels import Labels
from seld.scoring.matching import match
from seld.scoring.metrics import score
from seld_train.scenes.library import Library
from seld_train.scenes.receivers import Receiver
from seld_train.scenes.rooms import Room
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.variations import excerpt
from support import all_frames

SAMPLES = 144_000


@pytest.fixture(scope="module")
def heard_through(shared, starter):
    """(reference, prediction) pairs for 120 scenes of two sounds each."""
    library = Library.scan(SceneSettings(str(shared / "sounds/events")), list(starter.classes), "validation")

    def heard_through(name):
        array, detector, pairs = PRESETS[name], seld.load(array=name), []
        for seed in range(120):
            rng = np.random.default_rng(seed)
            receiver = Receiver(np.random.default_rng(seed), array, encoded=False) if array.positions else None
            room, rows = Room.draw(rng), []
            audio = rng.standard_normal((4, SAMPLES), np.float32) * DIFFUSE_GAINS[:, None] * 3e-4
            audio = receiver.hear_field(audio) if receiver else audio
            for label, first in ((seed % 12, 2), (rng.integers(12), 25)):
                dry = excerpt(rng, rng.choice(library.events[label]), 3.0, 1.0)
                response, direction = room.place(rng)
                gain = np.float32(0.02 / dry.std() / np.linalg.norm(response[0]))
                response = receiver.hear_response(response, direction) if receiver else response
                wet = fftconvolve(dry[None] * gain, response, axes=1)[:, : SAMPLES - first * 2_400]
                audio[:, first * 2_400 :][:, : wet.shape[1]] += wet
                direction = normalized(direction * [1, 1, not array.flat])
                rows += [(first + frame, label, *direction) for frame in np.flatnonzero(active_frames(dry))]
            frames, classes = np.array(rows)[:, :2].astype(int).T
            found = all_frames(detector, audio.T, array=detector.setup.fit(len(audio)))
            pairs.append((Labels(frames, classes, frames * 0, np.array(rows)[:, 2:]), Labels.from_frames(found)))
        return pairs

    return heard_through


def test_tetrahedral_arrays_are_within_five_points_of_ambix(heard_through):
    names = ["ambix", *(name for name, array in PRESETS.items() if array.positions and not array.flat)]
    scores = {name: round(100 * score(heard_through(name), 12).F, 1) for name in names}
    print(scores)
    assert min(scores.values()) >= scores["ambix"] - 5


@pytest.mark.parametrize("name", [name for name, array in PRESETS.items() if array.flat])
def test_flat_arrays_find_the_azimuth(heard_through, name):
    pairs = heard_through(name)
    degrees = np.median(np.concatenate([match(*pair).angle for pair in pairs]))
    print(name, f"median {degrees:.1f}", score(pairs, 12))
    assert degrees < 12
