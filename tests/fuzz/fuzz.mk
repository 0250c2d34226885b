# Fuzzing, which docs/fuzzing.md describes. It needs clang with libFuzzer, and LLVM's tools.

.PHONY: fuzz fuzz-coverage

llvm = $(or $(shell command -v $(1) || command -v $(1)-14),$(error fuzzing needs $(1)))
FUZZ_CC ?= $(call llvm,clang)
FUZZ_SECONDS ?= 60
FUZZ := build/fuzz
FUZZ_SOURCES := $(filter-out csrc/binding/% csrc/torch/%,$(wildcard csrc/*/*.c tests/fuzz/*.c))
FUZZ_OBJECTS := $(FUZZ_SOURCES:%.c=$(FUZZ)/objects/%.o)
FUZZ_COUNTING_OBJECTS := $(FUZZ_SOURCES:%.c=$(FUZZ)/counting/%.o)
FUZZ_SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
FUZZ_CFLAGS := -std=c11 -O1 -gline-tables-only -fno-omit-frame-pointer -ffp-contract=off \
	-Icsrc -Iinclude $(FUZZ_SANITIZERS) -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
FUZZ_LIMITS := -max_len=16000 -timeout=25 -malloc_limit_mb=512 -rss_limit_mb=3072
FUZZ_LIBRARIES = -fsanitize=fuzzer $$($(PROTOBUF_C) --libs) -lm -ldl

# The harness's own branches must not guide the search. Comparisons need no tracing, which is slow,
# since the mutator knows the format.
$(FUZZ)/objects/csrc/%.o: FUZZ_CFLAGS += -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp

$(FUZZ)/objects/%.o: %.c | $(FUZZ)/includes
	@mkdir -p $(@D) && $(FUZZ_CC) $(FUZZ_CFLAGS) @$| -MMD -MP -c -o $@ $<

$(FUZZ)/counting/%.o: %.c | $(FUZZ)/includes
	@mkdir -p $(@D) && $(FUZZ_CC) -std=c11 -Icsrc -Iinclude @$| -fprofile-instr-generate \
		-fcoverage-mapping -MMD -MP -c -o $@ $<

$(FUZZ)/includes:
	@mkdir -p $(@D) && $(PROTOBUF_C) --cflags > $@

$(FUZZ)/fuzzer: $(FUZZ_OBJECTS)
	@$(FUZZ_CC) $(FUZZ_SANITIZERS) -o $@ $^ $(FUZZ_LIBRARIES)

$(FUZZ)/counter: $(FUZZ_COUNTING_OBJECTS)
	@$(FUZZ_CC) -fprofile-instr-generate -o $@ $^ $(FUZZ_LIBRARIES)

$(FUZZ)/dictionary: tests/fuzz/seeds.py | $(CORE) .envs/test/ready
	.envs/test/bin/python $< $(FUZZ)/seeds $@ > $(FUZZ)/seeds.log

# The entropic schedule would take a third of the time.
# With -fork and -ignore_crashes, only the files tell that there were findings.
fuzz: $(FUZZ)/fuzzer $(FUZZ)/dictionary
	cd $(FUZZ) && rm -rf tmp && mkdir -p tmp corpus findings && touch tmp/start
	cd $(FUZZ) && TMPDIR=$$PWD/tmp UBSAN_OPTIONS=print_stacktrace=1 \
		ASAN_OPTIONS=detect_leaks=1:malloc_context_size=2:quarantine_size_mb=64 \
		./fuzzer $(FUZZ_LIMITS) -max_total_time=$(FUZZ_SECONDS) -dict=dictionary -entropic=0 -print_funcs=0 \
		-artifact_prefix=findings/ -report_slow_units=25 -print_final_stats=1 $(FUZZ_FLAGS) corpus seeds
	@! find $(FUZZ)/findings -type f -newer $(FUZZ)/tmp/start | grep .

fuzz-coverage: $(FUZZ)/counter $(FUZZ)/dictionary
	cd $(FUZZ) && mkdir -p corpus && LLVM_PROFILE_FILE=counts ./counter -runs=0 -verbosity=0 corpus seeds
	$(call llvm,llvm-profdata) merge -o $(FUZZ)/profile $(FUZZ)/counts
	@$(call llvm,llvm-cov) export -format=lcov -instr-profile=$(FUZZ)/profile $< csrc | awk -F '[:/]' ' \
		$$1 == "SF" { folder = $$(NF - 1) } \
		$$1 == "LF" { lines[folder] += $$2; lines["total"] += $$2 } \
		$$1 == "LH" { run[folder] += $$2; run["total"] += $$2 } \
		END { for (f in lines) printf "%-10s %5.1f%% of %d lines\n", f, 100 * run[f] / lines[f], lines[f] }' \
		| sort

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_COUNTING_OBJECTS:.o=.d)
