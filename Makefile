# ONNX Runtime has no build for a later Python than the one in .python-version.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
# Where this is set, as in many containers, every new process would compile PyTorch's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench acceptance gpu-check

demo: .venv/.base
	$(BIN)/lookdown demo

# One process for each core gets through small models sooner than one process on all of them.
# With worksteal, neighbouring tests stay in one process, and share the models that their fixtures train.
# A timeout of years, as some containers set for Hugging Face, overflows the system's poll.
test: export HF_HUB_ETAG_TIMEOUT = 300
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY="labels start-up" picks parts.
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

# Several hours on two cores. ONLY="dense demo" picks parts.
acceptance: .venv/.bench
	$(BIN)/python -m acceptance $(ONLY)

# Under 8 minutes on a CUDA GPU, with no download. REHEARSE=1 runs a miniature of it on a CPU.
gpu-check: .venv/.bench
	HF_HUB_OFFLINE=1 $(BIN)/python -m benchmarks.gpu $(if $(REHEARSE),--rehearse)

# Python compiles what it imports, which is a small part of PyTorch.
.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@

.venv/.bench: .venv/.dev
	$(BIN)/pip install --quiet --no-compile --editable '.[bench]'
	touch $@
