# Every target sets up what it needs, given Python 3.11+ and Rust.
PYTHON ?= python3
BIN := .venv/bin
# A set that the machine lacks falls back to the best that it has.
INSTRUCTION_SETS := avx512 avx2 baseline

.PHONY: install example test lint bench wheel-check

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --group test --group lint
	touch $@

install: .venv/.ready
	rm -rf dist
	$(BIN)/maturin build --release --locked --out dist --interpreter $(BIN)/python
	$(BIN)/pip install --quiet dist/*.whl
	$(BIN)/pip install --quiet --force-reinstall --no-deps dist/*.whl

example: install
	$(BIN)/python examples/photo_palette.py

test: install
	set -e; for simd in $(INSTRUCTION_SETS); do COVEY_SIMD=$$simd cargo test --locked --quiet; done
	set -e; for simd in avx2 baseline; do COVEY_SIMD=$$simd $(BIN)/pytest --quiet -m kernels; done
	$(BIN)/pytest --quiet

lint: install
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --locked --all-targets --all-features -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest covey._covey_core --mypy-config-file pyproject.toml

bench: install
	$(BIN)/pip install --quiet --group bench
	cargo bench --locked --bench kernel
	$(BIN)/python benches/compare.py

# Runs the example from the wheel alone: a new environment outside the checkout, with no Rust on the path.
wheel-check: install
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(PYTHON) -m venv "$$place/env"; cp examples/photo_palette.py "$$place"; \
	PATH="$$place/env/bin" pip install --quiet --only-binary :all: dist/*.whl pillow; \
	cd "$$place"; PATH="$$place/env/bin" python photo_palette.py
