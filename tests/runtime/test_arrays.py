import struct

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import seld
from seld.arrays.acoustics import FILTER_HZ, steering
from seld.arrays.catalogue import AMBIX, PRESETS
from seld.arrays.plausibility import refuse_implausible, refuse_implausible_file
from seld.audio.cuts import to_ambix
from seld.audio.files import AudioFile, find_audio
from seld.cli.run import main
from seld.conventions import AXIS_CHANNELS, angle_between, normalized, to_vectors
from seld.demo.sounds import GENERATORS
from seld.model.file import starter_model
from seld.scoring.labels import Labels
from seld.scoring.metrics import score
from support import all_frames, arriving, assert_refused, call, records

OPEN_ARRAYS = [name for name, array in PRESETS.items() if array.kind in ("omni", "cardioid")]
SIREN = GENERATORS["siren"](np.random.default_rng(0), 3.0) * 0.03
NOISE = np.random.default_rng(0).standard_normal(240_000) * 0.03


def captured(name, sound, azimuth, elevation=0):
    """A plane wave at each capsule, in the device's own channels."""
    array, direction = PRESETS[name], to_vectors(azimuth, elevation)
    leads = np.array(array.positions) @ direction / 343_000
    shifted = np.fft.rfft(sound)[:, None] * np.exp(
        2j * np.pi * np.fft.rfftfreq(len(sound), 1 / 24_000)[:, None] * leads
    )
    gains = (1 + normalized(np.array(array.positions)) @ direction) / 2 if array.kind == "cardioid" else 1
    channels = np.random.default_rng(1).standard_normal((len(sound), array.width)) * 0.1
    channels[:, array.used] = np.fft.irfft(shifted, axis=0) * gains + channels[:, array.used] * 1e-3
    return channels.astype(np.float32)


def strongest(path, *options):
    return max(records(call(main, path, *options).stdout), key=lambda event: event["end"] - event["start"])


@pytest.mark.parametrize("name", OPEN_ARRAYS)
def test_each_preset_finds_a_plane_wave(tmp_path, name):
    soundfile.write(tmp_path / "a.wav", soxr.resample(captured(name, SIREN, -130, 20), 24_000, 16_000), 16_000)
    event = strongest(tmp_path / "a.wav", "--array", name.upper())
    assert (event["class"], event["azimuth"]) == ("siren", pytest.approx(-130, abs=6))
    assert event["elevation"] == (None if PRESETS[name].flat else pytest.approx(20, abs=8))


def test_the_rigid_sphere_equals_scipys_series():
    array, direction = PRESETS["dcase-mic"], to_vectors(20, 10)
    size, orders = (2 * np.pi * FILTER_HZ[1:] / 343 * 0.042)[:, None], np.arange(25)
    slopes = special.spherical_jn(orders, size, True) - 1j * special.spherical_yn(orders, size, True)
    legendre = special.eval_legendre(orders[:, None], normalized(np.array(array.positions)) @ direction)
    expected = (1j ** (orders - 1) * (2 * orders + 1) / (size**2 * slopes)) @ legendre
    np.testing.assert_allclose(steering(array, direction[None])[1:, :, 0], expected, atol=2e-3)


@given(st.sampled_from(OPEN_ARRAYS), st.integers(-180, 180), st.integers(-180, 180), st.booleans())
def test_mounting(name, azimuth, yaw, upside_down):
    array = seld.load(array=name, yaw=yaw, upside_down=upside_down).setup.fit()
    ambix = to_ambix(captured(name, np.sin(np.arange(7_200) * np.pi / 15), azimuth, 20), 24_000, array, 3)[2_400:]
    sign = -1 if upside_down else 1
    expected = to_vectors(yaw + sign * azimuth, 0 if array.flat else sign * 20)
    assert angle_between(normalized(ambix[:, AXIS_CHANNELS].T @ ambix[:, 0]), expected) < 4


@settings(max_examples=5)
@given(st.lists(st.integers(0, 72_000), max_size=40))
def test_the_encoder_does_not_mind_how_audio_is_split(cuts):
    detector, audio = seld.load(starter_model("fp32"), array="respeaker-usb"), captured("respeaker-usb", SIREN, 40)
    whole, split = (Labels.from_frames(all_frames(detector, audio, cuts=each)) for each in ((), cuts))
    np.testing.assert_allclose(split.directions, whole.directions, atol=1e-4)


def test_an_array_from_a_file(tmp_path):
    soundfile.write(tmp_path / "a.wav", captured("respeaker-hat", SIREN, 70)[:, ::-1], 24_000)
    path = tmp_path / "mine.toml"
    path.write_text("positions = [[-40.5,0,0], [0,40.5,0], [40.5,0,0], [0,-40.5,0]]\nchannels = [3,2,1,0]\nyaw = 30")
    assert strongest(tmp_path / "a.wav", "--array", path)["azimuth"] == pytest.approx(100, abs=10)
    assert_refused(call(main, tmp_path / "a.wav", "--array", "minidsp-uma-8"), "4-channel", "8 channels")
    for text, cause in {
        "positions = [[0.04,0,0], [0,0.04,0], [-0.04,0,0]]": "millimetres",
        "positions = [[40,0,0], [0,40,0], [-40,0,0]]\nchannels = [0,0,1]": "none twice",
        "position = []": "unknown field",
    }.items():
        path.write_text(text)
        assert_refused(call(main, tmp_path / "a.wav", "--array", path), cause)


def with_zoom_header(path, names, position="Upright"):
    description = "".join(f"zTRK{index}={name}\r\n" for index, name in enumerate(names.split(), 1)).encode()
    chunk = description.ljust(602, b"\0") + f"T=H3-VR;Mic Position={position};".encode().ljust(60, b"\0")
    body = path.read_bytes()[8:]
    body = body[:4] + b"bext" + struct.pack("<I", len(chunk)) + chunk + body[4:]
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


def test_files_that_say_what_they_hold(tmp_path):
    path, ambix = tmp_path / "a.wav", arriving(SIREN, 100, 20) + NOISE[: 288_000 // 4, None] * [1e-3, 0, 0, 0]
    for names, audio in {
        "W Y Z X": ambix,
        "W X Y Z": ambix[:, [0, 3, 1, 2]] * [0.5**0.5, 1, 1, 1],
        "FLU FRD BLD BRU": captured("sennheiser-ambeo", SIREN, 100, 20),
        "": np.c_[ambix, ambix, ambix, ambix],  # third order
    }.items():
        soundfile.write(path, audio, 24_000)
        with_zoom_header(path, names)
        assert [strongest(path)[angle] for angle in ("azimuth", "elevation")] == pytest.approx([100, 20], abs=8)
    soundfile.write(path, captured("sennheiser-ambeo", SIREN, 100), 24_000)
    with_zoom_header(path, "FLU FRD BLD BRU", "Endfire")
    assert_refused(call(main, path), "not upright")


def in_a_room(name):
    return sum(captured(name, np.roll(NOISE, 9_999 * i).cumsum() / 30, 45 * i, 40 * (-1) ** i) for i in range(8))


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (np.tile(SIREN[:, None], 4), "identical"),
        (in_a_room("respeaker-hat"), "raw capsules"),
        (in_a_room("sennheiser-ambeo"), "raw capsules"),
        (SIREN[:, None] * [1, 0, 0, 0], "only its first"),
        (SIREN[:, None] * [0, 1, 0, 1], "W, is nearly silent"),
    ],
)
def test_what_is_plainly_not_ambisonics_is_refused(tmp_path, starter, audio, cause):
    soundfile.write(tmp_path / "a.wav", audio, 24_000, "FLOAT")
    result = call(main, tmp_path / "a.wav")
    assert_refused(result, cause)
    assert result.stdout == ""
    with pytest.raises(seld.AudioError, match=cause):
        starter.detect(audio, 24_000)


@settings(max_examples=100)
@given(st.integers(-12, 12), st.integers(-6, 6), st.floats(0.95, 1.48), st.sampled_from([0, 0.01, 1, 10]))
def test_no_source_direction_is_refused(azimuth, elevation, gain, hiss):
    audio = arriving(NOISE[:48_000], 15 * azimuth, 15 * elevation) * [1, gain, gain, gain]
    assert refuse_implausible([audio + hiss * NOISE[48_000:].reshape(-1, 4)], AMBIX, 24_000, "") is None


def test_no_reference_recording_is_refused(shared):
    paths = [path for folder in ("scenes", "quiet", "recordings") for path in find_audio(shared / folder)]
    assert len(paths) == 41
    for path in paths:
        with AudioFile(path) as file:
            refuse_implausible_file(file, AMBIX)


@pytest.mark.parametrize(
    ("array", "scale", "rate", "subtype"),
    [
        ("fuma", [0.5**0.5, 1, 1, 1], 24_000, "FLOAT"),
        ("n3d", [1, *[3**0.5] * 3], 24_000, "FLOAT"),
        ("ambix", 1, 48_000, "PCM_24"),
    ],
)
def test_the_same_scenes_agree_in_every_format(shared, starter, tmp_path, array, scale, rate, subtype):
    detector, pairs = seld.load(array=array), []
    for path in find_audio(shared / "scenes"):
        audio = soundfile.read(path, dtype="float32")[0][:, [0, 3, 1, 2] if array == "fuma" else [0, 1, 2, 3]] * scale
        soundfile.write(tmp_path / "a.wav", soxr.resample(audio, 24_000, rate), rate, subtype)
        pairs.append(
            (Labels.from_frames(starter.frames(path)), Labels.from_frames(detector.frames(tmp_path / "a.wav")))
        )
    assert score(pairs, 12).F >= 0.98


def test_a_clap_confirms_or_corrects(tmp_path):
    clap = np.r_[np.zeros(9_000), NOISE[:3_000] * 9 * np.exp(-np.arange(3_000) / 200), np.zeros(36_000)]
    soundfile.write(tmp_path / "a.wav", captured("respeaker-usb", clap, 90), 24_000, "FLOAT")
    wrong = call(main, tmp_path / "a.wav", "--clap", "--array", "respeaker-usb")
    assert (wrong.exit_code, wrong.stdout) == (1, "the clap came from azimuth 90: add -90 to --yaw\n")
    assert call(main, tmp_path / "a.wav", "--clap", "--array", "respeaker-usb", "--yaw", -90).exit_code == 0
    soundfile.write(tmp_path / "a.wav", arriving(NOISE, 0), 24_000)
    assert_refused(call(main, tmp_path / "a.wav", "--clap"), "no clap")
