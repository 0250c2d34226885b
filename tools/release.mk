# What is handed to others: the sdist, the wheel and the C library. See docs/release.md.

.PHONY: dist lib test-install test-portability

# Builds of the same sources with the same flags share their objects: in place, for a wheel, for the
# C library and for pre-commit.
export ONNXFIX_OBJECT_CACHE ?= $(CURDIR)/build/cache

MACHINE := $(shell uname -m)
AUDIT := PYTHONPATH= PATH="$(CURDIR)/.envs/audit/bin:$$PATH"
LIBRARY_SOURCES := $(filter-out csrc/binding/% csrc/torch/%,$(wildcard csrc/*/*.c))

.envs/audit/ready:
	$(venv) && $(pip) abi3audit "auditwheel>=6.4" patchelf twine && touch $@

# The oldest Python and C library that the wheel is for. Left as it is, this gcc would tell each
# binary to look for libraries in its environment.
.envs/manylinux/ready:
	$(call bare_conda,python=3.9 gcc_impl_$(CONDA_SYSTEM)=14 sysroot_$(CONDA_SYSTEM)=2.17)
	sed -i 's/%{!static:-rpath [^}]*}//' $(@D)/lib/gcc/*/*/specs
	$(pip) build && touch $@

.envs/python-newest/ready:
	$(call bare_conda,python) && touch $@

CONDA_SYSTEM := linux-$(subst x86_64,64,$(MACHINE))
bare_conda = $(if $(CONDA),,$(error $(@D) needs micromamba, mamba or conda)) \
	rm -rf $(@D) && $(CONDA) create -q -y -p $(CURDIR)/$(@D) -c conda-forge pip $(1)

# $(call package,FOLDER,PYTHON,PLATFORM) leaves an audited sdist and wheel in FOLDER/out. The wheel is
# built from the sdist, and a list of files from an earlier build would hide what MANIFEST.in lacks.
define package
	rm -rf $(1) python/*.egg-info
	PYTHONPATH= $(2) -m build -q -o $(1)
	$(AUDIT) auditwheel repair --plat $(3) --only-plat -w $(1)/out $(1)/*.whl
	cp $(1)/*.tar.gz $(1)/out
	$(AUDIT) auditwheel show $(1)/out/*.whl
	$(AUDIT) abi3audit --strict --summary $(1)/out/*.whl
	$(AUDIT) twine check --strict $(1)/out/*
	mkdir $(1)/source && tar -xzf $(1)/*.tar.gz -C $(1)/source --strip-components 1
	@git ls-files ':!.ci' ':!.git*' | while read -r file; do \
		test -e "$(1)/source/$$file" || { echo "the sdist lacks $$file"; exit 1; }; done
endef

# $(call try_wheel,FOLDER,PYTHON) runs the sdist's tests of an installation in a new environment.
define try_wheel
	rm -rf $(1)/env && $(2) -m venv $(1)/env
	PYTHONPATH= $(1)/env/bin/pip install -q --no-compile pytest $(1)/out/*.whl
	cd $(1)/source && PYTHONPATH= $(CURDIR)/$(1)/env/bin/python -m pytest -q \
		tests/release/test_installed.py
endef

test-install: .envs/build/ready .envs/audit/ready
	$(call package,build/install,.envs/build/bin/python,auto)
	$(call try_wheel,build/install,$(PYTHON))

MANYLINUX_CC := $(CURDIR)/.envs/manylinux/bin/$(MACHINE)-conda-linux-gnu-gcc
MANYLINUX_PYTHON := CC=$(MANYLINUX_CC) LDSHARED="$(MANYLINUX_CC) -shared" .envs/manylinux/bin/python

dist: .envs/manylinux/ready .envs/python-newest/ready .envs/audit/ready
	$(call package,build/dist,$(MANYLINUX_PYTHON),manylinux_2_17_$(MACHINE))
	$(call try_wheel,build/dist,.envs/manylinux/bin/python)
	$(call try_wheel,build/dist,.envs/python-newest/bin/python)
	rm -rf dist && cp -r build/dist/out dist

# The C library

LIBRARY := build/c
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=build/c-objects/%.o)

lib: $(LIBRARY)/lib/libonnxfix.a
test: lib

# The archive is one object, in which every name but the header's is local: the core's short names,
# and protobuf-c's, then cannot clash with a program's.
$(LIBRARY)/lib/libonnxfix.a: $(CORE_SOURCES) | .envs/build/ready
	.envs/build/bin/python setup.py -q build_ext -t build/c-objects -b build/c-objects
	rm -rf $(LIBRARY) && mkdir -p $(LIBRARY)/lib && cp -r include $(LIBRARY)
	cp build/c-objects/onnxfix/NOTICE-protobuf-c.txt $(LIBRARY)
	@protobuf_c=$$($(PROTOBUF_C) --libs) && \
	$(CC) -shared -o $(@D)/libonnxfix.so $(LIBRARY_OBJECTS) "$$protobuf_c" -lm -ldl \
		-Wl,-soname,libonnxfix.so,--exclude-libs,ALL,--no-undefined && \
	$(CC) -r -nostdlib -o build/c-objects/onnxfix.o $(LIBRARY_OBJECTS) \
		$$(echo "$$protobuf_c" | grep '\.a$$')
	objcopy --wildcard --keep-global-symbol 'onnxfix_*' build/c-objects/onnxfix.o
	$(AR) rcs $@ build/c-objects/onnxfix.o

# Other systems

OTHER_SYSTEMS ?= x86_64-windows-gnu aarch64-macos aarch64-linux-musl
PORTABLE ?= $(LIBRARY_SOURCES) examples/fix.c

.envs/zig/ready:
	$(venv) && $(pip) ziglang && touch $@

# Nothing is linked or run. ISO C is asked for because MSVC has no GNU extensions.
test-portability: .envs/zig/ready
	mkdir -p build/portability/protobuf-c
	include=$$($(PROTOBUF_C) --cflags) && \
		cp "$${include#-I}/protobuf-c/protobuf-c.h" build/portability/protobuf-c
	@zig=$$(echo .envs/zig/lib/*/site-packages/ziglang/zig) && for system in $(OTHER_SYSTEMS); do \
		echo "compiling for $$system" && printf '%s\n' $(PORTABLE) | xargs -P $(JOBS) -I{} \
		$$zig cc -target $$system -std=c11 -O0 -g0 -Wall -Wextra -Wpedantic -Wvla -Werror \
			-Icsrc -Iinclude -Ibuild/portability -c -o build/portability/last.o {} || exit; done
