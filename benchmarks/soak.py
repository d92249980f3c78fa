"""Pushes 24 hours of audio through seld-run's live path as fast as it goes, and reports memory and drift."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from seld.demo.scene import SECONDS, render_demo

HOURS = 24
scene = render_demo()[0].tobytes()
with tempfile.TemporaryDirectory() as folder:
    log = Path(folder) / "events.jsonl"
    options = ["--raw", "f32", "--rate", "24000", "--output", log, "--web", "--web-address", "0"]
    with subprocess.Popen([Path(sys.executable).with_name("seld-run"), *options], stdin=subprocess.PIPE) as sensor:
        for hour in range(1, HOURS + 1):
            sensor.stdin.writelines([scene] * (3_600 // SECONDS))
            kilobytes = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{sensor.pid}/status").read_text())[1]
            print(f"hour {hour}: {int(kilobytes) / 1e3:.1f} MB", flush=True)
    events = [event for event in map(json.loads, log.read_text().splitlines()) if event["phase"] == "end"]

# The scene repeats exactly, so any drift of the clock or the filter makes its events differ.
early, late = (
    [
        (e["class"], round(e["start"] % SECONDS, 1), e["azimuth"], e["spread"])
        for e in events
        if e["start"] // SECONDS == index
    ]
    for index in (5, HOURS * 3_600 // SECONDS - 2)
)
print(f"{len(events)} events; after one minute: {early}; at the end: {late}")
sys.exit(not early or early != late)
