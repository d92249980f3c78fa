import os

import pytest

from seld.board import system


@pytest.mark.parametrize(
    ("release", "name", "supported"),
    [
        ("R36 (release), REVISION: 4.3", "6.1 or 6.2", True),
        ("R38 (release), REVISION: 2.1", "7", True),
        ("R36 (release), REVISION: 3.0", "6.0", False),
        ("R35 (release), REVISION: 6.0", "5", False),
    ],
)
def test_jetpack(tmp_path, release, name, supported):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nv_tegra_release").write_text(f"# {release}, GCID: 1, BOARD: generic\n")
    finding = system.jetpack(tmp_path)
    assert finding.value.startswith(f"{name} (")
    assert (finding.remedy is None) == supported


@pytest.mark.parametrize(
    ("line", "watts"),
    [
        ("RAM 1729/15657MB GR3D_FREQ 10%@1300 tj@46.9C VDD_IN 6120mW/6000mW VDD_SOC 1400mW/1400mW", 6.12),
        ("RAM 1729/15657MB VDD_IN 5000/6000 VDD_SOC 1400/1400", 5.0),
        ("VDD_GPU_SOC 2000mW/9mW VDD_CPU_CV 500mW/9mW VIN_SYS_5V0 3500mW/9mW VDDQ_VDD2_1V8AO 500mW/9mW", 6.0),
        ("GR3D_FREQ @[1000,1000,1000] VDD_GPU 3000mW/9mW VIN_SYS_5V0 5000mW/9mW VIN 20000mW/9mW/9mW", 20.0),
        ("RAM 1729/15657MB", None),
    ],
)
def test_power(line, watts):
    assert system.module_watts(line) == watts


def test_board_tools_are_asked(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "printed")
    scripts = {
        "nvpmodel": "echo 'NV Power Mode: MODE_30W'; echo 2",
        "tegrastats": f"echo 'VDD_IN 4000mW/4000mW'; echo > {tmp_path}/printed; exec sleep 60",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert system.power_mode().value == "MODE_30W"
    with system.metering() as watts:
        (tmp_path / "printed").read_text()
    assert watts == [4.0]
