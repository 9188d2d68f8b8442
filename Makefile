# Each target installs what it needs into .venv. Pass more flags as ARGS="…", and pick a Python with PYTHON=….
PYTHON ?= $(shell for it in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$it -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$it && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --quiet --constraint constraints.txt

QUICK := tests/domain tests/formats tests/checks tests/test_completeness.py tests/api/test_recording.py \
	tests/api/test_reading.py tests/api/test_proposals.py tests/api/test_safe_defaults.py tests/api/test_memories.py \
	tests/api/test_cases.py tests/review/test_doubt.py tests/views/test_scheduler.py

.PHONY: run test test-quick lint bench hosts wheel descriptors constraints

run: .venv/.product
	$(BIN)/decisis serve --example $(ARGS)

test: .venv/.tools .venv/.browser .venv/.typescript
	DECISIS_TEST_CHROMIUM="$${DECISIS_TEST_CHROMIUM:-$$(cat .venv/.browser 2>/dev/null)}" $(BIN)/pytest -n 2 $(ARGS)

# The rules, the formats, the checks and the operations, without browsers, subprocesses or faults.
test-quick: .venv/.tools
	$(BIN)/pytest -n 2 $(QUICK) $(ARGS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

bench: .venv/.tools
	$(BIN)/python -m benchmarks $(ARGS)

# Needs Linux, npm and unshare. It is not part of CI, since the hosts change from day to day.
hosts: .venv/.tools
	rm -rf build/hosts
	npm install --prefix build/hosts --ignore-scripts --no-audit --no-fund @anthropic-ai/claude-code @openai/codex \
		@google/gemini-cli @github/copilot
	npm list --prefix build/hosts
	$(BIN)/pytest tests/hosts/real_hosts.py $(ARGS)

wheel: .venv/.tools
	$(BIN)/python .ci/check_wheel.py

descriptors: .venv/.tools
	$(BIN)/python -m grpc_tools.protoc -Iapi/grpc --descriptor_set_out=api/grpc/decision.binpb $(notdir $(wildcard api/grpc/*.proto))

constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --editable '.[dev]'
	head -n 4 constraints.txt > build/pins.txt
	build/pins/bin/python -m pip freeze --exclude-editable | sed -E \
		's/^(cryptography|onnxruntime)==.*/& ; sys_platform != "darwin" or platform_machine != "x86_64"/' >> build/pins.txt
	mv build/pins.txt constraints.txt

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Decisis needs Python 3.11 or later; name yours with PYTHON=…" >&2; exit 1; }
	$(PYTHON) -m venv .venv

# uv installs several times faster. It does not read pip's settings, so pip does the work if they name an index.
.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Decisis into .venv."
	@{ ! $(BIN)/python -m pip config list | grep -qE '\.(index-url|no-index)=' && $(INSTALL) 'uv>=0.9,<1' \
		&& $(BIN)/uv pip install --quiet --python $(BIN)/python \
		--constraint constraints.txt --editable .; } || $(INSTALL) --no-compile --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Decisis and its development tools into .venv. The first time takes a few minutes."
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.product

# Holds the path of a Chromium that starts: the system's, or else Playwright's own.
.venv/.browser: | .venv/.tools
	@path=$$(command -v chromium || { $(BIN)/playwright install chromium >&2 && $(BIN)/python -c \
		'import playwright.sync_api as it; print(it.sync_playwright().start().chromium.executable_path)'; }) \
		&& "$$path" --version >/dev/null && echo "$$path" > $@ \
		|| echo "No Chromium could be found or downloaded, so the explorer's browser tests will skip."

.venv/.typescript: tests/recipes/typescript/package.json | .venv/.tools
	@cd $(<D) && npm install --silent --no-package-lock --no-audit --no-fund --ignore-scripts && touch $(CURDIR)/$@ \
		|| echo "npm could not install the TypeScript tools, so that recipe's test will skip."
