PYTHON ?= python3
unexport PYTHON  # it makes .venv; the launch scripts would run it instead of the one in there
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

.PHONY: demo test lint
.DELETE_ON_ERROR:

demo: .venv/.installed
	$(BIN)/python -m uga_mm demo

test: .venv/.installed-dev
	$(BIN)/python -m pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

# mmengine and mmcv-lite pull opencv-python, which needs the system's libGL. The headless build
# does not. The two share a folder, so both go before it is installed.
define install
	$(PIP) install -c constraints.txt -e '$(1)'
	$(PIP) uninstall -qq -y opencv-python opencv-python-headless
	$(PIP) install -q -c constraints.txt --no-deps opencv-python-headless
	touch $@
endef

.venv/.installed: setup.py constraints.txt | $(BIN)/python
	$(call install,.)

.venv/.installed-dev: setup.py constraints.txt | $(BIN)/python
	$(call install,.[dev])
	touch .venv/.installed
