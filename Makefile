PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
TORCH ?= torch==2.16.0
BIN := .venv/bin

.PHONY: demo test quick lint browser

demo: .venv/ready
	$(BIN)/python app.py

test: .venv/ready browser
	$(BIN)/python -m pytest

quick: .venv/ready
	$(BIN)/python -m pytest -m "not slow"

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The headless OpenCV goes in last, because the other build needs libGL, which servers lack.
# Only the weights in lpips are read, so it goes in without torchvision.
.venv/ready: .python-version pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "$(TORCH)" --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --force-reinstall --no-deps $$(grep ^opencv-python-headless requirements.txt)
	$(BIN)/python -m pip install --quiet --no-deps lpips==0.1.4
	touch $@

browser: .venv/ready
	@if [ -n "$$CHROMIUM" ] || command -v chromium >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then apt-get update -qq && apt-get install -qqy chromium; \
	else $(BIN)/playwright install chromium; fi
