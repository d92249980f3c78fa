# Each target makes the environment that it needs. PYTHON is the interpreter for those, 3.10 or later.
PYTHON ?= python3
RUNTIME := .venv-runtime
DEV := .venv
SOUNDS ?= ../shared/data
SCENES ?= ../shared/data/scenes

.PHONY: demo test test-gpu test-aarch64 bench soak starter accuracy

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

bench: $(DEV)/ready
	$(DEV)/bin/seld-bench --rival seldnet --rival einv2 --output reports/latency.json
	$(DEV)/bin/pytest benchmarks --benchmark-columns=median,iqr,rounds

soak: $(DEV)/ready
	$(DEV)/bin/python benchmarks/soak.py

# Trains the bundled model again from $(SOUNDS)/sounds, and puts it in the packages. It resumes if stopped.
starter: $(DEV)/ready
	cd $(SOUNDS) && $(CURDIR)/$(DEV)/bin/seld-train starter --output $(CURDIR)/runs/starter
	cp runs/starter/model.safetensors train/seld_train/starter.safetensors
	$(DEV)/bin/seld-export --output runtime/seld/starter/starter.fp32.onnx
	$(DEV)/bin/seld-export --fp16 --output runtime/seld/starter/starter.fp16.onnx
	$(DEV)/bin/seld-export --int8 --output runtime/seld/starter/starter.int8.onnx

accuracy: $(RUNTIME)/ready
	for precision in fp32 fp16 int8; do \
		$(RUNTIME)/bin/seld-run $(SCENES)/foa --model runtime/seld/starter/starter.$$precision.onnx \
			--format dcase --output reports/$$precision \
		&& $(RUNTIME)/bin/seld-eval $(SCENES)/metadata reports/$$precision || exit; \
	done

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
