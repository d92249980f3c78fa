"""What seld-run --check finds, in the form that it saves and seld-bench reads."""

from msgspec import Struct

from seld.model.info import Precision
from seld.timing import Latency

REPORT_FORMAT = 1


class Finding(Struct, frozen=True):
    subject: str
    value: str
    remedy: str | None = None  # set for a failure


class Measurement(Struct, frozen=True):
    precision: Precision
    backend: str
    latency: Latency
    score_difference: float | None = None  # from the CPU back end
    degrees_difference: float | None = None
    watts: float | None = None  # the whole module, while timed


class BoardReport(Struct, frozen=True, kw_only=True):
    format: int = REPORT_FORMAT
    machine: str
    findings: list[Finding]
    measurements: list[Measurement]
