import ast
import sys
import zipfile
from types import SimpleNamespace

import pytest
import torch

from seld.model.agreement import compare
from seld_export import torch_route
from seld_export.graph import describe
from seld_train.checkpoint import Checkpoint
from seld_train.networks.memory import Memory
from support import reference_file

CONVERT = "convert_exported_program_to_serialized_trt_engine"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@torch.no_grad()
def test_the_program_equals_pytorch(demo_audio, precision):
    starter = Checkpoint.load()
    info = describe(starter.network, starter.info, precision)
    program = torch_route.step_program(starter.network, info)
    assert program.graph_signature.user_inputs == ("audio", *info.state)
    audio, state, steps = torch.from_numpy(demo_audio[:96_000]), program.example_inputs[0][1], []
    step = program.module()
    for frame in audio.view(-1, 1, 2_400, 4):
        scores, direction, variance, *state = step(frame, state)
        steps.append((scores, direction, variance))
    whole = [result[0].numpy() for result in starter.network(audio[None], Memory()).results()]
    assert compare(whole, [torch.cat(parts).numpy() for parts in zip(*steps, strict=True)]).within(precision)


def test_the_call_matches_torch_tensorrts_source(monkeypatch):
    with zipfile.ZipFile(reference_file("torch_tensorrt-*.whl")) as wheel:
        compiler, package, interpreter = (
            wheel.read(f"torch_tensorrt/dynamo/{name}.py").decode()
            for name in ("_compiler", "__init__", "conversion/_TRTInterpreter")
        )
    (function,) = (node for node in ast.parse(compiler).body if getattr(node, "name", "") == CONVERT)
    calls = []
    fake = SimpleNamespace(**{CONVERT: lambda *arguments, **options: calls.append((arguments, options)) or b"plan"})
    monkeypatch.setitem(sys.modules, "torch_tensorrt", SimpleNamespace(dynamo=fake))
    on_cpu = torch_route.step_program
    monkeypatch.setattr(torch_route, "step_program", lambda network, info, device: on_cpu(network, info))
    starter = Checkpoint.load()
    assert torch_route.compile_engine(starter.network, describe(starter.network, starter.info, "fp32")) == b"plan"
    (((program,), options),) = calls
    assert isinstance(program, torch.export.ExportedProgram)
    assert function.args.args[0].arg == "exported_program"
    assert options.keys() <= {argument.arg for argument in function.args.kwonlyargs}
    assert CONVERT in package
    # The runner finds the engine's tensors by these names.
    assert "name=target" in interpreter
    assert 'name = f"output{i}"' in interpreter
