# Each target installs what it needs under .envs/. docs/development.md describes them.

PYTHON ?= python3
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
TESTS ?= tests
# The steps that clang-tidy's analyzer takes in each function. Its own default is 225000.
TIDY_STEPS ?= 20000
PYTEST = -m pytest -q -n $(JOBS) --dist worksteal $(PYTEST_FLAGS)

# Every environment runs the one extension that is built in place.
export PYTHONPATH := $(CURDIR)/python
export PIP_DISABLE_PIP_VERSION_CHECK := 1
CORE := python/onnxfix/_core.abi3.so
CORE_SOURCES := $(wildcard csrc/*/*) include/onnxfix.h setup.py
OUR_C := $(filter-out csrc/proto/%,$(wildcard csrc/*/*.[ch] include/*.h examples/*.c tests/c/*.c \
	tests/fuzz/*.[ch]))
TORCH_TESTS := $(addprefix test-torch-,1.10 1.12 2.1 2.5 2.14 newest)
PROTOBUF_C = $(PYTHON) tools/protobuf_c.py

.DEFAULT_GOAL := core
.DELETE_ON_ERROR:
.PHONY: core demo test test-sanitizers test-c lint lint-python lint-c format generate \
	lint-c-format lint-c-tidy clean test-old-runtime test-cases test-every-target test-torches \
	test-limits $(TORCH_TESTS)

# Environments

extra = $(shell awk '/^$(1) = \[/,/\]$$/' pyproject.toml | grep -o '"[^"]*"')
venv = $(PYTHON) -m venv $(@D)
conda = $(if $(CONDA),,$(error $(@D) needs micromamba, mamba or conda)) \
	rm -rf $(@D) && $(CONDA) create -q -y -p $(CURDIR)/$(@D) -c conda-forge pip "numpy<2"
pip = $(@D)/bin/python -m pip install -q

.envs/build/ready:
	$(venv) && $(pip) "setuptools>=70.1" build && touch $@

.envs/lint/ready: pyproject.toml
	$(venv) && $(pip) $(call extra,lint) && touch $@

.envs/test/ready: pyproject.toml
	$(venv) && $(pip) torch==2.13.0
	$(pip) $(call extra,torch) $(call extra,test) && touch $@

.envs/torch-2.14/ready: pyproject.toml
	$(venv) && $(pip) torch==2.14.1 torchvision==0.29.1
	$(pip) $(call extra,torch) $(call extra,test) && touch $@

.envs/torch-newest/ready: pyproject.toml
	$(venv) && $(pip) --upgrade torch torchvision $(call extra,torch) $(call extra,test) && touch $@

.envs/torch-2.5/ready:
	$(conda) python=3.11 "pytorch=2.5.1=cpu*"
	$(pip) "numpy<2" onnxscript $(call extra,test) && touch $@

.envs/torch-2.1/ready:
	$(conda) python=3.10 "pytorch=2.1.2=cpu*"
	$(pip) "numpy<2" $(call extra,test) && touch $@

.envs/torch-1.12/ready:
	$(conda) python=3.10 "pytorch=1.12.1=cpu*"
	$(pip) "numpy<2" $(call extra,test) && touch $@

.envs/torch-1.10/ready:
	$(conda) python=3.9 "pytorch=1.10.2=cpu*"
	$(pip) "numpy<2" $(call extra,test) && touch $@

.envs/old-runtime/ready:
	$(conda) python=3.9
	$(pip) "numpy<2" onnxruntime==1.12.1 && touch $@

# Building and testing

core: $(CORE)

$(CORE): $(CORE_SOURCES) | .envs/build/ready
	.envs/build/bin/python setup.py -q build_ext --inplace && touch $@

demo: $(CORE) .envs/test/ready
	.envs/test/bin/python examples/demo.py

test: $(CORE) .envs/test/ready
	.envs/test/bin/python $(PYTEST) $(TESTS)

$(TORCH_TESTS): test-%: $(CORE) .envs/%/ready
	.envs/$*/bin/python $(PYTEST) tests/export

test-torches: $(TORCH_TESTS)

test-cases: $(CORE) .envs/torch-2.14/ready
	ONNXFIX_EVERY_CASE=1 .envs/torch-2.14/bin/python $(PYTEST) tests/export/test_cases.py

test-every-target: $(CORE) .envs/test/ready
	ONNXFIX_EVERY_CASE=1 .envs/test/bin/python $(PYTEST) tests/targets/test_every_target.py

test-limits: $(CORE) .envs/test/ready
	ONNXFIX_EVERY_CASE=1 .envs/test/bin/python $(PYTEST) tests/limits

test-old-runtime: $(CORE) .envs/test/ready .envs/old-runtime/ready
	ONNXFIX_OLD_PYTHON=$(CURDIR)/.envs/old-runtime/bin/python .envs/test/bin/python $(PYTEST) tests/lower

# Sanitizers

SANITIZED := build/sanitize
SANITIZED_OBJECTS := $(patsubst %.c,$(SANITIZED)/objects/%.o, \
	$(filter-out csrc/binding/% csrc/torch/%,$(wildcard csrc/*/*.c)))

$(SANITIZED)/$(CORE): $(CORE_SOURCES) $(shell find python -name '*.py') | .envs/build/ready
	rm -rf $(SANITIZED)/python
	ONNXFIX_SANITIZE=1 .envs/build/bin/python setup.py -q build \
		--build-lib $(SANITIZED)/python --build-temp $(SANITIZED)/objects

$(SANITIZED)/api_test: tests/c/api_test.c $(SANITIZED)/$(CORE)
	@$(CC) -std=c11 -g -Wall -Wextra -Werror -fsanitize=address,undefined -Iinclude -o $@ $< \
		$(SANITIZED_OBJECTS) $$($(PROTOBUF_C) --libs) -lm -ldl -Wl,--wrap=calloc,--wrap=malloc

test-c: $(SANITIZED)/api_test .envs/test/ready
	rm -rf $(SANITIZED)/models
	PYTHONPATH= .envs/test/bin/python tests/c/write_models.py $(SANITIZED)/models
	cd $(SANITIZED)/models && ASAN_OPTIONS=detect_leaks=1 ../api_test *.onnx

# Python leaks by design, so leaks are left to test-c. ASan must load first, and finds the C++
# exceptions of onnxruntime only if their library is there from the start.
test-sanitizers: test-c
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:abort_on_error=1:malloc_context_size=8 \
	UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 PYTHONPATH=$(CURDIR)/$(SANITIZED)/python \
		.envs/test/bin/python $(PYTEST) --capture=sys --ignore=tests/export $(TESTS)

# Upkeep

LINT := .envs/lint/bin
PYTHON_HEADERS = $(shell $(PYTHON) -c "import sysconfig; print(sysconfig.get_path('include'))")

lint: lint-python lint-c

lint-python: .envs/lint/ready
	$(LINT)/ruff check
	$(LINT)/ruff format --check
	$(LINT)/mypy

lint-c: lint-c-format lint-c-tidy

lint-c-format: .envs/lint/ready
	@echo clang-format && $(LINT)/clang-format --dry-run --Werror $(OUR_C)

lint-c-tidy: .envs/lint/ready
	@echo clang-tidy && protobuf_c=$$($(PROTOBUF_C) --cflags) && printf '%s\n' $(filter %.c,$(OUR_C)) \
		| xargs -P $(JOBS) -I{} $(LINT)/clang-tidy --quiet {} -- \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS) \
		-std=c11 -Wall -Wextra -Icsrc -Iinclude -isystem $(PYTHON_HEADERS) "$$protobuf_c"

format: .envs/lint/ready
	$(LINT)/ruff check --fix-only
	$(LINT)/ruff format
	@$(LINT)/clang-format -i $(OUR_C)

generate: .envs/test/ready
	@command -v protoc-c > /dev/null || { echo "install protoc-c (protobuf-c-compiler)"; exit 1; }
	cd csrc && protoc-c --c_out=. proto/onnx.proto
	.envs/test/bin/python tools/generate_schemas.py
	$(MAKE) core && .envs/test/bin/python tools/generate_opsets.py
	.envs/test/bin/python tools/generate_targets.py
	.envs/test/bin/python tools/generate_findings.py

clean:
	rm -rf build dist python/*.egg-info $(CORE)

include tools/release.mk
-include benchmarks/bench.mk
-include tests/io/io.mk
-include tests/runtimes/runtimes.mk
-include tests/checker/checker.mk
-include tests/hook/hook.mk
-include tests/fuzz/fuzz.mk
