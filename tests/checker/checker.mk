.PHONY: test-checker-parity

MUTANTS ?= 100000

test-checker-parity: $(CORE) .envs/test/ready
	.envs/test/bin/python tests/checker/parity.py $(MUTANTS)
