import errno
import os
import signal
import subprocess
import sys
import threading
from datetime import datetime

import numpy as np
import pytest
import soundfile

from seld.arrays.catalogue import AMBIX
from seld.cli.run import main
from seld.live.outputs import log
from seld.live.outputs.background import Background, Output
from seld.live.outputs.clips import Clips
from seld.live.sensor import Sensor
from seld.live.sources import Block
from seld.outputs.destinations import Destination
from seld.scoring.reading import read_labels
from support import BIN, CHECKOUT, call, eventually, records


class Blocks:
    """A source that began at the Unix time 1000, and loses the blocks in `lost`."""

    name, sample_rate, array = "test", 24_000, AMBIX

    def __init__(self, audio, lost=range(0)):
        self._blocks = (
            Block(samples, 1_000 + index / 10, len(lost) * 2_400 if index == lost.stop else 0)
            for index, samples in enumerate(audio.reshape(-1, 2_400, 4))
            if index not in lost
        )

    def read(self):
        return next(self._blocks, None)

    def close(self):
        pass


def heard(detector, source):
    updates = []
    Sensor(detector, updates.append).run(lambda: source)
    return updates


def test_live_events_are_the_files_and_are_announced_at_their_start(starter, demo_audio):
    updates = heard(starter, Blocks(demo_audio))
    ended = sorted((event for update in updates for event in update.ended), key=lambda event: event.track)
    assert [(e.label, e.start, e.end) for e in ended] == [
        (e.label, e.start, e.end) for e in starter.detect(demo_audio, 24_000)
    ]
    started = [(event.track, update.seconds - event.start) for update in updates for event in update.started]
    assert started == [(event.track, pytest.approx(0.3)) for event in ended]


def test_the_clock_stays_true_across_an_overrun(starter, demo_audio):
    updates = heard(starter, Blocks(demo_audio, lost=range(20, 35)))
    knock = [record for update in updates for record in update.records()][-1]
    assert (knock["class"], knock["start"], updates[-1].overruns) == ("knock", pytest.approx(9.5, abs=0.11), 1)
    assert datetime.fromisoformat(knock["utc"]).timestamp() == pytest.approx(1_000 + knock["start"], abs=0.002)


@pytest.mark.parametrize("burst", [np.nan, 1.0, 1e30])
def test_a_burst_does_not_poison_what_follows(starter, demo_audio, burst):
    audio = np.tile(demo_audio, (3, 1))
    audio[24_000:48_000] = np.sign(audio[24_000:48_000, :1]) * burst
    spoiled, clean = (heard(starter, Blocks(each))[-100:] for each in (audio, np.tile(demo_audio, (3, 1))))
    assert not spoiled[-1].trouble
    np.testing.assert_allclose([update.scores for update in spoiled], [update.scores for update in clean], atol=1e-3)


def test_wrong_audio_is_unhealthy_and_the_sensor_goes_on(starter, demo_audio):
    updates = heard(starter, Blocks(np.concatenate([np.tile(demo_audio[:, :1], 4), *[demo_audio] * 4])))
    assert "identical" in updates[60].trouble
    assert {event.spread for update in updates[50:120] for event in update.ended} == {180}
    assert not updates[-1].trouble


def test_sounds_are_announced_within_400_ms(shared, starter):
    """From the start of a reference's first frame, which is no later than the sound's onset.

    Real sounds do not start in step with the sensor's blocks, so each scene is shifted by another part of a block.
    """
    delays, onsets = [], 0
    for shift, path in zip(range(0, 2_400, 75), sorted((shared / "scenes/foa").iterdir()), strict=True):
        truth = read_labels(shared / f"scenes/metadata/{path.stem}.csv")
        rows = set(zip(truth.frames.tolist(), truth.classes.tolist(), truth.sources.tolist(), strict=True))
        updates = heard(starter, Blocks(np.pad(soundfile.read(path)[0], ((shift, 2_400 - shift), (0, 0)))))
        announced = [(update.seconds - shift / 24_000, event.label) for update in updates for event in update.started]
        for frame, label, source in sorted(rows):
            if any((frame - back, label, source) in rows for back in range(1, 7)):
                continue
            onsets += 1
            last = frame
            while any((last + ahead, label, source) in rows for ahead in range(1, 7)):
                last += 1
            times = [
                when
                for when, name in announced
                if name == starter.classes[label] and frame < when * 10 - 0.5 < last + 4
            ]
            delays += [round(when - frame / 10, 3) for when in times[:1]]
    print(f"median {np.median(delays)} s, mean {np.mean(delays):.2f} s, for {len(delays)} of {onsets} onsets")
    assert np.median(delays) < 0.4
    assert len(delays) > onsets / 2


def test_a_stuck_output_drops_updates_and_never_blocks(starter, demo_audio):
    class Stuck(Output):
        name, release = "stuck", threading.Event()

        def send(self, update):
            self.release.wait()

    worker = Background(Stuck())
    Sensor(starter, worker.offer).run(lambda: Blocks(np.tile(demo_audio, (3, 1))))
    assert 150 < worker.dropped < 170
    Stuck.release.set()
    worker.close()


def test_a_full_disk_leaves_whole_rows_and_later_ones_are_written(starter, demo_audio, tmp_path, monkeypatch):
    output = log.Log(Destination("csv", tmp_path / "a.csv"))
    first, *_, last = filter(output.wants, heard(starter, Blocks(demo_audio)))

    def fill(descriptor, text):
        os.write(descriptor, text[:9].encode())
        monkeypatch.undo()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(log, "_write", fill)
    worker = Background(output)
    worker.offer(first)
    worker.offer(last)
    worker.close()
    heading, row = (tmp_path / "a.csv").read_text().splitlines()
    assert (heading.split(",")[-1], row.split(",")[1], worker.dropped) == ("utc", "knock", 1)


def test_clips_stay_under_their_cap_and_delete_only_their_own(starter, demo_audio, tmp_path):
    (tmp_path / "mine.wav").write_bytes(b"kept")
    for _ in range(2):  # the second run counts what the first one left
        clips = Clips(tmp_path, 3.0)
        for update in heard(starter, Blocks(np.tile(demo_audio, (2, 1)))):
            clips.send(update)
            assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 3e6
    assert (tmp_path / "mine.wav").read_bytes() == b"kept"
    knock = starter.detect(demo_audio, 24_000)[-1]
    clip, _ = soundfile.read(max(tmp_path.glob("*_knock.wav")), dtype="float32")
    np.testing.assert_allclose(clip, demo_audio[round((knock.start - 1) * 24_000) :][: len(clip)], atol=1e-6)
    assert len(clip) > (1 + knock.end - knock.start) * 24_000


def test_no_audio_is_stored_unless_asked(sensor, knocks, tmp_path, demo_file):
    process = sensor(cwd=tmp_path)
    process.communicate(knocks)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.jsonl", "odd.onnx"]
    assert call(main, demo_file, "--clips", tmp_path / "clips", "--output", tmp_path / "a.csv").exit_code == 0
    assert len(list((tmp_path / "clips").iterdir())) == len((tmp_path / "a.csv").read_text().splitlines()) - 1


@pytest.mark.parametrize(("kind", "width"), [("s16", 2), ("s24", 3), ("s32", 4)])
def test_raw_pcm_turns_a_camera(demo_audio, kind, width):
    pcm = (demo_audio[216_000:] * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, -width:].tobytes()
    command = [BIN / "seld-run", "--raw", kind, "--rate", "24000", "--classes", "knock"]
    events = subprocess.run(command, input=pcm, capture_output=True, check=True).stdout
    camera = subprocess.run([sys.executable, CHECKOUT / "examples/turn_camera.py"], input=events, capture_output=True)
    assert float(camera.stdout.split()[1]) == pytest.approx(60, abs=10)


def test_sigterm_ends_open_events_even_on_a_silent_pipe(sensor, demo_audio, tmp_path):
    process = sensor()
    process.stdin.write(demo_audio[:72_000].tobytes() + b"\0")
    process.stdin.flush()
    eventually(lambda: (tmp_path / "log.jsonl").exists() and (tmp_path / "log.jsonl").read_text())
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0
    assert [record["phase"] for record in records((tmp_path / "log.jsonl").read_text())] == ["start", "end"]
