PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= build/peers
ACCURACY ?= build/accuracy
FUZZ ?= build/fuzz
FUZZ_SECONDS ?= 600
GRAPHS ?= 5000
PIP := pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/python -m $(PIP)

.PHONY: demo test lint format schemas bench accuracy fuzz random

demo: $(VENV)/.runtime
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

schemas: $(VENV)/.dev
	$(BIN)/python tools/compile_schemas.py src/shapewright/schemas
	$(BIN)/python tools/generate_stubs.py src/shapewright/messages
	$(BIN)/python tools/generate_signatures.py src/shapewright/formats/tensorflow
	$(BIN)/python tools/generate_onnx_definitions.py src/shapewright/formats/onnx
	$(BIN)/python tools/generate_tflite_schema.py src/shapewright/formats/tflite

bench: $(VENV)/.run $(PEERS)/.installed
	$(BIN)/python benchmarks/run.py --peers $(PEERS)/bin/python $(ARGS)

accuracy: $(ACCURACY)/venv/.installed
	PYTHONPATH=src:benchmarks $(ACCURACY)/venv/bin/python -m accuracy $(ACCURACY) $(ARGS)

random: $(VENV)/.dev
	PYTHONPATH=tests $(BIN)/python -m support.onnx_judge 0 $(GRAPHS)
	PYTHONPATH=tests $(BIN)/python -m support.random_edits onnx 0 $(GRAPHS)
	PYTHONPATH=tests $(BIN)/python -m support.random_edits tensorflow 0 $(GRAPHS)
	PYTHONPATH=tests $(BIN)/python -m support.random_tf_trials $(GRAPHS)
	PYTHONPATH=tests $(BIN)/python -m support.random_tflite_trials $(GRAPHS)

fuzz: $(FUZZ)/.installed
	$(FUZZ)/bin/python tools/fuzz.py $(FUZZ)/found -max_total_time=$(FUZZ_SECONDS) $(ARGS)

$(FUZZ)/.installed: pyproject.toml
	$(PYTHON) -m venv $(FUZZ)
	$(FUZZ)/bin/python -m $(PIP) --editable . 'atheris~=3.0'
	touch $@

$(ACCURACY)/venv/.installed: benchmarks/accuracy/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m $(PIP) --requirement $< --editable .
	touch $@

$(PEERS)/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m $(PIP) --requirement $<
	touch $@

$(VENV)/.runtime: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.run: $(VENV)/.runtime
	$(INSTALL) --editable '.[run]'
	touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(INSTALL) --editable '.[dev]'
	touch $@
