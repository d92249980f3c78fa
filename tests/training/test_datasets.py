import os
import tracemalloc
from itertools import islice

import msgspec
import numpy as np
import pytest
import soundfile

from seld.conventions import plane_wave_gains
from seld.errors import SeldError
from seld_train.cli.data import main
from seld_train.data.datasets import Dataset
from seld_train.data.sources import open_source
from seld_train.recipe import Recipe
from support import arriving, call

NOISE = np.random.default_rng(0).standard_normal(96_000) * 0.05


def add(root, name, subfolder="", azimuth=40, order=(0, 1, 2, 3), rate=24_000, dipole_gain=1.0, rows=None):
    """A 2 s recording of one still source of class 8, laid out as DCASE's are."""
    audio = (arriving(NOISE[: 2 * rate], azimuth, 20) * [1, dipole_gain, dipole_gain, dipole_gain])[:, order]
    for folder in ("foa_dev", "mic_dev", "metadata_dev"):
        (root / folder / subfolder).mkdir(parents=True, exist_ok=True)
    soundfile.write(root / "foa_dev" / subfolder / f"{name}.wav", audio, rate)
    soundfile.write(root / "mic_dev" / subfolder / f"{name}.wav", audio[:99], rate)
    rows = rows or "".join(f"{frame},8,0,{azimuth},20\n" for frame in range(20))
    (root / "metadata_dev" / subfolder / f"{name}.csv").write_text(rows)


def source(split="train", **recipe):
    return open_source(msgspec.convert(recipe, Recipe), split)


@pytest.mark.parametrize(
    ("name", "train", "validation", "test", "ninth"),
    [
        ("tau2020", {3, 4, 5, 6}, {2}, {1}, "footsteps"),
        ("tau2021", {1, 2, 3, 4}, {5}, {6}, "male_scream"),
        ("starss22", {3}, {3}, {4}, "music"),
        ("starss23", {3}, {3}, {4}, "music"),
    ],
)
def test_published_splits_and_classes(tmp_path, name, train, validation, test, ninth):
    for fold in train | validation | test:
        for room in (1, 2):
            add(tmp_path, f"fold{fold}_room{room}_mix001", "" if name == "tau2020" else f"dev-{fold}-tau")
    dataset = Dataset(tmp_path, name)
    splits = [dataset.split(split) for split in ("train", "validation", "test")]
    assert [{each.fold for each in split} for split in splits] == [train, validation, test]
    assert sum(map(len, splits)) == len(dataset.recordings) == len({each for split in splits for each in split})
    assert dataset.classes[8] == ninth
    with pytest.raises(SeldError, match=r"recordings\.dataset"):
        source(classes=["a"], recordings={"folder": str(tmp_path)})


@pytest.mark.parametrize("augment", ["rotate", "swap", "none"])
def test_tau_2019_arrives_as_24_khz_sn3d_with_true_labels(tmp_path, augment):
    rows = "sound_event_recording,start_time,end_time,ele,azi,dist\ncough,0,2,20,40,2\n"
    add(tmp_path, "split3_ir0_ov1_1", rate=48_000, dipole_gain=3**0.5, rows=rows)
    data = source(recordings={"folder": str(tmp_path), "dataset": "tau2019", "augment": augment})
    for audio, classes, directions, _ in islice(data.examples(np.random.default_rng(0), 30), 3):
        assert audio.shape == (72_000, 4)
        assert [data.classes[index] for index in classes[classes >= 0]] == ["cough"] * 20
        gains = audio.T @ audio[:, 0] / (audio[:, 0] @ audio[:, 0])
        np.testing.assert_allclose(gains, plane_wave_gains(directions[0, 0]), atol=1e-3)


def test_an_arrays_raw_scenes_train_and_check_as_ambix(tmp_path, sounds):
    call(
        main,
        "render",
        sounds / "events",
        "--output",
        tmp_path,
        "--array",
        "minidsp-uma-8",
        "--count",
        4,
        "--overlap",
        1,
    )
    assert soundfile.info(tmp_path / "mic/mix0000.flac").channels == 7
    report = call(main, "check", tmp_path, "--array", "minidsp-uma-8").stdout
    assert "4 files" in report
    assert "in the order" not in report
    data = source(recordings={"folder": str(tmp_path), "array": "minidsp-uma-8"})
    example = next(data.examples(np.random.default_rng(0), 200))
    assert example.audio.shape == (480_000, 4)
    assert not example.audio[:, 2].any()
    assert not example.directions[..., 2].any()


def test_recordings_mix_with_scenes_by_weight(tmp_path, sounds):
    add(tmp_path, "fold3_room1_mix001")
    recordings = [{"folder": str(tmp_path), "dataset": "starss23", "weight": 3}]
    data = source(recordings=recordings, scenes={"events": str(sounds / "events")})
    examples = list(islice(data.examples(np.random.default_rng(0), 20), 80))
    assert 50 < sum((each.classes == 8).any() for each in examples) < 70
    assert {data.classes[index] for each in examples for index in each.classes[each.classes >= 0]} == {"music", "knock"}
    assert len({tuple(array.shape for array in each) for each in examples}) == 1


def test_memory_does_not_grow_with_the_data(tmp_path):
    peaks = []
    for files in (30, 300):
        root = tmp_path / str(files)
        add(root, "mix")
        for index in range(files):
            for folder, suffix in (("foa_dev", "wav"), ("metadata_dev", "csv")):
                os.link(root / folder / f"mix.{suffix}", root / folder / f"mix{index}.{suffix}")
        tracemalloc.start()
        data = source(classes=list("abcdefghi"), recordings={"folder": str(root)})
        assert sum(1 for _ in islice(data.examples(np.random.default_rng(0), 20), 300)) == 300
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.15 * peaks[0]


@pytest.mark.parametrize(("order", "named"), [((0, 3, 1, 2), "W, X, Y, Z"), ((0, 3, 2, 1), "W, X, Z, Y")])
def test_check_names_a_wrong_channel_order(tmp_path, order, named):
    for azimuth in (-130, -40, 10, 100):
        add(tmp_path, f"mix{azimuth}", azimuth=azimuth, order=order)
    result = call(main, "check", tmp_path)
    assert result.exit_code == 1
    assert f"in the order {named}" in result.stdout
    assert "mix100.wav: its labels are" in result.stdout


@pytest.mark.parametrize(("labelled", "status"), [(40, 0), (-100, 1)])
def test_check_hears_a_steady_tone_by_its_onset(tmp_path, labelled, status):
    add(tmp_path, "horn", azimuth=labelled)
    time = np.arange(48_000) / 24_000
    tone = 0.1 * np.sin(2 * np.pi * 440 * time)
    room = arriving(3 * tone * (time >= 0.1), 150, 20)  # comes later, and drowns the direct sound
    soundfile.write(tmp_path / "foa_dev/horn.wav", arriving(tone, 40, 20) + room, 24_000)
    assert call(main, "check", tmp_path).exit_code == status


def test_check_counts_and_finds_broken_files(tmp_path):
    add(tmp_path, "good")
    assert call(main, "check", tmp_path).exit_code == 0
    for name in ("cut", "unlabelled", "silent"):
        add(tmp_path, name)
    add(tmp_path, "long", rows="0,1,0,0,0\n0,2,0,0,0\n99,1,0,0,0\n")
    os.truncate(tmp_path / "foa_dev/cut.wav", 9_999)
    (tmp_path / "metadata_dev/unlabelled.csv").unlink()
    (tmp_path / "foa_dev/silent.wav").unlink()
    report = " ".join(call(main, "check", tmp_path, "--dataset", "starss23").stdout.split())
    for expected in ("music 2.0", "2 2.5%", "problems: 4", "truncated", "no label file", "no audio file", "9.9 s"):
        assert expected in report


def test_check_passes_measured_rooms(shared):
    result = call(main, "check", shared / "scenes")
    assert "32 files" in result.stdout
    assert result.exit_code == 0
