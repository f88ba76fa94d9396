PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet
PYODIDE := build/pyodide
VITE := build/vite
NEWEST := build/newest-python
WINDOWS := build/windows
CONDA := micromamba create --yes --quiet --override-channels --channel conda-forge
IN_PARALLEL := --numprocesses=auto --dist=worksteal
AT_FLOORS := tests/adapters/test_contract.py tests/credentials tests/gate tests/host tests/server
ON_WINDOWS := tests/adapters/test_contract.py tests/credentials tests/system tests/windows \
	tests/launch/test_port_choice.py -k "not network_of_their_own" \
	tests/launch/test_instances.py::test_stop_ends_an_app_that_blocks_its_loop

.PHONY: run test test-quick test-floors test-newest test-windows lint test-tools bench fuzz mutate programs

run: $(VENV)/has-hostlatch
	$(BIN)/hostlatch web $(ARGS)

test: lint programs $(PYODIDE) $(VITE)
	$(BIN)/pytest $(IN_PARALLEL) $(ARGS)

test-quick: $(VENV)/has-test programs $(PYODIDE)
	$(BIN)/pytest -m "not slow" $(IN_PARALLEL) $(ARGS)

test-floors: $(VENV)-floors/has-floors programs
	$(VENV)-floors/bin/pytest $(IN_PARALLEL) $(or $(ARGS),$(AT_FLOORS))

test-newest: $(NEWEST)/has-python
	$(MAKE) test-quick PYTHON=$(NEWEST)/bin/python VENV=$(VENV)-newest

# Windows's own pip installs the wheel, which makes the hostlatch.exe that users get.
test-windows: $(WINDOWS)/has-packages $(PYODIDE)
	scripts/need wine:wine /usr/lib/wine/wine64:wine64
	$(UV) build --quiet --wheel --clear --out-dir $(WINDOWS)/dist
	scripts/wine-python -m pip install --quiet --no-index --no-deps --force-reinstall \
		--no-warn-script-location $(WINDOWS)/dist/*.whl
	scripts/wine-python -m pytest $(IN_PARALLEL) $(or $(ARGS),$(ON_WINDOWS))

lint: $(VENV)/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 \
		--exclude /sessions/ --follow-imports silent
	$(BIN)/lint-imports

# The tools bring a gigabyte of dependencies, so they get an environment of their own.
test-tools: $(VENV)/has-test programs $(VITE) $(VENV)-tools/has-tools
	TOOLS_BIN=$(abspath $(VENV)-tools/bin) $(BIN)/pytest tests/tools/test_tools.py $(ARGS)

bench: $(VENV)/has-test $(VENV)/has-bench programs $(PYODIDE)
	scripts/need wrk:wrk caddy:caddy:caddy nginx:nginx-light:nginx
	$(BIN)/python -m bench $(ARGS)

# Eight properties get 125,000 inputs each, and the proxy a fifth as many requests.
fuzz: $(VENV)/has-test
	FUZZ_INPUTS=125000 $(BIN)/pytest tests/fuzz tests/proxy/test_crowd.py --timeout=0 $(ARGS)

mutate: $(VENV)/has-test $(VENV)/has-mutate
	rm -rf mutants
	$(BIN)/mutmut run
	$(BIN)/mutmut results
	$(BIN)/python tests/gate/more_mutants.py

programs:
	scripts/need chromium:chromium firefox-esr:firefox-esr curl:curl git:git ip:iproute2 \
		pasta:passt unshare:util-linux sshd:openssh-server:ssh ssh:openssh-client \
		WebKitWebDriver:webkit2gtk-driver xvfb-run:xvfb xauth:xauth vim:vim top:procps \
		lsof:lsof setsid:util-linux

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

# Our own dependencies at their lowest versions, and the newest test tools that go with those.
$(VENV)-floors/has-floors: pyproject.toml | $(UV)
	$(PYTHON) -m venv --without-pip $(@D)
	$(UV) pip compile --quiet --python $(@D) --resolution lowest-direct --no-deps $< >$(@D)/floors
	$(INSTALL) --python $(@D) --constraint $(@D)/floors --editable '.[test]'
	touch $@

$(NEWEST)/has-python:
	rm -rf $(@D)
	$(CONDA) --prefix $(abspath $(@D)) python
	touch $@

# Later Pythons crash Debian's Wine. `lib` holds Linux's layout, and would hide `Lib` from Wine.
$(WINDOWS)/has-python:
	rm -rf $(@D)
	$(CONDA) --prefix $(abspath $(@D))/python --platform win-64 python=3.11
	rm -rf $(@D)/python/lib
	touch $@

$(WINDOWS)/has-packages: pyproject.toml $(WINDOWS)/has-python | $(UV)
	$(INSTALL) --python $(VENV) --python-platform windows --python-version 3.11 \
		--target $(WINDOWS)/python/Lib/site-packages --requirement $< --group windows
	touch $@

$(VENV)-tools/has-tools: tests/tools/requirements.txt | $(UV)
	$(PYTHON) -m venv $(@D)
	$(INSTALL) --python $(@D) --requirement $<
	touch $@
