"""seld-export."""

from pathlib import Path

import click

from seld.backends.tensorrt.builder import build_engine
from seld.backends.tensorrt.library import import_tensorrt, installed_package
from seld.cli.reporting import Command, notice
from seld.errors import BackendError, SettingsError
from seld.files import replacing
from seld.model.file import ModelFile
from seld.model.info import Precision
from seld.outputs.text import printable
from seld_export.exporting import describe_tolerance, export_model
from seld_export.torch_route import check_route, compile_engine
from seld_train.calibration import sample_clips
from seld_train.checkpoint import Checkpoint

_CALIBRATION_CLIPS = 60


def check_targets(checkpoint: Path | None, output: Path, engine: Path | None) -> None:
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise SettingsError(f"{output}: --output must name a file that ends in .onnx")
    files = [path.resolve() for path in (checkpoint, output, engine) if path]
    if len(set(files)) < len(files) or (engine and engine.is_dir()):
        raise SettingsError("the checkpoint, --output and --engine must be different files")


def _build_through_onnx(model: ModelFile, wanted: bool) -> bytes | None:
    """A failure stops the export only if an engine was asked for: the file may be meant for another machine."""
    try:
        built = build_engine(model.graph, model.info.step_frames)
    except BackendError as error:
        if wanted:
            raise
        notice(f"no engine: {error}")
        return None
    layers = f", {len(built.layers)} fused layers" if built.layers else ""
    target = (
        "this GPU" if installed_package() == "tensorrt" else "TensorRT-RTX on compute capability 8.6, not for a Jetson"
    )
    print(f"engine     {len(built.plan) / 1e6:.2f} MB{layers}, built for {target}")
    return built.plan


@click.command(cls=Command)
@click.argument("checkpoint", required=False, type=click.Path(path_type=Path))
@click.option("--int8", is_flag=True, help="Convolutions and linear layers in INT8.")
@click.option("--fp16", is_flag=True, help="Convolutions and linear layers in FP16.")
@click.option(
    "--calibration",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Audio to set INT8 ranges by and to compare on.",
)
@click.option("--output", metavar="FILE.onnx", type=click.Path(path_type=Path), help="[default: NAME.PRECISION.onnx]")
@click.option("--engine", metavar="FILE", type=click.Path(path_type=Path), help="Also save the live TensorRT engine.")
@click.option("--via", type=click.Choice(["onnx", "torch-tensorrt"]), default="onnx", help="How the engine is built.")
def main(
    checkpoint: Path | None,
    int8: bool,
    fp16: bool,
    calibration: Path | None,
    output: Path | None,
    engine: Path | None,
    via: str,
) -> None:
    """Turn a checkpoint, by default the starter's, into one self-describing ONNX file."""
    if int8 and fp16:
        raise click.UsageError("choose one of --int8 and --fp16")
    precision: Precision = "int8" if int8 else "fp16" if fp16 else "fp32"
    output = output or Path(f"{checkpoint.stem if checkpoint else 'starter'}.{precision}.onnx")
    if via == "torch-tensorrt":
        check_route(precision)
        engine = engine or output.with_suffix(".engine")
    elif engine:
        import_tensorrt()
    check_targets(checkpoint, output, engine)
    source = Checkpoint.load(checkpoint)
    clips = sample_clips(calibration, _CALIBRATION_CLIPS) if calibration else None
    notice(f"exporting {source.info.network.name} in {precision.upper()}")
    exported = export_model(source, precision, clips)
    model = exported.model
    print(f"size       {len(model.graph) / 1e6:.3f} MB")
    print(f"latency    {exported.latency().median_ms:.3f} ms for one 100 ms update, on one CPU thread")
    print(f"agreement  with PyTorch: {exported.agreement}, within {describe_tolerance(precision)}")
    if via == "torch-tensorrt":
        plan: bytes | None = compile_engine(source.network, model.info)
    else:
        plan = _build_through_onnx(model, wanted=engine is not None) if installed_package() else None
    for path, content in ((output, model.graph), (engine, plan)):
        if path and content:
            with replacing(path) as scratch:
                scratch.write_bytes(content)
            print(f"wrote      {printable(str(path))}")
