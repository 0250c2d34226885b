import numpy as np
import pytest

from formula_support import Case, normal

LOSSES = ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]


@pytest.mark.parametrize("op", LOSSES)
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("ignored", [None, 1, -100])
@pytest.mark.parametrize("shapes", [[(3,), (6,)], [(2, 3, 2), (1, 1, 5)]])
def test_loss(op, reduction, weighted, ignored, shapes):
    def inputs(shape):
        labels = np.arange(np.prod(shape), dtype="i4" if weighted else "i8").reshape(shape) % 4
        labels.flat[1] = 0 if ignored is None else ignored
        return [normal(shape[0], 4, *shape[1:]), labels, abs(normal(4)) if weighted else None]

    outputs = LOSSES.index(op) + 1
    case = Case(
        op, 13, *map(inputs, shapes), outputs=outputs, reduction=reduction, ignore_index=ignored
    )
    case.check(9, 11)


def test_ignored_sample_may_be_infinite():
    inputs = [np.float32([[-np.inf, -1], [-2, -3]]), [-1, 1]]
    Case(LOSSES[0], 13, inputs, ignore_index=-1, formula=lambda *_: np.float32(3)).check(9, 11)


def test_half_precision_mean_does_not_overflow():
    inputs = [np.full((3000, 2), -100, np.float16), np.zeros(3000, np.int64)]
    Case(LOSSES[0], 13, inputs, ignore_index=1, formula=lambda *_: np.float16(100)).check(9, 11)


def test_unknown_reduction_is_refused():
    Case(LOSSES[0], 13, [normal(2, 3), [0, 1]], reduction="max").refuses("reduction")
