import subprocess

import pytest

from support import BIN, model_with


@pytest.fixture
def odd_name():
    return "<b>=1+1/#"


@pytest.fixture
def start():
    """Starts programs, and ends them after the test."""
    children = []

    def start(*command, **options):
        children.append(subprocess.Popen([str(part) for part in command], **options))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()


@pytest.fixture
def sensor(start, tmp_path, odd_name):
    """Starts seld-run on PCM from a pipe, with a model whose knock has the odd name."""
    model = model_with(tmp_path / "odd.onnx", classes=[*"abc", odd_name, *"efghijkl"])
    command = (BIN / "seld-run", "--raw", "f32", "--rate", 24_000, "--model", model, "--output", tmp_path / "log.jsonl")
    return lambda *options, **more: start(*command, *options, stdin=subprocess.PIPE, **more)


@pytest.fixture
def knocks(demo_audio):
    return demo_audio[216_000:].tobytes()
