"""What the starter must do to be worth deploying. With -s, these print the model card's figures."""

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from seld.conventions import channel_matrix, to_vectors, turn
from seld.scoring.labels import Labels
from seld.scoring.matching import match
from seld.scoring.metrics import score, summarize, tally
from seld.scoring.reading import read_labels
from seld_train.scenes.library import Library
from seld_train.scenes.rooms import Room
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.stage import Stage
from seld_train.scenes.variations import excerpt
from support import all_frames


@pytest.fixture(scope="module")
def scenes(shared):
    paths = sorted((shared / "scenes/foa").iterdir())
    return [
        (soundfile.read(path, dtype="float32")[0], read_labels(shared / f"scenes/metadata/{path.stem}.csv"))
        for path in paths
    ]


@pytest.fixture(scope="module")
def results(scenes, starter):
    heard = [all_frames(starter, audio) for audio, _ in scenes]
    return [(truth, Labels.from_frames(frames), frames) for (_, truth), frames in zip(scenes, heard, strict=True)]


@pytest.fixture(scope="module")
def counts(results):
    return tally(((truth, found) for truth, found, _ in results), 12)


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="a goal that the starter has not reached")
def test_f_in_measured_rooms(counts):
    print(summarize(counts))
    assert summarize(counts).F >= 0.62


def test_directions_in_measured_rooms(counts):
    assert summarize(counts).LE <= 12


def test_no_class_is_left_behind(counts, starter):
    by_class = {name: summarize(counts[:, [index]]) for index, name in enumerate(starter.classes)}
    print({name: f"{own.F:.0%} {own.LE:.0f}" for name, own in by_class.items()})
    assert min(own.F for own in by_class.values()) >= 0.3


def test_spread_is_honest(results):
    errors, spreads = [], []
    for truth, found, frames in results:
        matches = match(truth, found)
        errors.extend(matches.angle)
        spreads.extend(np.array([each.spread for frame in frames for each in frame.detections])[matches.prediction_row])
    inside = np.mean(np.less_equal(errors, spreads))
    by_quarter = [np.mean(part) for part in np.array_split(np.array(errors)[np.argsort(spreads)], 4)]
    print(f"{inside:.1%} inside; mean error from the narrowest quarter to the widest: {np.round(by_quarter, 1)}")
    assert 0.85 <= inside <= 0.95
    assert by_quarter == sorted(by_quarter)


def test_events_keep_their_id(results):
    """An event is a source's frames of one class, up to a pause of more than a second."""
    ids_by_event = []
    for truth, found, _ in results:
        matches = match(truth, found)
        near = matches.angle <= 20
        ids = np.full(len(truth), -1)
        ids[matches.reference_row[near]] = found.sources[matches.prediction_row[near]]
        for source, label in {*zip(truth.sources, truth.classes, strict=True)}:
            rows = np.flatnonzero((truth.sources == source) & (truth.classes == label))
            events = np.split(rows, 1 + np.flatnonzero(np.diff(truth.frames[rows]) > 11))
            ids_by_event += [len(own) for event in events if (own := {*ids[event]} - {-1})]
    changed = np.greater(ids_by_event, 1)
    print(f"{changed.sum()} of {len(changed)} found events change their id")
    assert changed.mean() < 0.05


def band_noise(audio, lowest, highest, decibels):
    hz = np.fft.rfftfreq(len(audio), 1 / 24_000)[:, None]
    white = np.fft.rfft(np.random.default_rng(0).standard_normal(audio.shape), axis=0)
    noise = np.fft.irfft(white * ((hz > lowest) & (hz < highest)), len(audio), axis=0)
    return audio + noise * (audio[:, 0].std() / noise.std() * 10 ** (decibels / 20))


ROTATION = turn(np.radians(77), 0, 1) @ turn(np.radians(10), 0, 2)
CHANGES = {
    "20 dB up": lambda audio: audio * 10,
    "20 dB down": lambda audio: audio / 10,
    "rotated": lambda audio: audio @ channel_matrix(ROTATION).T,
    "hiss": lambda audio: band_noise(audio, 8_000, 12_000, 0),
    "rumble": lambda audio: band_noise(audio, 2, 30, 20),
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_should_not_matter(scenes, counts, starter, change):
    pairs = []
    for audio, truth in scenes:
        directions = truth.directions @ ROTATION.T if change == "rotated" else truth.directions
        found = Labels.from_frames(all_frames(starter, CHANGES[change](audio)))
        pairs.append((Labels(truth.frames, truth.classes, truth.sources, directions), found))
    moved = score(pairs, 12).F - summarize(counts).F
    print(f"{change}: F moves by {100 * moved:+.1f} points")
    assert abs(moved) < 0.03


def test_quiet_scenes(shared, starter):
    events = [event for path in sorted((shared / "quiet/foa").iterdir()) for event in starter.detect(path)]
    print(f"{len(events)} false events in the quiet scenes")
    assert len(events) <= 2


def sparse_minutes(shared, folders, minutes, classes=None):
    """A new room each minute, with a held-out clip every 10 s over held-out background."""
    settings = SceneSettings(folders, background=f"{shared}/sounds/background", same_class=0, speed=1)
    library, rng = Library.scan(settings, classes, "validation"), np.random.default_rng(6)
    for _ in range(minutes):
        stage = Stage.draw(rng, library, settings, events=6)
        audio = np.tile(stage.noise, 12)[:, :1_440_000] * 10 ** (-rng.uniform(6, 30) / 20)
        for index, stem in enumerate(stage.events):
            audio[:, 24_000 + index * 240_000 :][:, : stem.audio.shape[1]] += stem.audio
        yield 0.02 * audio.T, [library.classes[stem.kind] for stem in stage.events]


def test_an_hour_of_other_sounds(shared, starter):
    stream = starter.stream()
    minutes = sparse_minutes(shared, (f"{shared}/sounds/other", f"{shared}/sounds/background"), 60)
    frames = [frame for audio, _ in minutes for frame in stream.push(audio)] + stream.flush()
    false = [event.label for frame in frames for event in frame.ended]
    print(f"{len(false)} false events in an hour:", {name: false.count(name) for name in sorted(set(false))})
    assert len(false) <= 40


def test_lone_sounds_are_still_found(shared, starter):
    """The price of few false events: each of these must wake the detector by itself."""
    found = []
    for audio, names in sparse_minutes(shared, f"{shared}/sounds/events", 30):
        heard = {(int(event.start // 10), event.label) for event in starter.detect(audio, 24_000)}
        found += [sound in heard for sound in enumerate(names)]
    print(f"{np.mean(found):.0%} of lone sounds are found")
    assert np.mean(found) > 0.5


def test_real_recordings(shared, starter):
    speech = [each for each in starter.detect(shared / "recordings/starss22_speech.wav") if each.label == "speech"]
    cough = next(each for each in starter.detect(shared / "recordings/tau2019_cough_48k.wav") if each.label == "cough")
    error = np.degrees(np.arccos(to_vectors(cough.azimuth, cough.elevation) @ to_vectors(-10, -10)))
    print(f"{sum(each.end - each.start for each in speech):.1f} s of speech; the cough is off by {error:.0f} degrees")
    assert sum(each.end - each.start for each in speech) > 1
    assert error <= 20


@pytest.mark.parametrize("second_starts", [1.0, 3.0], ids=["at once", "in turn"])
def test_two_talkers_get_two_ids(shared, starter, second_starts):
    (talkers,) = Library.scan(SceneSettings(f"{shared}/sounds/events"), ["speech"], "validation").events
    rng, told_apart = np.random.default_rng(0), []
    room = Room(np.array([7.0, 6.0, 3.0]), np.array([3.4, 2.9, 1.4]), np.array([0.5, 0.45, 0.4, 0.3]))
    for _ in range(20):
        sides = to_vectors(rng.uniform(-180, 180) + np.array([0, 60]), 0)
        audio = rng.normal(0, 3e-4, (170_000, 4))
        for side, start, talker in zip(
            sides, (0, second_starts), rng.choice(len(talkers), 2, replace=False), strict=True
        ):
            dry = excerpt(rng, talkers[talker], 3, 1)
            wet = fftconvolve(dry[:, None], room.response(rng, room.microphone + 1.5 * side).T[:12_000], axes=0)
            audio[int(start * 24_000) :][: len(wet)] += 0.02 * wet / dry.std()
        found = Labels.from_frames(all_frames(starter, audio))
        ids = [found.sources[(found.classes == 0) & (found.directions @ side > np.cos(0.35))] for side in sides]
        told_apart.append(all(map(len, ids)) and len({np.bincount(own).argmax() for own in ids}) == 2)
    print(f"{sum(told_apart)} of 20 pairs get two ids")
    assert sum(told_apart) >= 18
