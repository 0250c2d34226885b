"""The driver that tries cures, and what a target does to the rest of `fix`."""

from graphs import parse
from target_support import cured, declined, without


def test_a_newer_operator_takes_its_older_form():
    model = parse("(float[n, 3] x) => (float[n, 3] y) { y = HardSwish(x) }", 17)
    assert "HardSwish" not in cured(model, without("HardSwish"), "decompose").ops


def test_what_has_no_cure_stays():
    model = parse("(float[n, 3] x) => (int64[2, k] y) { y = NonZero(x) }", 17)
    assert declined(model, without("NonZero"), "NonZero").ops == ["NonZero"]
