"""The time and peak memory of a whole process."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from seld.errors import SeldError

# A child starts with its parent's peak, so a small process is put in between.
_WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""
_LISTENER = """
import sys, numpy, seld
from seld.arrays.catalogue import AMBIX
path, backend, engine = sys.argv[1:]
stream = seld.load(path, backend, hop=0.1, engine=engine or None).stream(array=AMBIX)
for block in numpy.full((2, 2400, 4), 0.01, "float32"):
    stream.push(block)
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1_024


def run_watched(command: Sequence[object]) -> tuple[float, float]:
    """Seconds, and megabytes of its largest process."""
    watched = [sys.executable, "-S", "-c", _WATCHER, *map(str, command)]
    result = subprocess.run(watched, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SeldError(f"a measured command failed: {result.stderr.strip().rpartition(chr(10))[2]}")
    seconds, peak = map(float, result.stdout.split())
    return seconds, peak * _BYTES_PER_UNIT / 1e6


def live_megabytes(model: Path, backend: str, engine: Path | None) -> float:
    """The host's peak memory in a process that opens the model and makes live updates."""
    return run_watched([sys.executable, "-c", _LISTENER, model, backend, engine or ""])[1]
