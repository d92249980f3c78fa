import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seld.conventions import to_vectors
from seld.model.info import Decoding
from seld.tracking.results import Frame, events_in_order
from seld.tracking.tracker import Tracker

DECODING = Decoding((0.5, 0.5), sustain=0.5)
WARY = Decoding((0.5, 0.5), sustain=0.5, waking=(0.9, 0.8))


def track(*frames, decoding=DECODING, variance=0.01):
    """Each frame lists (class, azimuth, score) by slot."""
    scores, directions = np.zeros((len(frames), 3, 2)), np.ones((len(frames), 3, 3))
    for index, slots in enumerate(frames):
        for slot, (label, azimuth, score) in enumerate(slots):
            scores[index, slot, label], directions[index, slot] = score, to_vectors(azimuth, 0)
    tracker = Tracker(["a", "b"], decoding)
    result = tracker.update([scores, directions, np.full((len(frames), 3, 1), variance)], [True] * len(frames))
    return result, list(events_in_order([*result, Frame(len(frames), (), tracker.finish())]))


def test_ids_follow_class_and_direction_not_slots():
    left, right, other = (0, 30, 0.9), (0, -30, 0.8), (1, 30, 0.7)
    _, events = track([left, right, other], [other, left, right], [right, other, left])
    assert [(e.label, round(e.azimuth), e.start, e.end) for e in events] == [
        ("a", 30, 0, 0.3),
        ("a", -30, 0, 0.3),
        ("b", 30, 0, 0.3),
    ]


def test_a_source_keeps_its_id_across_the_back():
    path = [[(0, azimuth, 0.9)] for azimuth in range(140, 221, 10)]
    _, (unsmoothed,) = track(*path, decoding=Decoding((0.5, 0.5), spread_scale=None))
    assert abs(unsmoothed.azimuth) == pytest.approx(180)
    _, (event,) = track(*path)
    assert abs(event.azimuth) == pytest.approx(180, abs=10)  # 100 degrees a second: it lags at first
    assert 36 < event.spread < 50  # nine tenths of the path lie within 36 degrees


def test_a_circling_source_is_followed_without_lag_and_through_a_pause():
    path = [[] if 30 <= frame < 40 else [(0, 4.5 * frame, 0.9)] for frame in range(50)]
    frames, (_,) = track(*path)
    assert frames[29].detections[0].azimuth == pytest.approx(4.5 * 29, abs=2)


def test_one_stray_direction_hardly_moves_a_source_unless_the_spread_is_unknown():
    path = [[(0, azimuth, 0.9)] for azimuth in [0] * 20 + [30]]
    assert track(*path)[0][-1].detections[0].azimuth < 12
    imported = Decoding((0.5, 0.5), spread_scale=None)
    assert track(*path, decoding=imported)[0][-1].detections[0].azimuth == pytest.approx(30)


@pytest.mark.parametrize(("score", "variance", "count"), [(0.55, 0.01, 1), (0.55, 0.3, 0), (0.75, 30, 1)])
def test_a_vague_direction_counts_against_an_unsure_score_alone(score, variance, count):
    assert len(track([(0, 0, score)], variance=variance)[1]) == count


@pytest.mark.parametrize(("azimuth", "faint", "count"), [(0, 30, 1), (0, 31, 2), (90, 30, 2)])
def test_a_masked_source_keeps_its_event_for_three_seconds(azimuth, faint, count):
    frames, events = track([(0, 0, 0.9)], *[[(0, azimuth, 0.2)]] * faint, [(0, 0, 0.9)])
    assert len(events) == count
    assert sum(len(frame.detections) for frame in frames) == 2


def test_a_slide_to_another_talker_starts_a_new_event():
    _, events = track(*([(0, azimuth, 0.9)] for azimuth in [0] * 9 + [25, 44, 51] + [60] * 9))
    assert [event.azimuth for event in events] == pytest.approx([0, 60], abs=8)


def test_two_slots_on_one_source_are_one_detection():
    (frame,), _ = track([(0, 0, 0.6), (0, 10, 0.9)])
    assert [found.confidence for found in frame.detections] == [0.9]


def test_a_weak_score_sustains_an_event_but_starts_none():
    _, events = track([(0, 0, 0.3)], [(0, 0, 0.6)], [(0, 0, 0.3)], [(0, 0, 0.2)])
    assert [(event.start, event.end) for event in events] == [(0.1, 0.3)]


@pytest.mark.parametrize(("gap", "count"), [(10, 1), (11, 2)])
def test_short_gaps_are_bridged(gap, count):
    assert len(track([(0, 0, 0.9)], *[[]] * gap, [(0, 0, 0.9)])[1]) == count


@pytest.mark.parametrize(("gap", "labels"), [(49, "ba"), (50, "b")])
def test_a_sure_score_wakes_every_class_for_five_seconds(gap, labels):
    _, events = track([(0, 0, 0.85)], [(1, 90, 0.85)], *[[]] * gap, [(0, 0, 0.6)], decoding=WARY)
    assert "".join(event.label for event in events) == labels


def test_a_users_threshold_needs_no_waking_and_wakes_no_other_class():
    _, events = track([(0, 0, 0.35), (1, 90, 0.6)], decoding=WARY.adjusted("ab", {"A": 0.3}, None))
    assert [event.label for event in events] == ["a"]


def test_a_class_that_is_filtered_out_still_wakes_the_others():
    _, events = track([(1, 90, 0.85)], [(0, 0, 0.6)], decoding=WARY.adjusted("ab", {}, ["a"]))
    assert [event.label for event in events] == ["a"]


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 1), st.integers(-180, 180), st.floats(0, 1)), max_size=3), max_size=30)
)
def test_each_detection_lies_in_exactly_one_event(slots):
    frames, events = track(*slots)
    assert [event.track for event in events] == list(range(len(events)))
    assert [event.start for event in events] == sorted(event.start for event in events)
    for frame in frames:
        assert len({found.track for found in frame.detections}) == len(frame.detections)
        for found in frame.detections:
            event = events[found.track]
            assert event.label == found.label
            assert event.start <= frame.time < event.end
