"""What a stream needs from an inference engine."""

from collections.abc import Sequence
from typing import Literal, Protocol

from seld.conventions import Floats

BackendName = Literal["auto", "tensorrt", "cpu"]
BLOCK_FRAMES = 32  # the most in one step; attention costs the square of it


class Runner(Protocol):
    """The network's state for one stream."""

    block_frames: int  # the length of step that it runs fastest; it divides BLOCK_FRAMES

    def step(self, audio: Floats) -> Sequence[Floats]:
        """From contiguous float32 (frame, sample, channel), the model's outputs, valid until the next step."""

    def release(self) -> None:
        """The stream is over, and the buffers may serve another."""


class Backend(Protocol):
    name: str
    description: str
    executed: str
    survives_fork: bool

    def start(self) -> Runner:
        """A runner with a fresh state."""

    def close(self) -> None: ...
