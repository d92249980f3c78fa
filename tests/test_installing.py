"""The product as it arrives on another machine."""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from support import CHECKOUT, needs


def run(*command, check=True, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def test_the_wheel_runs_alone_with_the_oldest_numpy(tmp_path, starter, demo_file):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT)  # by way of the source archive
    (wheel,) = tmp_path.glob("*.whl")
    assert {"seld/live/web/page.js", "seld_train/starter.safetensors", "seld_train/recipes/starter.toml"} <= set(
        zipfile.ZipFile(wheel).namelist()
    )
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run(programs / "pip", "install", wheel, *(["numpy==1.26.*"] if sys.version_info < (3, 13) else []))
    events = map(json.loads, run(programs / "seld-run", demo_file, cwd=tmp_path).stdout.splitlines())
    assert [(event["class"], event["start"]) for event in events] == [
        (e.label, e.start) for e in starter.detect(demo_file)
    ]
    (tmp_path / "a.csv").write_text("0,0,0,0,0\n")
    assert json.loads(run(programs / "seld-eval", "a.csv", "a.csv", "--json", cwd=tmp_path).stdout)["F"] == 1
    assert "'export' extra" in run(programs / "seld-export", "--int8", check=False).stderr


@needs("shellcheck")
def test_scripts_pass_shellcheck():
    assert run("shellcheck", "deploy/install.sh", "tests/aarch64.sh", ".ci/run", cwd=CHECKOUT).stdout == ""


@pytest.fixture
def root():
    if os.geteuid():
        pytest.skip("needs root")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # the service's user runs from it
        yield Path(folder)


@needs("systemd-analyze")
def test_install_upgrade_and_uninstall(root):
    install = (CHECKOUT / "deploy/install.sh", "--root", root)
    config, unit = root / "etc/seld-edge/sensor.toml", root / "etc/systemd/system/seld-edge.service"
    enabled = unit.parent / "multi-user.target.wants" / unit.name
    assert "siren" in run(*install, "--device", 'My "4" \\mic').stdout
    settings = config.read_text()
    assert 'device = "My \\"4\\" \\\\mic"' in settings
    assert enabled.is_symlink()
    assert (root / "var/cache/seld-edge").stat().st_uid != 0
    run(*install)
    assert config.read_text() == settings
    assert (root / "etc/passwd").read_text().count("seld:") == 1

    (root / unit.name).write_text(unit.read_text().replace("=/opt/", f"={root}/opt/"))
    assert run("systemd-analyze", "verify", root / unit.name).stderr == ""

    for _ in range(2):
        run(*install, "--uninstall")
    assert not enabled.is_symlink()
    assert not (root / "opt/seld-edge").exists()
    assert config.read_text() == settings


def test_an_old_jetpack_is_refused_before_any_change(root):
    (root / "etc").mkdir()
    (root / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 3.0, GCID: 1\n")
    result = run(CHECKOUT / "deploy/install.sh", "--root", root, check=False)
    assert (result.returncode, result.stderr) == (
        1,
        "error: Jetson Linux 36.3 is too old; flash JetPack 6.1 or later\n",
    )
    assert [path.name for path in root.rglob("*")] == ["etc", "nv_tegra_release"]
