"""seld-run."""

import sys
from pathlib import Path
from typing import Any, get_args

import click

import seld
from seld.arrays.catalogue import PRESETS
from seld.backends.base import BackendName
from seld.cli.options import Options, gather_options
from seld.cli.recordings import find_inputs, run_inputs
from seld.cli.reporting import Command, notice
from seld.cores import usable_cores
from seld.live.sources import PcmType
from seld.outputs.destinations import Format, check_destinations, choose_destinations

_MOST_USUAL_JOBS = 8


def _choice(literal: Any) -> Any:
    return click.Choice(get_args(literal), case_sensitive=False)


def _usual_jobs(detector: seld.Detector, threads: int) -> int:
    return min(max(1, usable_cores() // threads), _MOST_USUAL_JOBS) if detector.backend == "cpu" else 1


def _load(options: Options) -> seld.Detector:
    return seld.load(
        options.model,
        options.backend,
        options.threads,
        hop=options.hop,
        engine=options.engine,
        array=options.array,
        yaw=options.yaw,
        upside_down=options.upside_down,
        thresholds=options.thresholds,
        classes=options.classes,
    )


@click.command(cls=Command, epilog=f"Arrays: {', '.join(PRESETS)}.")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--demo", is_flag=True, help="Run on a scene made in code, and show the truth beside the result.")
@click.option("--check", is_flag=True, help="Report on this board, time each precision, and save that as JSON.")
@click.option("--list-devices", is_flag=True, help="List the microphones.")
@click.option("--clap", is_flag=True, help="Confirm the set-up by a clap from the front, live or in a file.")
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file of the options below.")
@click.option("--device", metavar="NAME", help="Listen to the microphone with this in its name.")
@click.option("--raw", type=_choice(PcmType), help="Listen to little-endian PCM on standard input; needs --rate.")
@click.option("--rate", type=int, help="In Hz.  [default: the microphone's own]")
@click.option("--array", metavar="NAME|FILE", help="What the channels hold.  [default: a file's marking, or ambix]")
@click.option("--yaw", type=float, help="The azimuth that the array's front faces.")
@click.option("--upside-down", is_flag=True, help="The array hangs from a ceiling.")
@click.option("--model", metavar="FILE", help="A file from seld-export.  [default: the INT8 starter]")
@click.option("--engine", metavar="FILE", help="The model's engine from seld-export.  [default: built and cached]")
@click.option("--backend", type=_choice(BackendName), help="[default: auto]")
@click.option("--threads", type=int, help="For the CPU back end.  [default: 1]")
@click.option("--jobs", type=int, help="Files at once.  [default: on the CPU, one for each core up to 8]")
@click.option("--hop", type=float, help="Seconds between runs of a windowed network.  [default: its window]")
@click.option("--classes", metavar="A,B", help="Report only these.")
@click.option("--threshold", metavar="[CLASS=]SCORE", multiple=True, help="The score that starts an event.")
@click.option("--format", type=_choice(Format), help="Of the first output.  [default: by its name]")
@click.option("--output", metavar="PATH", multiple=True, help="A file, a folder or -; give it again for more.")
@click.option("--mqtt", metavar="URL", help="Publish to mqtt[s]://[USER@]HOST[:PORT][/TOPIC].")
@click.option("--mqtt-password", envvar="SELD_MQTT_PASSWORD", show_envvar=True)
@click.option("--mqtt-ca", metavar="FILE", help="The broker's certificate authority.  [default: the system's]")
@click.option("--clips", metavar="DIR", help="Save the audio around each event.")
@click.option("--clips-megabytes", type=float, help="The oldest clips go past this.  [default: 500]")
@click.option("--web", is_flag=True, help="Serve a live page, /health and /metrics. Files are replayed.")
@click.option("--web-address", metavar="HOST:PORT", help="[default: 127.0.0.1:8765]")
@click.option("--web-token", envvar="SELD_WEB_TOKEN", show_envvar=True, help="Needed for any address but loopback.")
@click.version_option(package_name="seld-edge")
def main(
    inputs: tuple[Path, ...], demo: bool, check: bool, list_devices: bool, clap: bool, config: Path | None, **given: Any
) -> int:
    """Tell what sounds in multi-channel audio, and where. INPUT is a file, a folder or - for standard input."""
    source = click.get_current_context().get_parameter_source
    typed = {name: value for name, value in given.items() if source(name) != click.core.ParameterSource.DEFAULT}
    options = gather_options(config, typed, one_off=bool(inputs) or demo or check or list_devices)
    paths = [] if options.raw and inputs == (Path("-"),) else find_inputs(inputs)
    if sum(map(bool, (paths, demo, check, list_devices, options.device, options.raw))) != 1:
        raise click.UsageError("give audio files or folders, or one of --demo, --device, --raw and --check; see --help")
    on_screen: Format = "table" if demo or sys.stdout.isatty() else "jsonl"
    destinations = choose_destinations(options.outputs, options.format, on_screen)
    check_destinations(destinations, paths, options.model)
    # The rest is imported as it is needed, to keep a run on files quick to start.
    if check or list_devices:
        from seld.cli.check import list_microphones, run_check

        return run_check(options.model, destinations[0].path) if check else list_microphones()
    with _load(options) as detector:
        if clap or options.device or options.raw or options.web or options.mqtt or options.clips:
            from seld.cli.listen import check_clap, listen

            return check_clap(detector, options, paths) if clap else listen(detector, options, paths, destinations)
        failed = run_inputs(detector, paths, destinations, options.jobs or _usual_jobs(detector, options.threads))
        if demo or failed < len(paths):
            notice(f"ran {detector.description}")
    return 1 if failed else 0
