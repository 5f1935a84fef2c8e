PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
STUBS ?= proto

.PHONY: replay test test-deploy lint stubs check-stubs bench

replay: .venv/.product
	$(BIN)/rankone replay

test: .venv/.dev
	$(BIN)/pytest

# Needs the programs of .ci/install-tools.
test-deploy: .venv/.dev
	PATH="$(CURDIR)/.tools/bin:$$PATH:/usr/sbin" $(BIN)/pytest tests/deploy

lint: .venv/.bench
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

stubs: .venv/.dev
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I proto \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) \
		--mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS) rankone/v1/inference.proto

check-stubs:
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) -s stubs STUBS="$$fresh" && \
		for stub in "$$fresh"/rankone/v1/*; do diff -u proto/rankone/v1/ "$$stub" || exit; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[dev,locust]'
	touch $@

.venv/.bench: .venv/.dev
	$(PIP) --editable '.[bench]'
	touch $@
