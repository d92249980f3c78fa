import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import seld
from seld.model.file import starter_model
from seld.scoring.labels import Labels
from seld.scoring.metrics import score
from support import all_frames

CUTS = st.lists(st.integers(0, 288_000), max_size=60)


@pytest.fixture(scope="module")
def exact():
    return seld.load(starter_model("fp32"), "cpu")


def assert_same(frames, expected):
    assert [[(d.label, d.track) for d in f.detections] for f in frames] == [
        [(d.label, d.track) for d in f.detections] for f in expected
    ]
    ours, theirs = (Labels.from_frames(each) for each in (frames, expected))
    assert len(theirs) > 10
    np.testing.assert_allclose(ours.directions, theirs.directions, atol=1e-4)
    confidences = [[d.confidence for f in each for d in f.detections] for each in (frames, expected)]
    np.testing.assert_allclose(*confidences, atol=1e-4)


@settings(max_examples=10)
@given(CUTS, st.sampled_from([24_000, 44_100]))
def test_any_split_gives_the_whole_result(exact, demo_audio, cuts, rate):
    audio = soxr.resample(demo_audio, 24_000, rate)
    assert_same(all_frames(exact, audio, rate, cuts), all_frames(exact, audio, rate))


def test_frame_by_frame_equals_the_file(exact, demo_audio, demo_file):
    assert_same(all_frames(exact, demo_audio, cuts=range(0, 288_000, 2_400)), list(exact.frames(demo_file)))


@settings(max_examples=5)
@given(CUTS)
def test_int8_splits_agree(starter, demo_audio, cuts):
    whole, split = (Labels.from_frames(all_frames(starter, demo_audio, cuts=each)) for each in ((), cuts))
    assert score([(whole, split)], 12).F >= 0.99


@pytest.mark.parametrize("frame", [20, 45, 58])
def test_only_the_look_ahead_can_change_a_frame(starter, demo_audio, frame):
    assert starter.look_ahead <= 0.2
    horizon = round((frame + 1 + starter.look_ahead * 10) * 2_400)
    changed = demo_audio.copy()
    changed[horizon:] = np.random.default_rng(0).uniform(-1, 1, changed[horizon:].shape)
    before, after = all_frames(starter, demo_audio), all_frames(starter, changed)
    assert before[: frame + 1] == after[: frame + 1]
    assert before[frame + 1] != after[frame + 1]
    assert starter.stream().push(demo_audio[:horizon])[-1].index == frame


@given(st.integers(0, 20_000), st.sampled_from([8_000, 24_000, 48_000]))
def test_every_started_frame_is_answered_once(starter, samples, rate):
    frames = all_frames(starter, np.full((samples, 4), 0.01), rate)
    assert [frame.index for frame in frames] == list(range(-(-round(samples * 24_000 / rate) // 2_400)))


def test_flush_ends_open_events(starter, demo_audio):
    frames = all_frames(starter, demo_audio[:72_000])
    assert [(event.label, event.end) for event in frames[-1].ended] == [("siren", 3.0)]


def test_digital_silence_gives_no_events(starter, demo_audio):
    assert starter.detect(np.zeros((480_000, 4)), sample_rate=48_000) == []
    after_siren = np.concatenate([demo_audio[:72_000], np.zeros((72_000, 4))])
    assert max(event.end for event in starter.detect(after_siren, 24_000)) == 3.0


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
def test_bad_samples_do_not_poison_what_follows(starter, demo_audio, poison):
    audio = demo_audio.copy()
    audio[24_000:24_100] = poison
    assert starter.detect(audio, 24_000)[-1].label == "knock"


def test_integers_are_scaled(exact, demo_audio):
    integers = (demo_audio * 2**15).astype(np.int16)
    assert_same(all_frames(exact, integers), all_frames(exact, integers / 2**15))


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros((9, 2)), "stereo"),
        (np.zeros(9), "mono"),
        (np.zeros((4, 99)), "shaped"),
        (np.zeros((9, 4), "u1"), "uint8"),
    ],
)
def test_wrong_samples_are_named(starter, samples, cause):
    with pytest.raises(seld.AudioError, match=cause):
        starter.stream().push(samples)


def test_misuse_is_named(starter):
    with pytest.raises(seld.AudioError, match="rate"):
        starter.detect(np.zeros((9, 4)))
    with pytest.raises(seld.AudioError, match="48 Hz"):
        starter.stream(48)
    stream = starter.stream()
    stream.flush()
    with pytest.raises(seld.AudioError, match="flushed"):
        stream.push(np.zeros((9, 4)))


def test_threads_share_a_detector(starter, demo_audio):
    def live(_):
        return all_frames(starter, demo_audio, cuts=range(0, 288_000, 2_400))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(live, range(4))) == [live(0)] * 4


def test_a_file_is_never_held_whole(starter, demo_audio, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.tile(demo_audio, (10, 1)), 24_000)
    tracemalloc.start()
    count = sum(1 for _ in starter.frames(tmp_path / "long.wav"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 1_200
    assert peak < demo_audio.nbytes * 2
