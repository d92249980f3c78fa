import numpy as np
import pytest
import soundfile
from hypothesis import settings

import seld
from seld.demo.scene import render_demo
from seld.demo.sounds import GENERATORS
from support import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="Run tests/gpu on hardware, not on the stand-in.")


@pytest.fixture(autouse=True)
def _own_engine_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SELD_CACHE_DIR", str(tmp_path / "engines"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"needs the reference data in {SHARED}; set SELD_DATA")
    return SHARED


@pytest.fixture(scope="session")
def demo_audio():
    return render_demo()[0]


@pytest.fixture(scope="session")
def demo_file(tmp_path_factory, demo_audio):
    path = tmp_path_factory.mktemp("audio") / "demo.wav"
    soundfile.write(path, demo_audio, 24_000, "FLOAT")
    return path


@pytest.fixture(scope="session")
def starter():
    return seld.load(backend="cpu")


@pytest.fixture(scope="session")
def sounds(tmp_path_factory):
    """A folder for each of three classes, and one of interference."""
    root = tmp_path_factory.mktemp("sounds")
    for folder in ("events/alarm", "events/knock", "events/siren", "other/car_horn"):
        (root / folder).mkdir(parents=True)
        for seed in range(4):
            clip = GENERATORS[folder.split("/")[1]](np.random.default_rng(seed), 2.0)
            soundfile.write(root / folder / f"{seed}.wav", clip / abs(clip).max() / 2, 24_000)
    return root
