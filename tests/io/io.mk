# Trials of saving and of threads that take too long for CI.

.PHONY: test-kills test-threads
KILLS ?= 200
SEED ?= 1

test-kills: $(CORE) .envs/test/ready
	mkdir -p build && cd build && PYTHONPATH=$$PYTHONPATH:$(CURDIR)/tests \
		../.envs/test/bin/python ../tests/io/kills.py $(KILLS) $(SEED)

build/threads/threads_test: tests/c/threads_test.c $(CORE_SOURCES)
	mkdir -p $(@D)
	@$(CC) -std=c11 -g -fsanitize=thread -pthread -Icsrc -Iinclude $$($(PROTOBUF_C) --cflags) -o $@ $< \
		$(filter-out csrc/binding/% csrc/torch/%,$(wildcard csrc/*/*.c)) \
		$$($(PROTOBUF_C) --libs) -lm -ldl

test-threads: build/threads/threads_test .envs/test/ready
	rm -rf build/threads/models
	PYTHONPATH= .envs/test/bin/python tests/c/write_models.py build/threads/models
	cd build/threads/models && ../threads_test *.onnx
