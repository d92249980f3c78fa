"""pytest-benchmark suite: run by `make bench`, apart from the tests."""

import pytest

import seld
from seld.demo.scene import render_demo
from seld.model.file import starter_model
from seld.timing import live_update
from seld_bench.rivals import rival_updates


@pytest.fixture(scope="module")
def seldnet():
    return rival_updates("seldnet")


@pytest.mark.benchmark(group="one live update")
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_starter_push(benchmark, precision):
    assert isinstance(benchmark(live_update(seld.load(starter_model(precision), "cpu"))), list)


@pytest.mark.benchmark(group="one live update")
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_seldnet_network_alone(benchmark, seldnet, precision):
    assert benchmark(seldnet[precision])[0].shape[1] == 50


@pytest.mark.benchmark(group="12 s of audio")
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_starter_detect(benchmark, precision):
    assert benchmark(seld.load(starter_model(precision), "cpu").detect, render_demo()[0], 24_000)
