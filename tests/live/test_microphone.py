"""seld-run --device, through a real PulseAudio server."""

import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path

import pytest

from support import BIN

pytestmark = pytest.mark.skipif(not shutil.which("pulseaudio"), reason="needs pulseaudio and libasound2-plugins")
LAYOUT = "front-left,front-right,rear-left,rear-right"


class Room:
    """A private audio server, and a sensor that listens to what is played into it."""

    def __init__(self, folder):
        self.folder, self.children = folder, []
        self.environment = os.environ | {
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
            "PULSE_SERVER": f"unix:{folder}/pulse.socket",
            "PULSE_SOURCE": "room.monitor",
        }
        self.systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.systemd.bind(f"{folder}/notify")
        self.messages = queue.Queue()
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self):
        while message := self.systemd.recv(999):
            self.messages.put(message.decode())

    def start(self, *command, **options):
        self.children.append(subprocess.Popen(command, env=self.environment, **options))
        return self.children[-1]

    def start_server(self):
        modules = (
            f"module-native-protocol-unix auth-anonymous=1 socket={self.folder}/pulse.socket",
            f"module-null-sink sink_name=room rate=24000 format=float32le channels=4 channel_map={LAYOUT} norewinds=1",
        )
        loads = [f"--load={module}" for module in modules]
        return self.start(
            "pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *loads, stderr=subprocess.DEVNULL
        )

    def play(self, audio):
        shape = ("--rate=24000", "--format=float32le", "--channels=4", f"--channel-map={LAYOUT}")
        self.start("pacat", *shape, stdin=subprocess.PIPE).communicate(audio.tobytes(), timeout=60)

    def wait_for(self, word):
        """Skip the sensor's messages to systemd up to one with `word`, and return those skipped."""
        skipped = []
        while word not in (message := self.messages.get(timeout=60)):
            skipped.append(message)
            assert len(skipped) < 600
        return skipped


@pytest.fixture
def room():
    with tempfile.TemporaryDirectory() as folder:  # short, for the sockets' paths
        room = Room(Path(folder))
        yield room
        for child in room.children:
            child.kill()
            child.wait()
        room.systemd.shutdown(socket.SHUT_RDWR)


def test_a_sensor_outlives_its_microphone(room, starter, demo_audio):
    log = room.folder / "events.jsonl"
    log.write_text('{"class": "earlier"}\n')
    notified = ("env", f"NOTIFY_SOCKET={room.folder}/notify")
    sensor = room.start(*notified, BIN / "seld-run", "--device", "PULSE", "--rate", "24000", "--output", log)
    assert room.wait_for("no microphone named") == []  # late at boot: not ready
    server = room.start_server()
    room.wait_for("READY=1")
    played = time.time()
    room.play(demo_audio)
    server.kill()
    server.wait()
    assert set(room.wait_for("STATUS=")) == {"WATCHDOG=1"}
    room.start_server()
    room.wait_for("READY=1")
    assert b"channels  pulse" in room.start(BIN / "seld-run", "--list-devices", stdout=subprocess.PIPE).communicate()[0]
    room.play(demo_audio[:72_000])
    sensor.send_signal(signal.SIGTERM)
    assert sensor.wait(30) == 0

    earlier, *records = map(json.loads, log.read_text().splitlines())
    assert earlier == {"class": "earlier"}
    started, ended = ({each["track"]: each for each in records if each["phase"] == phase} for phase in ("start", "end"))
    assert sorted(started) == sorted(ended) == list(range(len(records) // 2))
    # The frames fall differently on the audio each time, which can add or remove a blip.
    events = [ended[track] for track in sorted(ended) if ended[track]["end"] - ended[track]["start"] > 0.55]
    expected = [each for each in starter.detect(demo_audio, 24_000) if each.end - each.start > 0.55]
    assert len(expected) == 3
    for heard, in_file in zip(events[:3], expected, strict=True):
        assert heard["class"] == in_file.label
        assert heard["azimuth"] == pytest.approx(in_file.azimuth, abs=20)
        assert heard["end"] - events[0]["start"] == pytest.approx(in_file.end - expected[0].start, abs=1)
    after_restart = [each for each in events if each["start"] > heard["end"] + 2]
    assert "siren" in [each["class"] for each in after_restart]
    assert played + 8 < datetime.fromisoformat(heard["utc"]).timestamp() < time.time()
