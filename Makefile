PYTHON ?= python3
TOOLS := .tools
export PATH := $(CURDIR)/$(TOOLS)/linters/bin:$(PATH)
export AWS_EC2_METADATA_DISABLED := true

PYTHON_SOURCES := hack e2e/python e2e/node
SHELL_SOURCES := .ci/run hack/action.sh $(wildcard e2e/node/usr/local/bin/* e2e/join-node/usr/local/*bin/*)
CRATE_TESTS := $(sort $(notdir $(basename $(patsubst %/main.rs,%,$(wildcard crates/*/tests/*.rs crates/*/tests/*/main.rs)))))

.PHONY: build run test test-unit bench test-install check generate kubelet-tables containerd-tables instance-types fuzz release image plugin

build:
	cargo build --locked --workspace

run: build
	$(PYTHON) hack/tools.py servers python
	target/debug/demo

# ARGS picks tests by name: make test ARGS=mirror. With NO_SKIP=1, a test that lacks a program fails.
test: build
	$(PYTHON) hack/tools.py servers python cloud_init node_image node_layers containerds kubelets linters gitops prometheus
	cargo test --locked --workspace -- $(ARGS)

# The tests that need only cargo. Excluding the e2e crate would change features, and so build everything again.
test-unit:
	cargo test --locked --workspace --lib --bins $(addprefix --test ,$(CRATE_TESTS)) -- $(ARGS)

# ARGS picks runs: make bench ARGS=plain
bench:
	cargo build --locked --release --workspace --bin nodeadm-controller --bin kubectl-nodeadm --bin bench
	$(PYTHON) hack/tools.py servers python $(if $(NODEADM_AMI),node_image node_layers kubelets)
	target/release/bench $(ARGS)

# Coverage-guided, by libFuzzer. ARGS are its flags: make fuzz ARGS=-max_total_time=3600
fuzz: HOST := $(shell rustc --print host-tuple)
fuzz:
	RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table" \
	cargo build --locked --package nodeadm-fuzz --features libfuzzer-sys --target $(HOST)
	mkdir -p target/corpus
	target/$(HOST)/debug/fuzz -max_total_time=300 -timeout=10 -artifact_prefix=target/ $(ARGS) target/corpus fuzz/seeds

check: build
	$(PYTHON) hack/tools.py python linters
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(TOOLS)/python/bin/ruff check $(PYTHON_SOURCES)
	$(TOOLS)/python/bin/ruff format --check $(PYTHON_SOURCES)
	$(TOOLS)/python/bin/mypy --strict --cache-dir $(TOOLS)/mypy hack
	shellcheck $(SHELL_SOURCES)
	actionlint
	cargo deny --locked --log-level error check licenses bans sources
	target/debug/generate --check

generate: build
	target/debug/generate

# As root. PUBLISHED is a folder of Kubernetes' own lists: see e2e/src/bin/kubelet-tables.rs.
kubelet-tables: build
	$(PYTHON) hack/tools.py kubelets
	target/debug/kubelet-tables $(PUBLISHED)

# As root.
containerd-tables: build
	$(PYTHON) hack/tools.py node_image containerds
	target/debug/containerd-tables

instance-types:
	$(PYTHON) hack/tools.py python
	$(TOOLS)/python/bin/python hack/instance_types.py

# IMAGE names the image in the manifests.
release:
	$(PYTHON) hack/release.py

image:
	cargo build --locked --release --package nodeadm-controller
	$(PYTHON) hack/image.py target/release/nodeadm-controller

plugin:
	cargo build --locked --release --package kubectl-nodeadm
	$(PYTHON) hack/plugin.py target/release/kubectl-nodeadm

# Installs the last commit as a user would, outside the checkout, and has the result do the main job.
# It builds afresh, because with our target folder cargo would install the programs that are already there.
test-install: build
	$(PYTHON) hack/tools.py servers python
	scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && cd "$$scratch" && \
	AWS_LC_SYS_NO_JITTER_ENTROPY=1 cargo install --locked --git "file://$(CURDIR)" --root . --target-dir target nodeadm-controller kubectl-nodeadm && \
	bin/kubectl-nodeadm check "$(CURDIR)/examples" && \
	NODEADM_CONTROLLER="$$scratch/bin/nodeadm-controller" "$(CURDIR)/target/debug/demo"
