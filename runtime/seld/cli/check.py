"""seld-run --check and --list-devices."""

from pathlib import Path

import msgspec

from seld.board.check import check_board
from seld.board.report import Finding, Measurement
from seld.files import replacing
from seld.live.microphone import input_devices
from seld.outputs.text import printable


def _show(item: Finding | Measurement) -> None:
    if isinstance(item, Finding):
        line = f"{'FAIL' if item.remedy else 'ok':<5}{item.subject:<15}{item.value}"
        line += f". Remedy: {item.remedy}" if item.remedy else ""
    else:
        line = f"ok   {f'{item.precision} {item.backend}':<15}median {item.latency.median_ms:.3f} ms"
        line += f", 99th percentile {item.latency.p99_ms:.3f} ms"
        line += "" if item.watts is None else f", {item.watts:.1f} W"
        if item.score_difference is not None:
            line += f"; from the CPU by {item.score_difference:.2%} and {item.degrees_difference:.2f} degrees"
    print(printable(line), flush=True)


def list_microphones() -> int:
    devices = input_devices()
    print(
        "\n".join(f"{channels:>3} channels  {printable(name)}" for name, channels in devices.items())
        or "no microphones"
    )
    return 0


def run_check(model: str | None, output: Path | None) -> int:
    output = output or Path("seld-check.json")
    report = check_board(Path(model) if model else None, _show)
    with replacing(output) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    print(f"saved {printable(str(output))}")
    return int(any(finding.remedy for finding in report.findings))
