"""Scatters, searches, scans, order statistics and layout."""

from __future__ import annotations

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import onnxfix
from export_support import (
    TORCHSCRIPT,
    Apply,
    assert_exports,
    needs_dynamo,
    operators,
)
from indexing_cases import FAMILIES, NAN, tensors, tied, written

CONTROL_FLOW = {"If", "Loop", "SplitToSequence", "SequenceAt", "SequenceConstruct"}

needs_torch_2 = pytest.mark.skipif(torch.__version__ < "2.1", reason="the operator is newer")


def traces(function, *inputs, path, **options):
    """The symbolics are the same on both exporters, and TorchScript is far quicker."""
    model = Apply(lambda *arguments: tensors(function(*arguments)))
    assert_exports(model, *inputs, path=path, **TORCHSCRIPT, **options)


@pytest.mark.parametrize("name", FAMILIES)
def test_family_with_dynamic_sizes(name, exporter, path):
    family = FAMILIES[name]
    options = {**exporter, "opset_version": 11 if exporter.get("dynamo") else 17}
    assert_exports(Apply(family), family.inputs(6), family.inputs(9), path=path, **options)
    assert not CONTROL_FLOW & set(operators(path))


@pytest.mark.parametrize("name", FAMILIES)
def test_family_with_static_sizes(name, path):
    family = FAMILIES[name]
    traces(family, family.inputs(6), family.inputs(6), path=path, opset_version=13)
    assert not CONTROL_FLOW & set(operators(path))


@pytest.mark.parametrize(
    ("dtype", "opset"),
    [("float64", 11), ("float16", 13), ("uint8", 11), ("int16", 18), ("int64", 11), ("bool", 18)],
)
def test_element_types(dtype, opset, path):
    def calls(x, i):
        exact = x.float() if dtype == "float16" and torch.__version__ < "2.5" else x
        return (
            (x.sort(stable=True), x.max(1), exact.cummax(1), exact.cumsum(0), exact.prod(1)),
            (x.index_add(0, i, x), x.index_put((i,), x, accumulate=True), x[i, i], x.nonzero()),
            (x.diag_embed(), exact.triu(), x.roll(1, 0), x.split(2, 1), x.unfold(1, 2, 1)),
            (exact.unique(), x.repeat_interleave(i, 0), x.index_fill(0, i, 1)),
        )

    x = torch.randint(0, 3, (3, 5)).to(getattr(torch, dtype))
    traces(calls, (x, torch.tensor([2, 0, 2])), path=path, opset_version=opset)


def test_tensors_without_axes(path):
    def calls(x, i):
        return (
            (x.sort(), x.median(0, True), x.kthvalue(1), x.mode(), x.max(0), x.argmin(), x.amax()),
            (x.cumprod(0), x.cummin(-1), x.logcumsumexp(0), x.quantile(0.5), x.prod(0)),
            (x.scatter_add(0, i, x), x.index_add(0, i, x), x.roll(1), x.take(i), x.nonzero()),
        )

    traces(calls, (torch.tensor(1.5), torch.tensor(0)), path=path)


def test_an_axis_may_be_empty_as_the_model_runs(path):
    def calls(x, i):
        base = torch.ones(3, 2)
        return (
            (base.index_add(0, i, x), base.index_put((i, i % 2), x[:, 0], True), base[i, i % 2]),
            (x.roll(1, 0), x.cumprod(0), x.sort(0), x.repeat_interleave(i, 0), i.bincount()),
            (i.unique(), torch.searchsorted(i.sort().values, i.new_ones(2)), torch.isin(base, i)),
        )

    inputs = [(torch.randn(n, 2), torch.randint(0, 3, (n,))) for n in (4, 0, 1)]
    traces(calls, *inputs, path=path)


@pytest.mark.parametrize("opset", [11, 18])
def test_nan_wins_a_scattered_extreme(opset, path):
    def calls(x, source):
        index = torch.tensor([0, 0, 1, 1, 2, 3])
        return [x.scatter_reduce(0, index, source, reduce) for reduce in ("amax", "amin")]

    inputs = (torch.tensor([0, 0, NAN, 1]), torch.tensor([NAN, 1, 1, NAN, 5, 2]))
    traces(calls, inputs, path=path, opset_version=opset)


@needs_torch_2
def test_segments(path):
    def calls(x, lengths):
        offsets = lengths.cumsum(0)
        return (
            [torch.segment_reduce(x, how, lengths=lengths) for how in ("mean", "max")],
            torch.segment_reduce(x, "prod", offsets=offsets, initial=2, unsafe=True),
        )

    inputs = [(torch.randn(sum(n), 2), torch.tensor(n)) for n in ([2, 0, 3], [1, 4, 1, 0])]
    traces(calls, *inputs, path=path)


def test_histograms(path):
    def calls(x):
        return (
            torch.histogram(x, 6),
            torch.histogram(x, 4, range=(-1.0, 2.0), weight=x.abs(), density=True),
            torch.histogram(x, torch.tensor([-2.0, 0, 1, 3])),
            torch.histogramdd(x, [2, 3]),
        )

    traces(calls, (tied(9, 2),), (tied(20, 2),), (torch.ones(1, 2),), path=path)


def test_rarer_operators(path):
    def calls(x):
        places = torch.tensor([0.0, 1, 3, 7])
        return (
            (torch.gradient(x), torch.gradient(x, spacing=[places], dim=[1], edge_order=2)),
            (torch.combinations(x[0], 3), torch.combinations(x[0], with_replacement=True)),
            (x.take_along_dim(x[:1].argsort(1), 1), x.tensor_split(3, 1)),
        )

    traces(calls, (torch.randn(3, 4),), (torch.randn(3, 4),), path=path)


def test_as_strided_follows_the_order_in_memory(exports):
    def calls(x):
        return (x + 1).t().as_strided((2, 3), (1, 2), 1), (x + 1).as_strided((4, 3), (3, 1))

    exports(calls, (torch.randn(3, 4),))


def test_as_strided_declines_storage_outside_the_tensor(exporter, path):
    model = Apply(lambda x: (x + 1)[:, ::2].as_strided((2, 2), (1, 1)))
    with pytest.raises(onnxfix.ExportError, match="contiguous"):
        onnxfix.export(model, (torch.randn(3, 4),), path, **exporter)


@needs_dynamo
def test_resize_may_only_shrink(path):
    example = (torch.randn(3, 4),)
    assert_exports(lambda x: (x + 1).resize_(2, 5), example, path=path, dynamo=True)
    with pytest.raises(onnxfix.ExportError, match="undefined"):
        assert_exports(lambda x: (x + 1).resize_(4, 5), example, path=path, dynamo=True)


@pytest.mark.parametrize("opset", [8, 9, 10])
def test_what_torch_exports_at_old_opsets_still_exports(opset, path):
    def calls(x, i):
        return x.max(1), x.topk(2), x[i], x.split(3, 1), x[:1].squeeze(0), x.prod(1), x.argmin(0)

    traces(calls, (torch.randn(3, 4), torch.tensor([2, 0])), path=path, opset_version=opset)


def test_squeeze_of_dynamic_axes(path):
    def calls(x):
        single = x.reshape(x.shape[0], -1, x.shape[1])
        return single.squeeze(1), single.squeeze(0), single.squeeze()

    traces(calls, (torch.randn(2, 3),), (torch.randn(4, 5),), path=path)
    assert "If" not in operators(path)


def test_split_with_a_dynamic_last_part(exports, path):
    exports(lambda x: x.split(4), (torch.randn(6),), (torch.randn(7),))
    assert not CONTROL_FLOW & set(operators(path))


def test_a_script_may_use_a_dynamic_number_of_parts(path):
    @torch.jit.script
    def reversed_parts(x):
        total = x[:0]
        for part in x.split(2):
            total = torch.cat([part.cumsum(0), total])
        return total

    assert_exports(
        reversed_parts,
        (torch.randn(3),),
        (torch.randn(7),),
        path=path,
        opset_version=13,
        **TORCHSCRIPT,
    )


KEYS = {
    "all": slice(None),
    "part": slice(1, None),
    "number": -1,
    "vector": torch.tensor([-1, 0]),
    "column": torch.tensor([[0], [-2]]),
    "mask": torch.tensor([True, False, True]),
}


@settings(
    derandomize=True,
    max_examples=12,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(names=st.lists(st.sampled_from(list(KEYS)), min_size=1, max_size=4))
def test_any_mix_of_indices_reads_and_writes_as_torch_does(names, path):
    key = tuple(KEYS[name] for name in names)

    def calls(x):
        return x[key], written(x, key, x[key] * 2), written(x, key, 7.0)

    traces(calls, (torch.randn(3, 3, 3, 3),), path=path)
