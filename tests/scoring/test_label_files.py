import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seld.conventions import to_angles
from seld.errors import LabelError
from seld.scoring.reading import read_labels

SPREADSHEETS = {
    "as it is": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "german": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "capitals": str.upper,
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "titled": lambda text: "Room 4, take 2,,,\n,,,,\n" + text.replace("\n", ",,\n\n"),
    "indented": lambda text: "".join(f",{line}\n" for line in text.splitlines()),
}
FIRST_ROWS = {  # frame, class, azimuth, elevation, metres
    "2019_reference.csv": (3, 8, -10, -10, 2),
    "2019_output.csv": (3, 8, -11, -11, None),
    "2020_reference.csv": (10, 5, 26, 2, None),
    "2020_output_polar.csv": (11, 5, 20.25, -6.87, None),
    "2020_output_cartesian.csv": (22, 7, -141.31, 0.85, None),
    "2023_output_polar.csv": (7, 1, 165.48, 3.71, None),
    "2024_output_cartesian_metres.csv": (37, 9, -4.29, -15.65, 1.21),
    "spatialscaper_reference_metres.csv": (7, 2, 107, -20, 2.676),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"

    def read(text, *arguments, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_labels(path, *arguments, **options)

    return read


def first_row(found):
    distance = None if found.distances is None else found.distances[0]
    return (found.frames[0], found.classes[0], *to_angles(found.directions[0]), distance)


@pytest.mark.parametrize("name", FIRST_ROWS)
def test_every_layout_however_it_is_saved(shared, read, name):
    text, layout = (shared / "labels" / name).read_text(), "no-track-20ms" if name == "2019_output.csv" else None
    clean = read(text, layout)
    assert first_row(clean) == pytest.approx(FIRST_ROWS[name], abs=0.01)
    for save in SPREADSHEETS.values():
        saved = read(save(text), layout)
        np.testing.assert_array_equal(saved.frames, clean.frames)
        np.testing.assert_array_equal(saved.directions, clean.directions)


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("4,1,2,-30,10,250", (4, 1, -30, 10, 2.5)),
        ("4.0,1.0,2.0,-30.0,10.0", (4, 1, -30, 10, None)),
        ("4,1,0,0,1,0,0", (4, 1, 90, 0, None)),
        ("frame,class,source,azimuth,distance,onscreen\n4,1,2,-30,250,1", (4, 1, -30, 0, 2.5)),
        ("Class,Frame,Elevation (deg),Azimuth (deg),Note\n1,4,10,-30,loud", (4, 1, -30, 10, None)),
    ],
)
def test_other_layouts(read, text, row):
    assert first_row(read(text)) == pytest.approx(row)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,0,1,0,1", "may be x, y, z.*--layout"),
        ("0,1,0,90,0,25", "m or cm.*--layout"),
        ("0,1,0,90,0\n1,1,0,90", "line 2: has 4 columns"),
        ("0,1,0,90,0\n1,dog,0,90,0", "line 2: 'dog'"),
        ("0,1,0,0,120", "elevation"),
        ("0.5,1,0,0,0", "frame"),
        ("1e30,1,0,0,0", "frame"),
        ("0,1,0,nan,0", "not a number"),
        ("0,1,0,0,0,0,0", "length zero"),
        ("cough,0,9999999,0,0,2", "limit"),
        ("dear diary", "no rows of labels"),
        ("0,1,0,90,0".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_file_names_its_cause(read, text, cause):
    with pytest.raises(LabelError, match=cause):
        read(text, option="--layout")


def test_the_option_settles_it(read):
    assert first_row(read("0,1,0,1,0,1", "xyz")) == pytest.approx((0, 1, 0, 45, None))
    reference = read("cough,0.1,0.35,0,0,2")
    assert reference.frames.tolist() == [1, 2, 3]
    with pytest.raises(LabelError, match="20 or 100 ms"):
        read("9,8,0,0", answers=reference)
    assert read("9,8,0,0", "no-track-20ms", answers=reference).frames.tolist() == [1]


@given(
    st.lists(
        st.tuples(*(st.integers(*ends) for ends in ((0, 9999), (0, 13), (-1, 9), (-179, 179), (-89, 89)))), min_size=1
    ),
    st.sampled_from(list(SPREADSHEETS)),
)
def test_rows_survive_a_spreadsheet(read, rows, style):
    found = read(SPREADSHEETS[style]("".join(",".join(map(str, row)) + "\n" for row in rows)))
    table = np.stack([found.frames, found.classes, found.sources, *to_angles(found.directions)], 1)
    np.testing.assert_allclose(table, rows, atol=1e-6)


@settings(max_examples=300)
@given(st.text('0123456789,,,,;.-e\t\n" xaz', max_size=60))
def test_any_text_is_read_or_refused(read, text):
    try:
        found = read(text)
    except LabelError:
        return
    np.testing.assert_allclose(np.linalg.norm(found.directions, axis=1), 1)
