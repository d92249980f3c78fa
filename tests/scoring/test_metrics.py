import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linear_sum_assignment

from seld.cli.evaluate import main
from seld.conventions import angle_between
from seld.scoring.counting import count
from seld.scoring.matching import match
from seld.scoring.metrics import jackknife, score, summarize
from support import assert_refused, call, labels

ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1), st.floats(-180, 180), st.floats(-80, 80)), max_size=8)


@pytest.mark.parametrize("name", ["2020-micro", "2021-micro", "2023-micro", "2023-macro", "2024-macro"])
def test_editions_equal_the_official_code(shared, name):
    folder, (edition, average) = shared / "metrics", name.split("-")
    options = ("--edition", edition, "--average", average, "--classes", 13, "--json")
    ours = json.loads(call(main, folder / "reference", folder / "prediction", *options).stdout)
    expected = json.loads((folder / "expected.json").read_text())[name]
    assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_the_frame_rule_by_hand():
    reference = labels((0, 0, 0, 0), (1, 0, 0, 0), (2, 0, 0, 0), (2, 1, 90, 0))
    prediction = labels((0, 0, 20, 0), (1, 0, 40, 0), (2, 1, 90, 0), (50, 0, 0, 0))
    scores = score([(reference, prediction)], 13)
    assert pytest.approx((3 / 4, (1 / 3 + 1) / 2, 15, (2 / 3 + 1) / 2)) == (scores.ER, scores.F, scores.LE, scores.LR)


def test_distance_decides_a_hit_only_from_2024():
    reference = labels((0, 0, 0, 0, 1.0), (1, 0, 0, 0, 2.0), (10, 1, 0, 0, 1.0))
    prediction = labels((0, 0, 0, 0, 1.5), (1, 0, 0, 0, 5.0))
    recent, older = (
        summarize(count(reference, prediction, 2, edition), edition, "micro") for edition in ("2024", "2023")
    )
    assert pytest.approx((0.5, 1.75, 1.0)) == (recent.F, recent.DE, recent.RDE)
    assert (older.F, older.DE) == (1, 1.75)


@given(ROWS, ROWS, st.randoms())
def test_row_order_does_not_matter(reference, prediction, random):
    first = score([(labels(*reference), labels(*prediction))], 2)
    random.shuffle(reference)
    second = score([(labels(*reference), labels(*prediction))], 2)
    assert pytest.approx((second.LR, second.LE), abs=1e-4) == (first.LR, first.LE)
    if reference:
        perfect = score([(labels(*reference), labels(*reference[::-1]))], 2)
        assert (perfect.ER, perfect.F) == (0, 1)


@given(ROWS, ROWS)
def test_matching_is_hungarian(first, second):
    reference, prediction = (labels(*((0, 0, *row[2:]) for row in rows)) for rows in (first, second))
    angles = angle_between(reference.directions[:, None], prediction.directions[None])
    assert match(reference, prediction).angle.sum() == pytest.approx(
        angles[linear_sum_assignment(angles)].sum(), abs=1e-5
    )


@pytest.mark.parametrize("errors", [[3, 9], [1, 2, 4, 8, 16]])
def test_the_jackknife_of_a_mean_is_students_interval(errors):
    files = [count(labels((0, 0, 0, 0)), labels((0, 0, error, 0)), 1) for error in errors]
    expected = stats.t.interval(0.95, len(errors) - 1, np.mean(errors), stats.sem(errors))
    assert jackknife(files, "frame", "micro")["LE"] == pytest.approx(expected, rel=1e-5)


def test_a_missing_prediction_is_all_missed(tmp_path):
    (tmp_path / "truth/room").mkdir(parents=True)
    for name in "ab":
        (tmp_path / f"truth/room/{name}.csv").write_text("0,0,0,10,0\n")
    (tmp_path / "found").mkdir()
    shutil.copy(tmp_path / "truth/room/a.csv", tmp_path / "found")
    result = call(main, tmp_path / "truth", tmp_path / "found", "--json")
    assert json.loads(result.stdout)["LR"] == 0.5
    assert "missing" in result.stderr
    assert "50.0%" in call(main, tmp_path / "truth", tmp_path / "found").stdout


def test_empty_sides(tmp_path):
    (tmp_path / "none.csv").touch()
    (tmp_path / "one.csv").write_text("0,5,0,10,0\n")
    for edition in ("frame", "2020", "2021", "2023", "2024"):
        result = call(main, tmp_path / "none.csv", tmp_path / "one.csv", "--json", "--edition", edition)
        assert json.loads(result.stdout)["F"] == 0
    assert_refused(call(main, tmp_path / "one.csv", tmp_path / "one.csv", "--classes", 3), "line 1", "'5'")
    assert_refused(call(main, tmp_path / "one.csv", tmp_path / "no.csv"), "does not exist")
