from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from seld_train.data import synthetic
from seld_train.data.device_mixing import Mixer, Orders
from seld_train.scenes.library import Library
from seld_train.scenes.settings import SceneSettings


@pytest.mark.parametrize("frames", [20, 130])  # the longer one plays the noise's loop more than twice
def test_each_loaders_orders_give_the_scenes_that_it_would_have_mixed(sounds, monkeypatch, frames):
    monkeypatch.setattr(synthetic, "_STAGES", 2)
    settings = SceneSettings(str(sounds / "events"), str(sounds / "other"), arrays=("dcase-mic",), through_arrays=0.3)
    source = synthetic.SyntheticScenes(Library.scan(settings, None, "all"), settings, remix=True)
    rounds = [source.rounds(np.random.default_rng([7, loader]), frames, 5) for loader in range(2)]
    mixer = Mixer()
    for order in islice(DataLoader(Orders(source, frames, [7], 5), None, num_workers=2), 8):
        batch = mixer.mix(order)
        for index, scene in enumerate(next(rounds[order.loader])[1]):
            audio, *labels = map(torch.from_numpy, scene.mixed())
            assert (batch.inputs[index] - audio).norm() < 1e-3 * audio.norm()
            assert all(torch.equal(found[index], wanted) for found, wanted in zip(batch[1:], labels, strict=True))
