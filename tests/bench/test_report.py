import json
import shutil

import msgspec
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from seld.model.file import ModelFile, starter_model
from seld.scoring.metrics import Scores
from seld_bench import study
from seld_bench.cli import main
from seld_bench.pages.sections import sections
from seld_bench.report import Report, Trained, read_trained
from seld_bench.sizes import measure_size
from seld_bench.subjects import _export_untrained
from seld_train.checkpoint import Checkpoint
from seld_train.cli import data
from seld_train.networks.memory import Memory
from seld_train.networks.papers.seldnet import SeldnetSettings
from seld_train.recipe import Recipe, TrainingSettings
from seld_train.scenes.settings import SceneSettings
from support import assert_refused, call

NAME = "<b>$a|_b$.onnx"


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, sounds):
    folder = tmp_path_factory.mktemp("labelled") / "mine"
    call(data.main, "render", sounds / "events", "--output", folder, "--count", 4, "--seconds", 8)
    return folder


@pytest.fixture(scope="module")
def saved(tmp_path_factory, labelled):
    folder = tmp_path_factory.mktemp("report")
    shutil.copy(starter_model(), folder / NAME)
    result = call(main, folder / NAME, "--data", labelled, "--seconds", 0.05, "--output", folder)
    assert result.stdout == (folder / "report.md").read_text()
    return folder


def test_a_model_is_compared_with_seldnet_in_one_run(saved):
    ours, *rivals = Report.read(saved / "report.json").rows
    assert [(row.name, row.precision) for row in rivals] == [("seldnet", "fp32"), ("seldnet", "int8")]
    ratio = min(row.latency.median_ms for row in rivals) / ours.latency.median_ms
    assert f"| {ratio:.1f}x |" in (saved / "report.md").read_text()
    assert (ours.precision, ours.executed, ours.look_ahead) == ("int8", "int8+fp32", 0.2)
    assert 30 < ours.memory_megabytes < 200
    assert ours.accuracy["mine"].F > 0.4  # its classes are in another order than the model's


def test_sizes_equal_pytorchs_counts(saved):
    size, network = Report.read(saved / "report.json").rows[0].size, Checkpoint.load().network
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 2_400, 4), Memory())
    assert size.update_macs == pytest.approx(counter.get_total_flops() / 2, rel=1e-3)
    assert size.trunk_parameters + size.head_parameters == sum(each.numel() for each in network.parameters())
    assert size.file_megabytes == starter_model().stat().st_size / 1e6


def test_a_windowed_network_with_grus_is_counted(tmp_path):
    settings = SeldnetSettings(window=10)
    model = ModelFile.parse(_export_untrained(settings, 13, "fp32"), tmp_path)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        settings.build(13).eval()(torch.zeros(1, 24_000, 4), Memory())
    assert measure_size(model.graph, model.info).second_macs == pytest.approx(counter.get_total_flops() / 2, rel=1e-3)


def test_names_stay_text_and_the_page_stands_alone(saved):
    page = (saved / "report.html").read_text()
    assert "&lt;b&gt;$a|_b$" in page
    assert "<b>" not in page
    assert page.count("src=") == page.count('src="data:') == 1
    assert r"| \<b\>\$a\|\_b\$.onnx |" in (saved / "report.md").read_text()


@pytest.mark.parametrize(
    ("plant", "figure"),
    [
        (lambda row: row["accuracy"]["mine"].update(F=row["accuracy"]["mine"]["F"] - 0.01), "F on mine"),
        (lambda row: row["accuracy"]["mine"].update(LE=99), "LE on mine"),
        (lambda row: row["size"].update(file_megabytes=row["size"]["file_megabytes"] * 1.02), "file MB"),
        (lambda row: row["size"].update(fused_layers=41), "fused layers"),
        (lambda row: row.update(name="another"), "median ms"),
        (lambda row: row["latency"].update(median_ms=99), None),
    ],
)
def test_a_planted_regression_fails(saved, tmp_path, plant, figure):
    report = json.loads((saved / "report.json").read_text())
    report["rows"][0]["size"]["fused_layers"] = 40  # also where there is no builder
    (tmp_path / "before.json").write_text(json.dumps(report))
    plant(report["rows"][0])
    (tmp_path / "after.json").write_text(json.dumps(report))
    result = call(main, "--load", tmp_path / "after.json", "--against", tmp_path / "before.json")
    assert result.stdout.count("REGRESSION") == result.exit_code == bool(figure)
    if figure:
        assert_refused(result, figure)


def test_bad_arguments_are_named(saved, tmp_path):
    (tmp_path / "a.json").write_text('{"format": 1}')
    for arguments, cause in {
        ("--load", tmp_path / "a.json"): "machine",
        (tmp_path / "a.json",): "not an ONNX model",
        ("--against", saved / "report.json", "--output", saved): "replace",
        ("--load", saved / "report.json", "--heads"): "measures nothing",
    }.items():
        assert_refused(call(main, *arguments), cause)


def test_long_runs_that_are_missing_or_unconverged_say_so(saved):
    report, scores = Report.read(saved / "report.json"), Scores(0.5, 0.25, 20, 0.5)
    runs = [
        Trained("networks", name, 0, "a CPU", 30, 120, [(10, 20, 0.1), (20, 40, 0.2), (30, 60, last)], scores, "rooms")
        for name, last in {"seldnet": 0.205, "einv2": 0.3, "pldiset": 0.0}.items()
    ]
    rows = [msgspec.structs.replace(report.rows[0], group="network")]
    tables = sections(msgspec.structs.replace(report, rows=rows, trained=runs))
    table = next(each for each in tables if "same scenes" in each.title)
    assert {row[0]: row[3] for row in table.rows} == {
        "seldnet": "yes",
        "ein": "not measured",
        "einv2": "no",
        "pldiset": "no",
    }


def test_the_study_trains_each_run_once(sounds, labelled, tmp_path, monkeypatch):
    assert len({(name, recipe.training.seed) for _, name, recipe in study.planned()}) == 10
    training = TrainingSettings(steps=4, batch_size=2, workers=0, validate_every=2, validation_clips=2)
    recipe = Recipe(None, SeldnetSettings(channels=4, window=10), SceneSettings(f"{sounds}/events"), (), training)
    monkeypatch.setattr(study, "planned", lambda: [("networks", "seldnet", recipe)])
    for _ in range(2):
        assert call(study.main, labelled, "--runs", tmp_path, "--results", tmp_path / "a.json").exit_code == 0
    (run,) = read_trained(tmp_path / "a.json")
    assert (run.examples, [point[0] for point in run.curve]) == (8, [2, 4])
    timed = msgspec.structs.replace(training, steps=None, minutes=60, validate_every=None)
    recipe = msgspec.structs.replace(recipe, training=timed)
    more = ("--minutes", round(run.minutes + 0.02, 2))
    assert call(study.main, labelled, *more, "--runs", tmp_path, "--results", tmp_path / "a.json").exit_code == 0
    (longer,) = read_trained(tmp_path / "a.json")
    assert longer.steps > run.steps
