# Every target does the set-up that it needs. See docs/install.md.
BIN := .venv/bin
UV := .tools/bin/uv
BUILD_INPUTS := pyproject.toml setup.py CMakeLists.txt package.xml \
	$(wildcard msg/* srv/* interfaces/*.cmake interfaces/*/*/* launch/*.py scripts/node)

.PHONY: install system demo test test-quick lint perf reference lock

install: system .venv/.built

system:
	@scripts/install-system-packages.sh

$(UV): | system
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0

.venv/.locked: requirements.lock | $(UV)
	test -x $(BIN)/python || $(UV) venv --python "$$(scripts/find-python.sh)" .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.lock
	touch $@

.venv/.built: .venv/.locked $(BUILD_INPUTS)
	$(UV) pip install --quiet --python $(BIN)/python --no-deps --reinstall --editable .
	touch $@

demo: install
	$(BIN)/lerobot-sim-ros eval --env.type=metaworld --env.task=reach-v3,push-v3,door-open-v3,pick-place-v3 \
		--agent=expert --eval.n_episodes=5

test: install
	@scripts/install-system-packages.sh --tests
	$(BIN)/pytest --numprocesses=3 --dist=loadgroup --durations=10 $(PYTEST_ARGS)

test-quick: install
	$(BIN)/pytest --numprocesses=2 test/unit test/runs/test_first_run.py $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

perf: install
	$(BIN)/python -m perf $(PERF_ARGS)

reference: install
	$(BIN)/python -m perf.reference $(BENCHMARKS)

lock: | $(UV)
	$(UV) pip compile --quiet --python-version 3.12 --all-extras --group dev --no-annotate --no-header \
		pyproject.toml --output-file requirements.lock
