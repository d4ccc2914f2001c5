PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The newest for which all dependencies have wheels: h5py has none for 3.15.
NEWEST_PYTHON ?= 3.14

.PHONY: demo demo-lowest demo-newest test test-faults services check benchmarks docs revisions kernels install pins

demo: install
	$(BIN)/lsm demo out/demo

# The demo with the lowest version that pyproject.toml allows of each dependency.
demo-lowest: install
	rm -rf out/lowest
	$(BIN)/uv venv --quiet --python $(BIN)/python out/lowest
	$(BIN)/uv pip install --quiet --python out/lowest/bin/python --resolution lowest-direct \
		-r pyproject.toml .
	out/lowest/bin/lsm demo out/lowest/demo

# The demo on the newest Python, with the newest version of each dependency.
demo-newest: install
	rm -rf out/newest
	micromamba create --quiet --yes --prefix "$(CURDIR)/out/newest" --channel conda-forge \
		python=$(NEWEST_PYTHON)
	$(BIN)/uv pip install --quiet --python out/newest/bin/python .
	out/newest/bin/lsm demo out/newest/demo

test: install
	$(BIN)/pytest -q -n 2 --dist loadscope

test-faults: install
	$(BIN)/pytest -q -n 2 --dist loadscope -m slow

# MinIO, Helm, etcd, Kubernetes and geckodriver, without which the tests that use them skip.
services: .services/installed

.services/installed:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.services" --channel conda-forge \
		minio-server 'kubernetes-helm>=3.14' kubernetes-server kubernetes-client etcd geckodriver
	touch $@

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python tests/config/test_reference.py
	$(BIN)/python tests/factors/test_catalogue.py
	$(BIN)/python -m tests.docs.pictures out/demo

revisions: install
	$(BIN)/python -m tests.runs.test_revisions

kernels: install
	$(BIN)/python -m tests.demo.test_compiling

benchmarks: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c requirements.txt -e '.[peers]'
	-$(BIN)/python -m compileall -qq -j 0 -x /tests/ $(VENV)/lib lsm_cloud
	$(BIN)/python -m benchmarks $(TOPICS)

install: $(VENV)/installed

# Where Python may not save bytecode, every start of `lsm` would compile its libraries again.
# Their tests and the developers' tools are half of all the source, and `lsm` loads neither.
$(VENV)/installed: requirements.txt pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: set PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'uv>=0.9,<1'
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c requirements.txt -e .
	-$(BIN)/python -m compileall -qq -j 0 -x /tests/ $(VENV)/lib lsm_cloud
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.txt
	touch $@

pins: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command 'make pins' pyproject.toml -o requirements.txt
