"""One stretch of audio with its labels, frame by frame."""

from typing import NamedTuple

import numpy as np

from seld.conventions import Floats, Integers
from seld.scoring.labels import Labels

NO_CLASS = -1
UNLABELLED = -2  # fills the classes of an example that a teacher answers for


class Example(NamedTuple):
    audio: Floats  # (sample, channel)
    classes: Integers  # (frame, source), NO_CLASS where silent; an event stays in one column
    directions: Floats  # (frame, source, 3)
    kinds: Floats  # (frame, kind): 1 where a class, or after those a kind of interference, sounds

    def labels(self) -> Labels:
        frames, sources = np.nonzero(self.classes > NO_CLASS)
        return Labels(frames, self.classes[frames, sources], sources, self.directions[frames, sources])
