"""seld-run as a live sensor."""

import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from seld.arrays.clap import judge_clap
from seld.audio.cuts import to_ambix
from seld.cli.options import Options
from seld.cli.reporting import complain, notice
from seld.conventions import FRAMES_PER_SECOND
from seld.detector import Detector
from seld.errors import AudioError, SettingsError
from seld.live.microphone import Microphone
from seld.live.outputs.background import Background, Output
from seld.live.outputs.clips import Clips
from seld.live.outputs.log import Log
from seld.live.sensor import Sensor
from seld.live.sources import DemoLoop, RawInput, Replay, Source
from seld.live.update import Update
from seld.outputs.destinations import Destination
from seld.outputs.events import TEXT_FORMATS

_CLAP_SECONDS = 5


def _sources(detector: Detector, options: Options, paths: list[Path]) -> list[Callable[[], Source]]:
    if options.device:
        return [partial(Microphone, options.device, options.rate, detector.setup)]
    if options.raw:
        if options.rate is None:
            raise SettingsError("--raw needs the sample rate: add --rate")
        pipe = RawInput(options.raw, options.rate, detector.setup.fit())
        return [lambda: pipe]  # the same after a stall, since it may hold half a sample
    if not paths and not options.web:
        raise SettingsError("with --demo, the live outputs need --web")
    return [partial(Replay, path, detector.setup, paced=options.web) for path in paths] or [DemoLoop]


def _outputs(
    detector: Detector, options: Options, destinations: Sequence[Destination], workers: list[Background]
) -> list[Output]:
    for each in destinations:
        if each.format not in TEXT_FORMATS or each.is_folder:
            raise SettingsError(f"live outputs are files in one of the formats {', '.join(TEXT_FORMATS)}")
    outputs: list[Output] = [Log(each) for each in destinations]
    if options.clips:
        outputs.append(Clips(Path(options.clips), options.clips_megabytes))
    if options.web:
        from seld.live.web.server import WebPage

        def dropped() -> dict[str, int]:
            return {worker.name: worker.dropped for worker in workers}

        thresholds = detector.info.decoding.thresholds
        outputs.append(WebPage(options.web_address, options.web_token, detector.classes, thresholds, dropped))
    if options.mqtt:
        from seld.live.outputs.mqtt import Mqtt

        outputs.append(Mqtt(options.mqtt, options.mqtt_password, options.mqtt_ca, detector.classes))
    return outputs


def listen(detector: Detector, options: Options, paths: list[Path], destinations: Sequence[Destination]) -> int:
    """Run until the audio ends, or SIGINT or SIGTERM, which end the open events. Returns the exit status."""
    sources, failed = _sources(detector, options, paths), 0
    workers: list[Background] = []
    patient = bool(paths) and not options.web  # a file that nobody watches can wait for the outputs
    workers += [Background(output, patient) for output in _outputs(detector, options, destinations, workers)]

    def publish(update: Update) -> None:
        for worker in workers:
            worker.offer(update)
        if len(workers) == 1 and isinstance(workers[0].failure, BrokenPipeError):
            sensor.stop.set()

    sensor = Sensor(detector, publish)
    notice(f"running {detector.description}")
    with ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.close)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: sensor.stop.set()))
        for source in sources:
            try:
                sensor.run(source)
            except AudioError as error:
                complain(error)
                failed += 1
        if options.web and paths and failed < len(paths):  # the page stays, with what was heard
            sensor.idle("the replay has ended")
    return int(failed > 0 or (patient and any(worker.dropped for worker in workers)))


def check_clap(detector: Detector, options: Options, paths: list[Path]) -> int:
    if len(sources := _sources(detector, options, paths)) > 1:
        raise SettingsError("--clap takes one file or microphone")
    with closing(sources[0]()) as source:
        if options.device:
            notice(f"clap once in the next {_CLAP_SECONDS} s, a metre in front of the microphone and level with it")
        frames = _CLAP_SECONDS * FRAMES_PER_SECOND
        blocks = [block.samples for block in islice(iter(source.read, None), frames)]
    if not blocks:
        raise AudioError("no audio arrived")
    right, verdict = judge_clap(
        to_ambix(np.concatenate(blocks), source.sample_rate, source.array, len(blocks)), source.array.flat
    )
    print(verdict)
    return int(not right)
