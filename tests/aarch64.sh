#!/usr/bin/env bash
# The base wheel on aarch64 Python 3.10, under qemu, must give the events that it gives here.
# Needs qemu-user-static and micromamba. The argument is a virtual environment with seld-edge in it.
set -euo pipefail
native=$(readlink -f "$1")/bin
checkout=$(dirname "$(readlink -f "$0")")/..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

micromamba create -qy -p "$work/arm" -c conda-forge --platform linux-aarch64 python=3.10 sysroot_linux-aarch64=2.28 libstdcxx
"$native/pip" wheel -q --no-deps "$checkout"
# pip judges markers by its own Python, so the one dependency that only 3.10 has is named here.
"$native/pip" install -q --target site --python-version 3.10 --only-binary :all: --no-compile \
    --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
    ./*.whl 'numpy==1.26.*' tomli

"$native/python" -c 'import soundfile; from seld.demo.scene import render_demo; soundfile.write("a.flac", render_demo()[0], 24000)'
"$native/seld-run" a.flac --format dcase --output here
PYTHONPATH=site qemu-aarch64-static -cpu cortex-a76 -L arm/aarch64-conda-linux-gnu/sysroot -E LD_LIBRARY_PATH="$work/arm/lib" arm/bin/python3.10 \
    -c 'import platform; from seld.cli.run import main; print(platform.machine(), platform.python_version()); main()' \
    a.flac --format dcase --output there
"$native/seld-eval" here there --json \
    | "$native/python" -c 'import json, sys; s = json.load(sys.stdin); print("F", s["F"], "LE", s["LE"]); sys.exit(s["F"] < 0.99 or s["LE"] > 0.5)'
