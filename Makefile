PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo lint test test-releases

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[ray,dev]"
	touch $@

demo: install
	$(BIN)/fedsieve demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

# The adapters and real deployments, on the oldest and the newest Flower that we support.
test-releases: test-flwr-1.39 test-flwr-1.42

# Each release gets a small environment of its own, which finds torch and the rest in .venv.
test-flwr-%: install
	$(BIN)/python -m venv .venv/flwr-$*
	.venv/flwr-$*/bin/pip install --quiet "flwr==$*.*"
	.venv/flwr-$*/bin/pip install --quiet --no-deps --editable .
	realpath .venv/lib/python*/site-packages > $$(echo .venv/flwr-$*/lib/python*/site-packages)/shared.pth
	.venv/flwr-$*/bin/python -m pytest -m "" tests/flower tests/operations tests/runs/test_deployment.py

include deploy/deploy.mk
