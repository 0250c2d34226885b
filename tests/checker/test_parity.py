"""A sample of the campaign in parity.py, which `make test-checker-parity` runs at length."""

from collections import Counter

from parity import EXCUSES, trial
from sound_models import all_models


def test_check_agrees_with_the_checker_on_damaged_models():
    pool = list(all_models().items())
    results = [trial(seed, pool) for seed in range(1200)]
    assert [result for result in results if result[1] not in {"agreed", *EXCUSES}] == []
    agreed = Counter(theirs for theirs, ours, *_ in results if ours == "agreed")
    assert min(agreed["accepted"], agreed["refused"], agreed["refused by full_check"]) > 50
    assert sum(agreed.values()) > 0.98 * len(results)
