PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet
PYODIDE := build/pyodide
VITE := build/vite

.PHONY: run test test-quick lint test-tools bench fuzz mutate programs

run: $(VENV)/has-hostlatch
	$(BIN)/hostlatch web $(ARGS)

test: lint programs $(PYODIDE) $(VITE)
	$(BIN)/pytest $(ARGS)

test-quick: $(VENV)/has-test
	$(BIN)/pytest -m "not slow" --numprocesses=auto $(ARGS)

lint: $(VENV)/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The four tools bring a gigabyte of dependencies, so they get an environment of their own.
test-tools: $(VENV)/has-test programs $(VENV)-tools/has-tools
	TOOLS_BIN=$(abspath $(VENV)-tools/bin) $(BIN)/pytest tests/tools/test_tools.py $(ARGS)

bench: $(VENV)/has-test $(VENV)/has-bench programs $(PYODIDE)
	scripts/need wrk:wrk
	$(BIN)/python -m bench $(ARGS)

# Eight properties get 125,000 inputs each.
fuzz: $(VENV)/has-test
	FUZZ_INPUTS=125000 $(BIN)/pytest tests/fuzz --timeout=0 $(ARGS)

mutate: $(VENV)/has-test $(VENV)/has-mutate
	rm -rf mutants
	$(BIN)/mutmut run
	$(BIN)/mutmut results
	$(BIN)/python tests/gate/more_mutants.py

programs:
	scripts/need chromium:chromium firefox-esr:firefox-esr curl:curl git:git ip:iproute2 \
		pasta:passt unshare:util-linux sshd:openssh-server ssh:openssh-client \
		WebKitWebDriver:webkit2gtk-driver xvfb-run:xvfb xauth:xauth vim:vim top:procps

$(VITE):
	scripts/need npm:npm
	npm install --silent --no-package-lock --prefix $@ vite@6

$(PYODIDE): | $(VENV)/has-hostlatch
	scripts/need npm:npm
	mkdir -p build
	version=$$($(BIN)/python -c 'from hostlatch.preview.runtime import VERSION; print(VERSION)') && \
	cd build && tar xzf "$$(npm pack --silent pyodide@$$version)" && mv package pyodide

# uv does the installing, since it takes a moment when there is nothing new to install.
$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/has-hostlatch: pyproject.toml hatch_build.py | $(UV)
	$(INSTALL) --python $(VENV) --editable .
	touch $@

$(VENV)/has-%: $(VENV)/has-hostlatch
	$(INSTALL) --python $(VENV) --editable '.[$*]'
	touch $@

$(VENV)-tools/has-tools: tests/tools/requirements.txt | $(UV)
	$(PYTHON) -m venv $(@D)
	$(INSTALL) --python $(@D) --requirement $<
	touch $@
