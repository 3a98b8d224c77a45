PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= ros,poses,cluster,fit,test,nvrtc,lint
WORKERS ?= 2
READY := $(VENV)/.ready

.PHONY: demo costmaps test lint setup gpu-check

demo: $(READY)
	$(VENV)/bin/sdsm_demo $(if $(DATA),"$(DATA)")

costmaps: $(READY)
	$(VENV)/bin/python scripts/costmaps.py --picture docs/costmaps.png

test: $(READY)
	$(VENV)/bin/python test/support/make_tf2_msgs.py
	$(VENV)/bin/python -m pytest -n $(WORKERS) --dist loadfile $(PYTEST_ARGS)

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

setup: $(READY)

# It installs nothing, and runs in the active environment, or else in the one that setup made.
gpu-check:
	$(if $(VIRTUAL_ENV),$(PYTHON),$(or $(wildcard $(VENV)/bin/python),$(PYTHON))) \
		scripts/gpu_check.py $(if $(DATA),--data "$(DATA)")

$(READY): setup.py
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --upgrade pip
	$(VENV)/bin/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(PINS)
	touch $@
