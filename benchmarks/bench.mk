# `make bench`. docs/benchmarks.md describes the steps and their options.

BENCH_CORPUS ?= build/corpus
BENCH_MODELS ?= *
BENCH_PAGE ?= docs/benchmarks.md

# No PYTHONPATH: what is measured is the installed package, with its compiled bytecode.
BENCH_PYTHON := PYTHONPATH= .envs/bench/bin/python
bench_step = $(BENCH_PYTHON) -m benchmarks.$(1) --corpus "$(BENCH_CORPUS)"
bench_models = --models $(patsubst %,'%',$(BENCH_MODELS))

.PHONY: bench bench-export

.envs/bench/ready: benchmarks/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(BENCH_PYTHON) -m pip install -q -r $< && touch $@

# The corpus and the peers' results are kept between runs; onnxfix is always measured again.
bench: .envs/bench/ready
	$(BENCH_PYTHON) -m pip install -q --force-reinstall --no-deps .
	$(BENCH_PYTHON) -m pytest -q benchmarks
	$(call bench_step,corpus) $(bench_models)
	$(call bench_step,run) $(bench_models) --tools floor onnxsim onnxslim onnxscript
	$(call bench_step,run) $(bench_models) --tools onnxfix --redo
	$(call bench_step,timing) $(bench_models)
	$(call bench_step,check_cost)
	$(call bench_step,findings) $(bench_models)
	$(call bench_step,surgery) $(bench_models)
	$(call bench_step,planted_faults)
	$(BENCH_PYTHON) -m benchmarks.editing
	$(call bench_step,scale)
	$(call bench_step,report) --page "$(BENCH_PAGE)"

bench-export: .envs/bench/ready
	$(BENCH_PYTHON) -m pip install -q --force-reinstall --no-deps .
	rm -rf build/results
	$(BENCH_PYTHON) -m benchmarks.opinfo --results build/results/opinfo --opsets 11 17 \
		--tools onnxfix onnxfix-torchscript dynamo torchscript
	$(BENCH_PYTHON) -m benchmarks.zoo --results build/results/zoo
	$(BENCH_PYTHON) -m benchmarks.zoo --results build/results/zoo --opsets 17 --exporter torchscript
	$(BENCH_PYTHON) -m benchmarks.export_cost
	$(BENCH_PYTHON) -m benchmarks.export_report build/results
