"""Examples mixed on the fly."""

from collections import deque
from collections.abc import Iterator

from numpy.random import Generator

from seld_train.data.example import Example
from seld_train.scenes.library import Library
from seld_train.scenes.mixing import mix_scene
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.stage import Stage

_STAGES = 32
_EVENTS_PER_STAGE = 8
_SCENES_PER_STAGE = 28


class SyntheticScenes:
    def __init__(self, library: Library, settings: SceneSettings, remix: bool = False, raw: bool = False) -> None:
        self._library, self._settings, self._remix, self._raw = library, settings, remix, raw
        self.classes = self._library.classes
        self.kinds = len(self.classes) + len(self._library.interference)
        self.sources = settings.overlap

    def examples(self, rng: Generator, frames: int) -> Iterator[Example]:
        """Endless scenes. Convolving costs far more than mixing, so `remix` makes several from each recent stage."""
        stages: deque[Stage] = deque(maxlen=_STAGES if self._remix else 1)
        events = _EVENTS_PER_STAGE if self._remix else 1 + self._settings.overlap * frames // 60
        while True:
            stages.append(Stage.draw(rng, self._library, self._settings, events, self._raw))
            for _ in range(min(len(stages), _SCENES_PER_STAGE)):
                yield mix_scene(rng, stages[rng.integers(len(stages))], self._library, self._settings, frames)
