from collections import Counter
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seld
from seld.backends.cpu import CpuBackend
from seld.model.agreement import compare, run_steps
from seld.model.cpu_graph import CPU_KEY, for_cpu
from seld.model.file import ModelFile, starter_model

WHOLE = starter_model().read_bytes()


def without_them():
    model = onnx.load_from_string(WHOLE)
    assert model.metadata_props.pop().key == CPU_KEY
    return model


def test_all_layers_but_the_first_are_integer_and_give_the_files_own_answers(demo_audio):
    operators = Counter(node.op_type for node in onnx.load_from_string(for_cpu(WHOLE)).graph.node)
    assert (operators["QLinearConv"], operators["MatMulIntegerToFloat"], operators["Conv"]) == (4, 5, 2)
    backends = [CpuBackend(ModelFile.parse(graph, Path())) for graph in (without_them().SerializeToString(), WHOLE)]
    assert [backend.executed for backend in backends] == ["fp32", "int8+fp32"]
    agreement = compare(*(run_steps(each.start(), each.model.info, demo_audio) for each in backends))
    assert 0 < agreement.scores < 0.02
    assert agreement.degrees < 0.5


def test_a_graph_that_another_program_changed_runs_as_it_is(tmp_path):
    model = onnx.load_from_string(WHOLE)
    onnx.save(model, tmp_path / "same.onnx")
    next(node for node in model.graph.node if node.op_type == "Sigmoid").op_type = "Tanh"
    onnx.save(model, tmp_path / "other.onnx")
    assert [seld.load(tmp_path / f"{name}.onnx", "cpu").executed for name in ("same", "other")] == ["int8+fp32", "fp32"]


@given(st.integers(0, len(WHOLE) - 1), st.binary(max_size=40))
def test_a_cut_or_overwritten_file_is_left_to_onnx_runtime(at, noise):
    assert for_cpu(WHOLE[:at]) is None
    assert for_cpu(noise + CPU_KEY.encode() + noise) is None


def test_a_file_of_empty_fields_is_refused(tmp_path):
    (tmp_path / "zeros.onnx").write_bytes(bytes(1 << 24) + CPU_KEY.encode())
    with pytest.raises(seld.ModelError, match="not an ONNX model"):
        seld.load(tmp_path / "zeros.onnx")
