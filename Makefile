PYTHON ?= python3
TOOLS := .tools
export PATH := $(CURDIR)/$(TOOLS)/linters/bin:$(PATH)
export AWS_EC2_METADATA_DISABLED := true

PYTHON_SOURCES := hack e2e/python
SHELL_SOURCES := .ci/run

.PHONY: build run test check generate

build:
	cargo build --locked --workspace

run: build
	$(PYTHON) hack/tools.py servers python
	target/debug/demo

# ARGS picks tests by name: make test ARGS=mirror
test: build
	$(PYTHON) hack/tools.py servers python cloud_init linters
	cargo test --locked --workspace -- $(ARGS)

check: build
	$(PYTHON) hack/tools.py python linters
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(TOOLS)/python/bin/ruff check $(PYTHON_SOURCES)
	$(TOOLS)/python/bin/ruff format --check $(PYTHON_SOURCES)
	$(TOOLS)/python/bin/mypy --strict --cache-dir $(TOOLS)/mypy hack
	shellcheck $(SHELL_SOURCES)
	$(PYTHON) hack/layers.py
	target/debug/generate --check

generate: build
	target/debug/generate
