import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

import seld
from seld.cli import ahead
from seld.cli.run import main
from support import BIN, call, eventually, records

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only there are processes forked")
in_processes_and_threads = pytest.mark.parametrize("threads", [1, 2])


@in_processes_and_threads
def test_they_give_the_same_output_in_the_same_order(tmp_path, demo_audio, threads):
    for index in range(7):
        soundfile.write(tmp_path / f"{index}.wav", np.tile(demo_audio[index * 9_000 :], (3 - index % 3, 1)), 24_000)
    (tmp_path / "3.wav").write_text("not audio")
    damaged = np.tile(demo_audio, (3, 1))
    damaged[-1] = np.nan
    soundfile.write(tmp_path / "5.wav", damaged, 24_000, "FLOAT")
    one, several = (call(main, tmp_path, "--threads", threads, "--jobs", jobs) for jobs in (1, 3))
    assert (several.exit_code, several.stdout, several.stderr) == (1, one.stdout, one.stderr)
    assert several.stderr.count("error:") == 2
    assert len({event["file"] for event in records(several.stdout)}) == 6


@in_processes_and_threads
def test_workers_stop_when_their_results_are_not_wanted(demo_file, monkeypatch, threads):
    monkeypatch.setattr(ahead, "_CHUNK_FRAMES", 1)
    monkeypatch.setattr(ahead, "_MOST_CHUNKS", 2)
    detector, running = seld.load(backend="cpu", threads=threads), threading.active_count()
    with ahead.frames_of_each(detector, [demo_file] * 12, jobs=2) as results:
        assert len(multiprocessing.active_children()) == 2 * detector.survives_fork
        next(results)  # skipped, as a file is whose output another has taken
        for _ in range(4):
            assert list(next(results)) == list(detector.frames(demo_file))
    assert threading.active_count() == running
    assert not multiprocessing.active_children()


@pytest.fixture
def busy(tmp_path, demo_file):
    """A long run that writes into `out`, and its two workers."""
    for index in range(2_000):
        (tmp_path / f"{index}.wav").symlink_to(demo_file)
    command = [BIN / "seld-run", tmp_path, "--backend", "cpu", "--jobs", "2", "--output", tmp_path / "out/a.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        eventually(lambda: any(path.stat().st_size > 1_000 for path in tmp_path.glob("out/.*")))
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert len(workers) == 2
        yield process, list(map(int, workers))
        process.kill()


def last_words(process):
    """Standard error ends only when the workers, who share it, have ended too."""
    return process.communicate(timeout=30)[1].strip()


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_all_of_them_ends_the_run_quietly(busy, tmp_path, number):
    process, _ = busy
    os.killpg(process.pid, number)
    assert (last_words(process), process.returncode) == ("", 128 + number)
    assert not list((tmp_path / "out").iterdir())


@linux_only
def test_workers_end_with_a_parent_that_is_killed(busy):
    busy[0].kill()
    assert last_words(busy[0]) == ""


@linux_only
def test_a_killed_worker_fails_the_run_in_one_line(busy, tmp_path):
    process, workers = busy
    os.kill(workers[0], signal.SIGKILL)
    assert last_words(process).endswith(".wav: the process that worked on it was killed, or crashed")
    assert process.returncode == 1
    assert not list((tmp_path / "out").iterdir())
