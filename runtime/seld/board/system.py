"""What the board says about itself."""

import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seld.board.report import Finding

_OLDEST_RELEASE = (36, 4)  # Jetson Linux of JetPack 6.1
_JETPACKS = {(35,): "5", (36, 2): "6.0", (36, 3): "6.0", (36,): "6.1 or 6.2", (38,): "7", (39,): "7"}
_RAIL = re.compile(r"\b([A-Z][A-Z0-9_]+) (\d+)(?:mW)?/\d+(?:mW)?(?=\s|/|$)")
_TOTAL_RAILS = ("VDD_IN", "VIN")
_PART_RAILS = ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0")  # AGX Orin has no total


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def machine_name(root: Path = Path("/")) -> str:
    processor = re.search(r"model name\s*: (.+)", _read(root / "proc/cpuinfo"))
    return _read(root / "proc/device-tree/model").strip("\0\n") or (processor[1] if processor else platform.machine())


def jetpack(root: Path = Path("/")) -> Finding:
    release = re.match(r"# R(\d+) \(release\), REVISION: ((\d+)[\d.]*)", _read(root / "etc/nv_tegra_release"))
    if not release:
        return Finding("JetPack", "none: this is not a Jetson")
    version = (int(release[1]), int(release[3]))
    name = _JETPACKS.get(version) or _JETPACKS.get(version[:1], "unknown")
    remedy = "flash JetPack 6.1 or later" if version < _OLDEST_RELEASE else None
    return Finding("JetPack", f"{name} (Jetson Linux {release[1]}.{release[2]})", remedy)


def power_mode() -> Finding:
    if not shutil.which("nvpmodel"):
        return Finding("power mode", "none: no nvpmodel here")
    answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, check=False)
    if mode := re.search(r"NV Power Mode: (.+)", answer.stdout):
        return Finding("power mode", mode[1].strip())
    return Finding(
        "power mode", "unknown", "see what 'sudo nvpmodel -q' says, and set a mode with 'sudo nvpmodel -m 0'"
    )


def module_watts(tegrastats: str) -> float | None:
    """The mean power over lines of tegrastats."""
    readings = []
    for line in tegrastats.splitlines():
        rails = {name: int(milliwatts) for name, milliwatts in _RAIL.findall(line)}
        names = [name for name in _TOTAL_RAILS if name in rails][:1] or [name for name in _PART_RAILS if name in rails]
        if names:
            readings.append(sum(rails[name] for name in names) / 1000)
    return sum(readings) / len(readings) if readings else None


@contextmanager
def metering() -> Iterator[list[float | None]]:
    """Yields a list whose one item, after the block, is the mean watts during it, where tegrastats exists."""
    result: list[float | None] = [None]
    if not shutil.which("tegrastats"):
        yield result
        return
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(["stdbuf", "-oL", "tegrastats", "--interval", "200"], stdout=log, stderr=log) as meter:
            try:
                yield result
            finally:
                meter.terminate()
        log.seek(0)
        result[0] = module_watts(log.read())
