"""Examples mixed on the fly."""

from collections import deque
from collections.abc import Iterator, Sequence

from numpy.random import Generator

from seld_train.data.example import Example
from seld_train.scenes.library import Library
from seld_train.scenes.mixing import Scene, draw_scene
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

    def rounds(self, rng: Generator, frames: int, size: int = 0) -> Iterator[tuple[Sequence[Stage], list[Scene]]]:
        """After each new stage: the recent stages, and `size` scenes on them, by default as many as suit a CPU.

        Convolving costs far more than mixing, so with `remix` a stage serves several scenes.
        """
        stages: deque[Stage] = deque(maxlen=_STAGES if self._remix else 1)
        events = _EVENTS_PER_STAGE if self._remix else 1 + self._settings.overlap * frames // 60
        while True:
            stages.append(Stage.draw(rng, self._library, self._settings, events, self._raw))
            chosen = (stages[rng.integers(len(stages))] for _ in range(size or min(len(stages), _SCENES_PER_STAGE)))
            yield stages, [draw_scene(rng, stage, self._library, self._settings, frames) for stage in chosen]

    def examples(self, rng: Generator, frames: int) -> Iterator[Example]:
        return (scene.mixed() for _, scenes in self.rounds(rng, frames) for scene in scenes)
