EXP ?= unsup3d_demo
ARGS ?=
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# The parity tests and benchmarks use PyTorch3D once `make pytorch3d` has installed it.
export PYTORCH3D_PYTHON ?= $(abspath $(wildcard .pytorch3d/bin/python))

.PHONY: help install train sweep test lint bench gpu-check pytorch3d stored-runs

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 12

install: $(INSTALLED) ## Create .venv from the pinned versions

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 14) and sys.exit("oneview needs Python 3.14: pass PYTHON=/path/to/python3.14")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

train: $(INSTALLED) ## Train and score: make train EXP=meshrcnn_pix3d ARGS="preset=cpu"
	@$(BIN)/oneview train $(EXP) $(ARGS)

sweep: $(INSTALLED) ## Train variants and compare them: make sweep SWEEP=dynamics_baselines ARGS="preset=cpu"
	@$(BIN)/oneview sweep $(SWEEP) $(ARGS)

test: $(INSTALLED) ## Run the tests
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(INSTALLED) ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(INSTALLED) ## Time the kernels, steps and commands beside their peers, on the CPU
	$(BIN)/python -m benchmarks.cpu $(ARGS)

# It installs nothing, as GPU nodes often have no network: it uses .venv if that exists, and otherwise $(PYTHON).
gpu-check: ## Test and time the Triton kernels and some training steps on a GPU
	$(if $(wildcard $(INSTALLED)),$(BIN)/python,$(PYTHON)) -m benchmarks.gpu_check $(ARGS)

pytorch3d: .pytorch3d/bin/python ## Install conda-forge's PyTorch3D beside .venv, as a peer (needs micromamba)

.pytorch3d/bin/python:
	micromamba create --yes --quiet --prefix $(CURDIR)/.pytorch3d --override-channels --channel conda-forge 'pytorch3d=0.7.4=cpu*'

stored-runs: .stored_runs/format_1.tar.xz ## Record small runs with release 0.1.0, for tests/stored_runs (needs git's history)

.stored_runs/format_1.tar.xz: tests/stored_runs/record.py | $(INSTALLED)
	rm -rf .stored_runs
	mkdir -p .stored_runs/release
	git archive 60654c6e99bf581bcd57ee115487d801869944fc | tar --extract --directory .stored_runs/release
	PYTHONPATH=$(CURDIR)/.stored_runs/release $(BIN)/python $< .stored_runs/partial.tar.xz
	mv .stored_runs/partial.tar.xz $@
	rm -rf .stored_runs/release
