# Each target makes the environment that it needs. PYTHON is the interpreter for those, 3.10 or later.
PYTHON ?= python3
RUNTIME := .venv-runtime
DEV := .venv
SOUNDS ?= ../shared/data
SCENES ?= ../shared/data/scenes

SCORED = $(if $(wildcard $(SCENES)),--data $(SCENES))
WORK := runs/starter

.PHONY: demo test test-gpu test-aarch64 report bench bench-commands baseline soak starter study

demo: $(RUNTIME)/ready
	$(RUNTIME)/bin/seld-run --demo

test: $(DEV)/ready
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports
	$(DEV)/bin/pytest

# On a machine with a GPU. The environment sees the system's TensorRT and CUDA build of torch, if there are any.
test-gpu:
	$(PYTHON) -m venv --system-site-packages .venv-gpu
	PATH="/usr/local/cuda/bin:$$PATH" .venv-gpu/bin/pip install -q -e '.[jetson,export]' pytest hypothesis
	.venv-gpu/bin/pytest tests/gpu --real-gpu

test-aarch64: $(RUNTIME)/ready
	tests/aarch64.sh $(RUNTIME)

# The starter alone. It fails on less accuracy, or more size or layers, than the baseline has.
report: $(DEV)/ready
	$(DEV)/bin/seld-bench $(SCORED) --rival seldnet --rival einv2 --against benchmarks/baseline.json --output reports/starter

bench: $(DEV)/ready
	$(DEV)/bin/seld-bench $(SCORED) --rival seldnet --rival einv2 --networks --heads --seconds 0.6 --output reports/full
	$(DEV)/bin/pytest benchmarks --benchmark-columns=median,iqr,rounds --benchmark-max-time=0.5

bench-commands: $(DEV)/ready
	$(DEV)/bin/seld-bench --rival none --commands --output reports/commands

baseline: $(DEV)/ready
	$(DEV)/bin/seld-bench --data $(SCENES) --rival none --output reports/baseline
	cp reports/baseline/report.json benchmarks/baseline.json

soak: $(DEV)/ready
	$(DEV)/bin/python benchmarks/soak.py

# These two train for hours on $(SOUNDS)/sounds, and resume if stopped.
starter: $(WORK)/ready
	cd $(WORK) && for recipe in edge starter; do $(CURDIR)/$(DEV)/bin/seld-train $$recipe --output $$recipe || exit; done
	cp $(WORK)/starter/model.safetensors train/seld_train/starter.safetensors
	$(DEV)/bin/seld-export --output runtime/seld/starter/starter.fp32.onnx
	$(DEV)/bin/seld-export --fp16 --output runtime/seld/starter/starter.fp16.onnx
	$(DEV)/bin/seld-export --int8 --output runtime/seld/starter/starter.int8.onnx

study: $(WORK)/ready
	cd $(WORK) && $(CURDIR)/$(DEV)/bin/python -m seld_bench.study $(abspath $(SCENES)) $(addprefix --only ,$(ONLY))

$(WORK)/ready: | $(DEV)/ready
	$(DEV)/bin/seld-data fetch more-sounds --output $(WORK)/more-sounds
	ln -sfn $(abspath $(SOUNDS))/sounds $(WORK)/sounds
	touch $@

$(RUNTIME)/ready: pyproject.toml
	$(PYTHON) -m venv $(RUNTIME)
	$(RUNTIME)/bin/pip install -q -e .
	touch $@

# The tests hold their stand-in for NVIDIA's packages to TensorRT's types and to pycuda's source.
$(DEV)/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install -q -c constraints.txt -e '.[dev]'
	$(DEV)/bin/pip install -q --no-deps --upgrade --target $(DEV)/reference tensorrt-stubs==10.13.0.35.1
	$(DEV)/bin/pip download -q --no-deps --dest $(DEV)/reference pycuda==2026.1
	if [ "$$(uname -sm)" = "Linux x86_64" ]; then \
		$(DEV)/bin/pip download -q --no-deps --only-binary :all: --python-version 3.11 \
			--platform manylinux_2_34_x86_64 --dest $(DEV)/reference torch-tensorrt==2.8.0; \
	fi
	touch $@
