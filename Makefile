PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= ros,poses,cluster,fit,test,nvrtc,lint
READY := $(VENV)/.ready

.PHONY: demo test lint setup

demo: $(READY)
	$(VENV)/bin/sdsm_demo $(DATA)

test: $(READY)
	$(VENV)/bin/python -m pytest $(PYTEST_ARGS)

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

setup: $(READY)

$(READY): setup.py
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --upgrade pip
	$(VENV)/bin/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(PINS)
	touch $@
