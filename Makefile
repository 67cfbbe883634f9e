# Ray has no build for a newer Python.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin

.PHONY: install demo picture lint test test-slow test-install test-tools test-releases

install: .venv/installed

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[ray,dev]"
	touch $@

demo: install
	$(BIN)/fedsieve demo

# A sweep reuses finished runs, so the old ones must go.
picture: install
	rm -rf runs/picture
	$(BIN)/fedsieve sweep docs/picture.toml --out runs/picture
	$(BIN)/fedsieve report runs/picture
	cp runs/picture/report/results-curves.svg docs/picture.svg

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint test-tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: install
	$(BIN)/pytest -m slow

# A wheel, a git URL and the tutorial, each in a fresh environment that is removed afterwards.
test-install: install
	$(BIN)/pytest -m install

# The tests of reports open them in Chromium and compile their LaTeX, and are skipped without.
# Only root gets these installed, as in a container. Anyone else is told how.
MISSING = $(if $(shell command -v chromium || command -v chromium-browser || command -v google-chrome),,chromium) \
	$(if $(shell command -v pdflatex),,texlive-latex-base)
APT_INSTALL = apt-get install --yes -qq --no-install-recommends $(strip $(MISSING))

test-tools:
	@test -z "$(strip $(MISSING))" || { test "$$(id -u)" = 0 && echo "$(APT_INSTALL)" && \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive $(APT_INSTALL) >/dev/null; } || \
		echo "Some tests of reports will be skipped. On Debian, root can run: $(APT_INSTALL)"

# The adapters and real deployments, on the oldest and the newest Flower that we support.
test-releases: test-flwr-1.39 test-flwr-1.47

# Each release gets a small environment of its own, which finds torch and the rest in .venv.
test-flwr-%: install
	$(BIN)/python -m venv .venv/flwr-$*
	.venv/flwr-$*/bin/pip install --quiet "flwr==$*.*"
	.venv/flwr-$*/bin/pip install --quiet --no-deps --editable .
	realpath .venv/lib/python*/site-packages > $$(echo .venv/flwr-$*/lib/python*/site-packages)/shared.pth
	.venv/flwr-$*/bin/python -m pytest -m "" tests/flower tests/operations tests/runs/test_deployment.py

include deploy/deploy.mk
