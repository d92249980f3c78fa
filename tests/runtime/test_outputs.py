import csv
import io

import pytest
from matplotlib.image import imread

from seld.cli.run import main
from support import assert_refused, call, model_with, records

ODD = "<b>=1+1/#$^$"


def test_several_outputs_at_once(tmp_path, demo_file):
    model = model_with(tmp_path / "m.onnx", classes=[*"abc", ODD, *"efghijkl"])
    names = ("a.jsonl", "a.CSV", "a.txt", "a.selections.txt", "a.png")
    result = call(
        main, demo_file, "--model", model, *(part for name in names for part in ("--output", tmp_path / name))
    )
    assert (result.exit_code, result.stdout) == (0, "")
    knock = records((tmp_path / "a.jsonl").read_text())[-1]
    assert knock["class"] == ODD
    assert list(csv.DictReader(io.StringIO((tmp_path / "a.CSV").read_text())))[-1] == {
        k: str(v) for k, v in knock.items()
    }
    start, end, label = (tmp_path / "a.txt").read_text().splitlines()[-1].split("\t")
    assert (float(start), float(end), label) == (knock["start"], knock["end"], f"{ODD} at {knock['azimuth']:.0f}")
    raven = list(csv.DictReader(io.StringIO((tmp_path / "a.selections.txt").read_text()), delimiter="\t"))
    assert [row["Selection"] for row in raven] == [str(index + 1) for index in range(len(raven))]
    assert (raven[-1]["Annotation"], float(raven[-1]["Begin Time (s)"])) == (ODD, knock["start"])
    assert imread(tmp_path / "a.png").shape[:2] == (700, 1_000)


def test_labels_of_several_inputs_go_in_a_folder(tmp_path, demo_file):
    (tmp_path / "other.wav").write_bytes(demo_file.read_bytes())
    inputs = (demo_file, tmp_path / "other.wav")
    assert_refused(call(main, *inputs, "--output", tmp_path / "a.txt"), "--output DIR")
    call(main, *inputs, "--format", "raven", "--output", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["demo.selections.txt", "other.selections.txt"]


def test_thresholds_and_the_class_filter(tmp_path, demo_file):
    def classes(*options):
        return {event["class"] for event in records(call(main, demo_file, *options).stdout)}

    assert classes("--classes", "Knock, siren") == {"knock", "siren"}
    (tmp_path / "a.toml").write_text('classes = ["knock", "siren"]\n[thresholds]\nSiren = 1.0\n')
    assert classes("--config", tmp_path / "a.toml") == {"knock"}
    assert classes("--threshold", 1, "--threshold", "siren=0.5") == {"siren"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--classes", "owl"), "no class 'owl'"),
        (("--threshold", "dog=2"), "at most 1"),
        (("--threshold", "high"), "CLASS=NUMBER"),
        (("--yaw", 999), "--yaw"),
        (("--array", "tin-can"), "respeaker-usb"),
        (("--format", "picture"), "--output"),
        (("--web", "--web-address", "0.0.0.0:0"), "--web-token"),
        (("--mqtt", "mqtt://me:secret@127.0.0.1:1/a/#"), "must look like"),
    ],
)
def test_bad_options_are_named(demo_file, options, cause):
    result = call(main, demo_file, *options)
    assert_refused(result, cause)
    assert "secret" not in result.stderr
