"""seld-run --device."""

import json
import signal
import sys
from contextlib import nullcontext
from datetime import datetime, timezone
from pathlib import Path

from seld.detector import Detector
from seld.live.sensor import Sensor
from seld.outputs.events import TableWriter, event_record
from seld.tracking.results import Event


def listen(detector: Detector, device: str, sample_rate: int | None, table: bool, log: Path | None) -> None:
    """Report events until SIGINT or SIGTERM, which end the open ones. A log is appended to, a line at a time."""
    with log.open("a", encoding="utf-8") if log else nullcontext(sys.stdout) as output:
        rows = TableWriter(output, detector.info.distance)

        def report(event: Event, started: float) -> None:
            if table:
                rows.write(device, event)
            else:
                utc = datetime.fromtimestamp(started, timezone.utc).isoformat(timespec="milliseconds")
                print(json.dumps({**event_record(device, event), "utc": utc}), file=output, flush=True)

        sensor = Sensor(detector, device, sample_rate, report)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: sensor.stop.set())
        sensor.run()
