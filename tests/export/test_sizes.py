"""Sizes and elements that pass through Python's numbers stay inputs of the computation."""

import builtins
import math
from math import sqrt

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxfix
from export_cases import CASES
from export_support import Apply, assert_matches, export, needs_dynamo, operators
from onnxfix.torch._capturing import _call_sites

DYNAMIC = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}, "opset_version": 11}


def batches(*sizes):
    return [(torch.randn(size, 3),) for size in sizes]


def arithmetic(x):
    n = x.shape[0]
    half = n
    half //= 2
    return [
        len(x),
        int(n),
        int(n / 4),
        int(n * 0.58),  # 28 for 50 rows, and 29 in float32.
        int(224 / n),
        int(-n / 4),
        float(n) / x.shape[1],
        math.ceil(n / 4),
        math.ceil(n * 0.3),
        math.floor(-n / 3),
        round(n / 2),
        math.sqrt(n),
        int(sqrt(n * n)),
        int(math.log2(n)),
        math.log(n),
        math.pow(n, 0.5),
        int(np.ceil(n / 8)),
        int(np.prod(x.shape)),
        min(n, 7),
        max(n, 7, x.shape[1]),
        max(size for size in x.shape),
        sum(map(int, x.shape)),
        -(-n // 4),
        (len(x) - 9) // 2,
        (5 - len(x)) % 4,
        len(x) ** 2,
        half + n,
        x.numel(),
    ]


def test_arithmetic_on_sizes(exports):
    exports(
        lambda x: torch.stack([x.new_zeros(()) + number for number in arithmetic(x)]),
        *batches(6, 1, 5, 8, 50, 64),
    )


def test_numbers_as_sizes_and_factors(exports):
    def model(x):
        count = len(x)
        before = count
        count += 1
        return (
            x.new_ones(count, before),
            x[: int(len(x) / 2)],
            x.view(int(x.numel() / 3), -1),
            F.pad(x, (0, 0, 0, math.ceil(len(x) / 4) * 4 - len(x))),
            torch.arange(len(x)) / float(len(x)),
            x.sum() / math.sqrt(len(x)),
            x[len(x) - 1],
            torch.linspace(-1, 1, x.shape[0]),
            *x.tensor_split(3),
            torch.zeros(torch.Size([len(x), 2])),
        )

    exports(model, *batches(6, 1, 9))


def test_tensors_made_of_sizes(exports):
    def model(x):
        n, c = x.shape
        return (
            torch.tensor([n, c]),
            torch.tensor(x.shape),
            torch.tensor(n),
            torch.tensor([[n / 2, 1], [0, c]]),
            torch.as_tensor([n, 2], dtype=torch.float32),
            torch.Tensor([n, c]),
            torch.LongTensor([len(x)]),
            x.new_tensor([n - 1, 0.5]),
            torch.tensor(x),
            x.data + 1,
        )

    exports(model, *batches(4, 1, 7))


def test_elements_as_numbers(exports):
    def model(lengths, x):
        low, high = torch.stack([lengths.min(), lengths.max()]).tolist()
        return (
            torch.arange(int(lengths.max().item()))[None] < lengths[:, None],
            torch.arange(int(lengths.sum())),
            torch.arange(max(lengths)),
            x.new_ones(low, high),
            x * x.max().item(),
            x / float(x.abs().sum()),
        )

    exports(
        model,
        (torch.tensor([2, 4, 3]), torch.randn(2)),
        (torch.tensor([6, 1, 5, 2]), torch.randn(2)),
    )


@pytest.mark.parametrize(
    "name",
    [
        "len_of_dynamic_batch",
        "int_of_dynamic_batch_in_window_merge",
        "pad_to_multiple_by_negated_floor_divide",
    ],
)
def test_reported_cases(exports, name):
    case = CASES[name]
    exports(case.build(), case.args(), case.other_args())


def test_builtins_keep_their_other_roles(exports):
    def model(x):
        n = len(x)
        assert isinstance(n, int)
        assert not isinstance(n, (float, torch.Tensor))
        assert type(int("3")) is int
        assert int.from_bytes(b"\x02", "big") == 2
        total = sum(x[:, i] for i in range(len(x[0])))
        return total * n + torch.ones(1, dtype=int).float() + int(np.ones(1, dtype=int)[0])

    exports(model, *batches(4, 6))


def test_fixed_sizes_stay_constants(path, exporter):
    model = Apply(lambda x: x / math.sqrt(x.size(1)) + len(x))
    export(model, batches(4)[0], path, simplify=False, **exporter)
    assert not {"Shape", "Sqrt"} & set(operators(path))


def test_code_that_needs_a_real_int_exports_as_before(path, exporter):
    def model(x):
        return x * int(x.shape[0]).to_bytes(1, "big")[0]

    with pytest.warns(onnxfix.OnnxfixWarning, match="'n'|n="):
        export(Apply(model), batches(4)[0], path, **{**DYNAMIC, **exporter})
    assert_matches(path, model, batches(4)[0])


def test_nothing_is_left_behind_by_a_failure(path, exporter):
    def model(x):
        raise KeyError(len(x))

    before = model.__code__, dict(vars(builtins)), dict(vars(torch.Tensor)), math.sqrt
    with pytest.raises(onnxfix.ExportError):
        export(Apply(model), batches(4)[0], path, **{**DYNAMIC, **exporter})
    assert before == (model.__code__, dict(vars(builtins)), dict(vars(torch.Tensor)), math.sqrt)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.recursive(
        st.sampled_from(["x", "1", "abs is ABS", "[abs, 2][1]", "max(x, 1, key=abs)"]),
        lambda inner: st.builds(
            str.format,
            st.sampled_from(
                [
                    "abs({0})",
                    "abs({0} if x else {1})",
                    "abs(x and {0} or {1})",
                    "abs(*[{0}])",
                    "abs(sum([{0} for _ in (1, 2)]))",
                    "(lambda: abs({0}))()",
                    "second(abs, {0})",
                    "second({0}, abs.__name__ == 'abs')",
                    "({0}) - ({1})",
                ]
            ),
            inner,
            inner,
        ),
    )
)
def test_only_calls_are_redirected(expression):
    def shifted(x):
        return abs(x) + 100

    scope = {"ABS": abs, "shifted": shifted, "second": lambda _, b: b}
    function = eval(f"lambda x: {expression}", scope)
    expected = eval(f"lambda x: {expression.replace('abs(', 'shifted(')}", scope)
    with _call_sites.redirected([function], {abs: shifted}):
        assert [function(x) for x in (0, -3)] == [expected(x) for x in (0, -3)]


@needs_dynamo
def test_example_of_size_one_leaves_no_assumption(path):
    def model(x):
        return x[:, 1:].reshape(-1, 1).view(x.shape[0], -1)

    (example,) = batches(1)
    program = onnxfix.export(Apply(model), example, path, dynamo=True, **DYNAMIC).exported_program
    size = next(iter(program.graph.nodes)).meta["val"].shape[0]
    checks = size.node.shape_env.deferred_runtime_asserts.get(None, ())
    assert all(check.expr.subs(size.node.expr, 3) for check in checks)
    for inputs in batches(1, 3):
        assert_matches(path, model, inputs)
