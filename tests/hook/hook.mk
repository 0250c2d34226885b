.PHONY: test-hook test-hook-cases

.envs/pre-commit/ready:
	$(venv) && $(pip) pre-commit && touch $@

# pre-commit's own build finds the objects of $(CORE) in ONNXFIX_OBJECT_CACHE.
test-hook: $(CORE) .envs/test/ready .envs/pre-commit/ready
	PRE_COMMIT_PROGRAM=$(CURDIR)/.envs/pre-commit/bin/pre-commit \
		.envs/test/bin/python -m pytest -q tests/hook/with_pre_commit.py

test-hook-cases: $(CORE) .envs/test/ready
	ONNXFIX_EVERY_CASE=1 .envs/test/bin/python $(PYTEST) tests/cli/test_hook.py -k second_run
