"""The TensorRT back end: on the stand-in, or with --real-gpu on hardware."""

import gc
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import seld
from gpu import nvidia_double as double
from seld.backends.tensorrt import backend
from seld.backends.tensorrt.cache import cache_folder
from seld.backends.tensorrt.gpu import open_gpu
from seld.board import check
from seld.cli import run
from seld.model.file import starter_model
from seld.scoring.labels import Labels
from seld.scoring.metrics import score
from seld_bench import cli as bench
from seld_export.cli import export
from support import all_frames, assert_refused, call

LIVE = range(0, 288_000, 2_400)


def load(**options):
    return seld.load(starter_model("fp32"), "tensorrt", **options)


def agreement(first, second):
    return score([(Labels.from_frames(first), Labels.from_frames(second))], 12).F


@pytest.mark.cuda_only
def test_a_graph_replays_into_mapped_memory():
    gpu = open_gpu()
    with gpu.current():
        stream, (array, address) = gpu.cuda.Stream(), gpu.mapped_array((64,))
        array[:] = 1
        graph = gpu.capture(stream, lambda: gpu.cuda.memset_d8_async(address, 0, array.nbytes, stream) or True)
        stream.synchronize()
        assert array.all()  # recording runs nothing
        for _ in range(2):
            array[:] = 1
            gpu.launch(graph, stream)
            stream.synchronize()
            assert not array.any()
        gpu.discard(graph)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_files_and_live_audio_agree_with_the_cpu(demo_audio, precision):
    expected = all_frames(seld.load(starter_model(precision), "cpu"), demo_audio)
    with seld.load(starter_model(precision)) as detector:
        assert detector.backend == "tensorrt"
        for cuts in ((), LIVE, (7_000, 100_000)):
            assert agreement(all_frames(detector, demo_audio, cuts=cuts), expected) > 0.97


def test_a_reused_runner_starts_fresh(demo_audio):
    with load() as detector:
        first = all_frames(detector, demo_audio, cuts=LIVE)
        detector.stream().push(demo_audio[: 2_400 * 33])  # dropped half way, on the other turn
        assert all_frames(detector, demo_audio, cuts=LIVE) == first


def test_threads_have_their_own_state(demo_audio):
    with load() as detector, ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: all_frames(detector, demo_audio, cuts=LIVE), range(3)))
        assert results == [all_frames(detector, demo_audio, cuts=LIVE)] * 3


def test_engines_are_built_once_and_rebuilt_when_damaged(builds):
    with ThreadPoolExecutor(2) as pool:  # the lock is on a file, as between processes
        for detector in pool.map(lambda _: load(), range(2)):
            detector.close()
    assert builds == [1, 32]
    (live,) = cache_folder().glob("*.1.engine")
    live.write_bytes(live.read_bytes()[:-1])
    load().close()
    assert builds == [1, 32, 1]


def test_a_closed_detector_says_so(demo_audio):
    with load() as detector:
        stream = detector.stream()
    for attempt in (detector.stream, lambda: stream.push(demo_audio)):
        with pytest.raises(seld.BackendError, match="closed"):
            attempt()


def test_the_board_report_reaches_the_benchmark(tmp_path, monkeypatch):
    monkeypatch.setattr(check, "TIMED_SECONDS", 0.01)
    call(run.main, "--check", "--output", tmp_path / "board.json")
    report = json.loads((tmp_path / "board.json").read_text())
    assert [each["subject"] for each in report["findings"]] == [
        "JetPack",
        "TensorRT",
        "CUDA",
        "power mode",
        "microphones",
    ]
    on_gpu = [each for each in report["measurements"] if each["backend"] == "tensorrt"]
    assert [each["precision"] for each in on_gpu] == ["fp32", "fp16", "int8"]
    assert on_gpu[0]["score_difference"] < 1e-3
    shown = call(
        bench.main, starter_model(), "--rival", "none", "--seconds", 0.01, "--board", tmp_path / "board.json"
    ).stdout
    assert f"| fp16 | tensorrt | {on_gpu[1]['latency']['median_ms']:.3f} |" in shown


@pytest.mark.stand_in
def test_a_live_step_is_one_launch_and_one_wait(machine, demo_audio):
    with load() as detector:
        stream = detector.stream()
        machine.calls.clear()
        stream.push(demo_audio[:2_400])
        assert machine.calls == Counter(launch=1, synchronize=1, pop=1)
        machine.calls.clear()
        stream.push(demo_audio[: 2_400 * 64])
        assert machine.calls == Counter(enqueue=2, synchronize=2, pop=2)


@pytest.mark.stand_in
def test_everything_is_released(machine, demo_audio):
    with load() as detector:
        for _ in range(3):
            detector.detect(demo_audio[:24_000], 24_000)
        assert machine.alive["stream"] == 1
    gc.collect()
    assert +machine.alive == Counter()
    assert (machine.misuse, machine.local.depth) == ([], 0)


@pytest.mark.stand_in
def test_another_version_or_gpu_gets_its_own_engines(machine, builds, monkeypatch):
    load().close()
    monkeypatch.setattr(double.tensorrt, "__version__", "10.13.3")
    load().close()
    open_gpu().name = "Another"
    load().close()
    assert builds == [1, 32] * 3
    plans = backend.EngineCache(starter_model("fp32").read_bytes(), "TensorRT 10.13.3 on Another")
    plans.write(32, b"stale\n")  # whole, but refused by TensorRT
    load().close()
    assert builds[6:] == [32]


@pytest.mark.stand_in
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no GPU", "no usable GPU"),
        ("wrong answers", "disagrees with the CPU"),
        ("half state", "state_0"),
        ("no memory", "short of memory"),
        ("allocation", "CUDA failed"),
        ("bad enqueue", "could not run"),
        ("bad launch", "CUDA_ERROR_INVALID_VALUE"),
        ("old", "JetPack 6.1"),
    ],
)
def test_tensorrt_never_falls_back_and_auto_says_why(machine, demo_file, monkeypatch, tmp_path, fault, cause):
    machine.faults.add(fault)
    if fault == "old":
        monkeypatch.setattr(double.tensorrt, "__version__", "8.6.2")
    forced = call(run.main, demo_file, "--backend", "tensorrt")
    assert (forced.exit_code, forced.stdout) == (1, "")
    assert cause in forced.stderr.splitlines()[-1]
    detector = seld.load()
    assert detector.backend == "cpu"
    assert cause in detector.description
    assert not list(cache_folder().glob("*.engine"))
    monkeypatch.setattr(check, "TIMED_SECONDS", 0.01)
    report = call(run.main, "--check", "--model", starter_model(), "--output", tmp_path / "board.json").stdout
    assert any(line.startswith("FAIL") and cause in line and "Remedy" in line for line in report.splitlines())


@pytest.mark.stand_in
def test_an_engine_that_cannot_be_captured_still_runs(machine, demo_audio):
    machine.faults.add("not capturable")
    with load() as detector:
        assert detector.detect(demo_audio, 24_000)[-1].label == "knock"
    assert machine.calls["launch"] == 0


@pytest.mark.stand_in
def test_engine_files_of_both_routes_run_and_are_timed(builds, demo_file, tmp_path):
    model, engines = starter_model("fp32"), {name: tmp_path / f"{name}.engine" for name in ("onnx", "torch", "long")}
    for name, path in engines.items():
        path.write_bytes(double.plan(model.read_bytes(), 2 if name == "long" else 1, numbered=name == "torch"))
    with load(engine=engines["torch"]) as detector:
        assert detector.detect(demo_file)[-1].label == "knock"
    assert builds == []
    assert_refused(call(run.main, demo_file, "--model", model, "--engine", engines["long"]), "does not match")
    assert_refused(call(run.main, demo_file, "--engine", model), "not an engine")
    routes = ("--engine", engines["onnx"], "--engine", engines["torch"])
    shown = call(bench.main, model, *routes, "--rival", "none", "--seconds", 0.01).stdout
    assert "tensorrt, onnx.engine" in shown
    assert "tensorrt, torch.engine" in shown


@pytest.mark.stand_in
@pytest.mark.parametrize(("shape", "dtype"), [((1, 2_400, 3), np.float32), ((1, 2_400, 4), np.int32)])
def test_the_stand_in_rejects_wrong_buffers(shape, dtype):
    with open_gpu().current():
        context = double.ICudaEngine(starter_model().read_bytes(), 1, False).create_execution_context()
        array = double.Pycuda().pagelocked_empty(shape, dtype, mem_flags=2)
        with pytest.raises(AssertionError):
            context.set_tensor_address("audio", array.base.get_device_pointer())


@pytest.mark.hardware
@pytest.mark.parametrize("route", ["onnx", "torch-tensorrt"])
def test_each_route_on_hardware(demo_file, tmp_path, route):
    if route != "onnx":
        pytest.importorskip("torch_tensorrt")
    result = call(export.main, "--via", route, "--output", tmp_path / "m.onnx", "--engine", tmp_path / "m.engine")
    assert result.exit_code == 0, result.stderr
    with seld.load(tmp_path / "m.onnx", engine=tmp_path / "m.engine") as detector:
        assert detector.detect(demo_file)[-1].label == "knock"


@pytest.mark.hardware
def test_it_runs_beside_torch_and_exits_cleanly(demo_file):
    code = (
        "import sys, torch, seld; x = torch.ones(9, device='cuda' if torch.cuda.is_available() else 'cpu');"
        "print(len(seld.load(backend='tensorrt').detect(sys.argv[1])) > 0, x.sum().item())"
    )
    result = subprocess.run([sys.executable, "-c", code, demo_file], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "True 9.0\n", "")
