from itertools import islice

import h5py
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from seld.conventions import AXIS_CHANNELS, angle_between, channel_matrix, normalized, plane_wave_gains, to_vectors
from seld.scoring.activity import active_frames
from seld_train.cli.data import main
from seld_train.data.rotation import draw_channel_swap, draw_rotation
from seld_train.data.synthetic import SyntheticScenes
from seld_train.scenes.library import Library
from seld_train.scenes.measured import find_rooms
from seld_train.scenes.rooms import Room
from seld_train.scenes.settings import SceneSettings
from support import arriving, assert_refused, call


@given(st.integers(0, 10_000), st.sampled_from([draw_rotation, draw_channel_swap]))
def test_audio_and_labels_turn_together(seed, draw):
    rng = np.random.default_rng(seed)
    rotation, direction = draw(rng), normalized(rng.standard_normal(3))
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
    turned = channel_matrix(rotation) @ plane_wave_gains(direction)
    np.testing.assert_allclose(turned, plane_wave_gains(rotation @ direction), atol=1e-9)


def test_activity_closes_short_gaps():
    levels = np.array([1, 0, 0, 0, 0.04, 0, 0, 0, 0, 1, 0.03])
    assert active_frames(np.repeat(levels, 2_400)).tolist() == [1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_a_rooms_first_arrival_and_decay(seed):
    rng = np.random.default_rng(seed)
    room = Room.draw(rng)
    response, direction = room.place(rng)
    assert angle_between(normalized(response[AXIS_CHANNELS, 32]), direction) < 15
    remaining = np.cumsum(response[0, ::-1] ** 2)[::-1]
    half = min(round(room.decay_seconds[1] * 12_000), 24_000)  # where a tail has fallen by about 30 dB
    assert 1e-6 < remaining[half] / remaining[240] < 3e-2


@pytest.mark.parametrize("moving", [0, 1])
def test_labels_point_where_the_sound_comes_from(sounds, moving):
    settings = SceneSettings(str(sounds / "events"), overlap=1, moving=moving, snr_db=(30, 30))
    errors, turns = [], []
    for audio, classes, directions, _ in islice(
        SyntheticScenes(Library.scan(settings, None, "all"), settings).examples(np.random.default_rng(1), 60), 20
    ):
        frames, active = np.diff(audio, axis=0, prepend=0).reshape(60, 2_400, 4), classes[:, 0] >= 0
        heard = normalized((frames[..., AXIS_CHANNELS] * frames[..., :1]).sum(1))
        errors.extend(angle_between(heard, directions[:, 0])[active])
        turns.extend(angle_between(directions[1:, 0], directions[:-1, 0])[active[1:] & active[:-1]])
    assert np.median(errors) < 25
    assert (np.median(turns) > 0.5) == moving


def test_scenes_hold_same_class_pairs_and_unlabelled_sounds(sounds):
    settings = SceneSettings(str(sounds / "events"), str(sounds / "other"))
    scenes = SyntheticScenes(Library.scan(settings, None, "all"), settings, remix=True)
    examples = list(islice(scenes.examples(np.random.default_rng(0), 60), 20))
    assert any(((each.classes[:, 0] == each.classes[:, 1]) & (each.classes[:, 0] >= 0)).any() for each in examples)
    assert any(each.kinds[:, 3].any() for each in examples)
    assert max(each.classes.max() for each in examples) == 2


def test_clips_of_one_source_stay_on_one_side(shared):
    settings = SceneSettings(str(shared / "sounds/events"))
    train, validation = (Library.scan(settings, ["baby_cry"], split).events[0] for split in ("train", "validation"))
    assert len(train) + len(validation) == 32
    assert validation
    assert not {clip.name.split("-")[1] for clip in train} & {clip.name.split("-")[1] for clip in validation}


def measured(azimuth, dipole_gain=1.0):
    response = np.random.default_rng(0).standard_normal((9_600, 4)) * 0.002
    response[:700] = 0
    response[700] = arriving(np.array([0.5]), azimuth, 20)[0]
    return response * [1, dipole_gain, dipole_gain, dipole_gain]


def test_measured_responses(sounds, tmp_path):
    soundfile.write(tmp_path / "a.wav", measured(70), 48_000)
    with h5py.File(tmp_path / "hall.sofa", "w") as file:
        file["Data.IR"], file["Data.SamplingRate"] = measured(-100, 3**0.5).T[None], [48_000.0]
    for room, azimuth in zip(find_rooms(str(tmp_path), 0, "all"), (70, -100), strict=True):
        response, direction = room.place(np.random.default_rng(0))
        assert angle_between(direction, to_vectors(azimuth, 20)) < 2
        np.testing.assert_allclose(response[:, 24] / response[0, 24], plane_wave_gains(direction), atol=0.03)
    out = tmp_path / "out"
    assert (
        call(main, "render", sounds / "events", "--responses", tmp_path, "--output", out, "--count", 2).exit_code == 0
    )
    assert call(main, "check", out).exit_code == 0


def test_render_is_repeatable_and_overwrites_nothing(sounds, tmp_path):
    for name in "ab":
        call(main, "render", sounds / "events", "--output", tmp_path / name, "--count", 2, "--seconds", 5)
    first, second = ({path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")} for name in "ab")
    assert first == second
    assert sorted(first) == ["classes.txt", "mix0000.csv", "mix0000.flac", "mix0001.csv", "mix0001.flac"]
    assert first["classes.txt"] == b"alarm\nknock\nsiren\n"
    assert_refused(call(main, "render", sounds / "events", "--output", tmp_path / "a"), "not empty")
    assert_refused(call(main, "render", sounds / "events/alarm", "--output", tmp_path / "c"), "for each class")
    assert_refused(call(main, "render", sounds / "events", "--output", tmp_path / "c", "--moving", 2), "--moving")
