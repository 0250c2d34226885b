"""Gathers, scatters and sequences."""

import numpy as np
import pytest

from graphs import fix_and_compare, parse
from target_support import cured, declined, limit, only, refusing, without

SCATTERS = "Scatter ScatterElements ScatterND"


def graph(inputs, rank, body, opset=18, **weights):
    output = f"float[{', '.join('?' * rank)}]" if rank else "float"
    return parse(f"({inputs}) => ({output} y) {{ {body} }}", opset, **weights)


def gather(indices, axis=1, shape="[n, 9, 2]"):
    body = f"y = Gather <axis = {axis}> (x, i)"
    return graph(f"float{shape} x", 2 + np.ndim(indices), body, i=indices)


@pytest.mark.parametrize(
    ("op", "call", "rank", "indices"),
    [
        ("Gather", "<axis = -1> (x, i)", 2, [-1, 2]),
        ("GatherElements", "<axis = 1> (x, i)", 2, [[-1], [2]]),
        ("GatherND", "(x, i)", 1, [[-1, -3], [0, 2]]),
        ("GatherND", "<batch_dims = 1> (x, i)", 1, [[-1], [-4]]),
        ("ScatterElements", "<axis = 1> (x, i, u)", 2, [[-1], [2]]),
        ("ScatterND", "(x, i, u)", 2, [[[-1, -3]], [[0, 2]]]),
    ],
)
def test_negative_indices(op, call, rank, indices):
    model = graph("float[2, 5] x, float[2, 1] u", rank, f"y = {op} {call}", i=indices)
    cured(model, refusing(op, "values(in1) < 0"), "count-indices-from-front")


@pytest.mark.parametrize("indices", [3, -1, [[0, 1], [-2, -1]], [4, 5, 6, 0, -1, 0]])
@pytest.mark.parametrize("shape", ["[2, 9, 2]", "[n, m, 2]"])
def test_constant_indices_become_slices(indices, shape):
    target = without("Gather") if np.ndim(indices) < 2 or "m" not in shape else None
    target = target or refusing("Gather", "rank(in0) > 1")
    cured(gather(indices, shape=shape), target, "gather-to-slices", sizes=[{"m": 9}])


def test_many_indices_need_a_common_step():
    shape = "[n, 300, 2]"
    for indices in [range(3, 300, 2), range(297, -1, -3)]:
        assert cured(gather(list(indices), shape=shape), only("Slice"), "gather-to-slices").ops == [
            "Slice"
        ]
    shuffled = np.random.default_rng(0).permutation(300).tolist()
    declined(gather(shuffled, shape=shape), only("Slice Concat"), "Gather")


@pytest.mark.parametrize(("indices", "rank"), [("int64 i", 2), ("int32[k, 2] i", 4)])
@pytest.mark.parametrize(
    ("when", "change"),
    [
        ("rank(in1) != 1", "flatten-indices"),
        ("rank(in0) == 3", "merge-axes"),
        ("axis != 0", "gather-along-first-axis"),
    ],
)
def test_computed_indices(indices, rank, when, change):
    model = graph(f"float[n, 4, 2] x, {indices}", rank, "y = Gather <axis = 1> (x, i)")
    cured(model, refusing("Gather", when), change)
    declined(model, without("Gather"), "Gather")


@pytest.mark.parametrize(
    ("call", "rank"),
    [("GatherElements <axis = 1>", 2), ("GatherND", 1), ("GatherND <batch_dims = 1>", 1)],
)
def test_other_gathers_become_a_flat_one(call, rank):
    inputs = f"float[n, 4] x, int64[n, {1 if 'batch' in call else 2}] i"
    cured(
        graph(inputs, rank, f"y = {call} (x, i)"), without("GatherElements GatherND"), "decompose"
    )


@pytest.mark.parametrize(("axis", "rank"), [("<axis = -1>", 2), ("", 1)])
def test_compress(axis, rank):
    body, condition = f"y = Compress {axis} (x, c)", np.array([True, False, True])
    constant = graph("float[n, 4] x", rank, body, c=condition)
    cured(constant, without("Compress NonZero"), "compress-to-gather")
    computed = graph("float[n, 4] x, bool[3] c", rank, body)
    cured(computed, without("Compress"), "compress-to-gather", feeds={"c": condition})
    declined(computed, without("Compress NonZero"), "Compress")


@pytest.mark.parametrize("missing", ["OneHot", "OneHot Where"])
@pytest.mark.parametrize(
    ("axis", "values"), [(-1, [0.0, 1.0]), (0, [-np.inf, 2.0]), (1, [3.0, 1.0])]
)
def test_one_hot(axis, values, missing):
    model = graph("int64[2, 3] i", 3, f"y = OneHot <axis = {axis}> (i, d, v)", d=4, v=values)
    cured(model, without(missing), "decompose", feeds={"i": np.int64([[0, 3, 4], [-1, -4, -5]])})


@pytest.mark.parametrize(
    ("lengths", "change"), [([3, 3], "reverse-by-slice"), ([1, 4], "decompose")]
)
def test_reverse_sequence(lengths, change):
    body = "y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, l)"
    cured(graph("float[2, 4, n] x", 3, body, l=lengths), without("ReverseSequence"), change)


def scatter_nd(indices, reduction="none", shape=(4, 5, 6)):
    indices = np.asarray(indices)
    updates = [*indices.shape[:-1], *shape[indices.shape[-1] :]]
    body = f'y = ScatterND <reduction = "{reduction}"> (x, i, u)'
    return graph(f"float{list(shape)} x, float{updates} u", len(shape), body, i=indices)


def grid(*lines):
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1)


def test_any_grid_of_constant_targets():
    rng = np.random.default_rng(4)
    lines = [[0, 1, 2, 3], [1, 2], [-2, -1], [2], [3, 0], [0, 2]]
    for reduction in ["none", "add", "mul", "max", "min"] * 4:
        chosen = [lines[i] for i in rng.integers(0, len(lines), rng.integers(1, 4))]
        target = only("Slice Concat Reshape Add Mul Max Min")
        cured(scatter_nd(grid(*chosen), reduction), target, "scatter-to-concat")


def test_constant_targets_that_form_no_grid():
    target = only("Slice Concat Reshape Add")
    diagonal = [[0, 1], [1, 2], [3, 0]]
    cured(scatter_nd(diagonal), target, "scatter-to-concat")
    declined(scatter_nd([[1], [3], [1]], "mul"), target, "ScatterND")
    fix_and_compare(scatter_nd([[1], [3], [1]], "add"), target=target)
    body = "y = Scatter <axis = 1> (x, i, u)"
    old = graph("float[2, 3] x, float[2, 1] u", 2, body, 9, i=[[2], [0]])
    cured(old, without(SCATTERS), "scatter-to-concat")


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize(("batch", "width"), [("2", "200"), ("n", "200"), ("n", "w")])
@pytest.mark.parametrize("stop", [4, 2**63 - 1])
def test_slice_assignment_as_pytorch_writes_it(batch, width, stop, simplify):
    """x[:, 2:stop] *= x[:, 2:stop]"""
    body = """
        part = Slice(x, two, stop, axis)
        u = Mul(part, part)
        size = Shape(x)
        n = Gather(size, zero)
        w = Gather(size, one)
        rows = Range(zero, n, one)
        all = Range(zero, w, one)
        columns = Slice(all, two, stop)
        column = Reshape(rows, upright)
        sum = Add(column, columns)
        grid = Shape(sum)
        a = Expand(column, grid)
        b = Expand(columns, grid)
        a3 = Unsqueeze(a, last)
        b3 = Unsqueeze(b, last)
        i = Concat <axis = -1> (a3, b3)
        y = ScatterND(x, i, u)"""
    numbers = {"zero": 0, "one": 1, "two": [2], "stop": [stop], "axis": [1], "last": [-1]}
    model = graph(f"float[{batch}, {width}] x", 2, body, 13, upright=[-1, 1], **numbers)
    sizes = [{"w": 3}, {"w": 7}]
    fixed = cured(model, without(SCATTERS), "scatter-to-concat", simplify=simplify, sizes=sizes)
    assert "Range" not in fixed.ops


def scatter_elements(reduction, rows="n"):
    body = f'y = ScatterElements <axis = 1, reduction = "{reduction}"> (x, i, u)'
    return graph(f"float[{rows}, 4] x, int64[3, 3] i, float[3, 3] u", 2, body)


DISTINCT = {"i": np.int64([[0, -1, 2], [3, 1, 0], [-2, 0, 1]])}
REPEATED = {"i": np.int64([[0, 0, 2], [3, -1, 3], [1, 2, 1]])}


def test_one_scatter_as_another():
    cured(scatter_elements("none"), without("ScatterElements"), "scatter-rows", feeds=DISTINCT)
    cured(scatter_elements("add"), without("ScatterElements"), "scatter-rows", feeds=REPEATED)
    text = "float[n, 4] x, int64[1, 2] i, float[1] u"
    cured(graph(text, 2, "y = ScatterND(x, i, u)"), without("ScatterND"), "decompose")


def test_computed_targets_without_any_scatter():
    target = without(SCATTERS)
    cured(scatter_elements("none", "3"), target, "scatter-by-comparing", feeds=DISTINCT)
    declined(scatter_elements("none"), target, "ScatterElements")
    declined(scatter_elements("none", "100000000"), target, "ScatterElements")


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_reductions_that_a_target_ignores(reduction):
    ignored = limit("ScatterElements ScatterND", "reduction != 'none'", "wrong")
    model = scatter_elements(reduction)
    cured(model, without("Erf", ignored), "decompose", feeds=REPEATED)
    updates = np.float32([[np.inf, 1, 2], [3, 4, 5], [6, 7, -np.inf]])
    cured(model, without("TopK", ignored), "scatter-by-comparing", feeds={**REPEATED, "u": updates})


@pytest.mark.parametrize("reduction", ["add", "max"])
@pytest.mark.parametrize("version", ["7.2", "8.2"])
def test_old_tensorrt_gets_no_sort(reduction, version):
    """Its opset lacks the reduction, and its TopK takes neither integers nor a computed K."""
    body = f'y = ScatterND <reduction = "{reduction}"> (x, i, u)'
    model = graph("float[n, 2] x, int64[e, 1] i, float[e, 2] u", 2, body)
    assert "TopK" not in cured(model, f"tensorrt:{version}", "scatter-by-comparing").ops


def test_a_sum_by_matrix_product():
    target = without(f"{SCATTERS} Where Concat")
    model = graph(
        "float[4, 2] x, int64[3, 1] i, float[3, 2] u",
        2,
        'y = ScatterND <reduction = "add"> (x, i, u)',
    )
    assert "MatMul" in cured(model, target, "scatter-by-comparing").ops


SEQUENCE_OPERATORS = (
    "SequenceEmpty SequenceConstruct SequenceInsert SequenceErase SequenceAt SequenceLength "
    "SplitToSequence ConcatFromSequence"
)
MAKERS = {
    "edits": """e = SequenceEmpty() a = SequenceInsert(e, x)
        m = Neg(x) b = SequenceInsert(a, m, zero) r = Relu(x) c = SequenceInsert(b, r, last)
        d = SequenceInsert(c, x) s = SequenceErase(d, one)""",
    "erased": "m = Neg(x) a = SequenceConstruct(x, m, x) s = SequenceErase(a)",
    "chunks": "s = SplitToSequence <axis = 1> (x, three)",
    "listed": "s = SplitToSequence <axis = -1> (x, sizes)",
}
READERS = {
    "at": "y = SequenceAt(s, one)",
    "last": "y = SequenceAt(s, last)",
    "concat": "y = ConcatFromSequence <axis = 1> (s)",
    "length": "l = SequenceLength(s) f = Cast <to = 1> (l) y = Mul(x, f)",
}
NUMBERS = {"zero": 0, "one": 1, "last": -1, "three": 3, "sizes": [1, 4, 2]}


def unpacked(model, missing=SEQUENCE_OPERATORS, **options):
    fixed = cured(model, without(missing), "unpack-sequence", simplify=False, **options)
    assert not [op for op in fixed.ops if "Sequence" in op]


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("reader", READERS)
def test_sequences_of_known_length(maker, reader):
    unpacked(graph("float[n, 7] x", 2, f"{MAKERS[maker]} {READERS[reader]}", **NUMBERS))


def test_a_reader_that_the_target_takes_is_unpacked_too():
    body = f"{MAKERS['erased']} y = ConcatFromSequence <axis = -1, new_axis = 1> (s)"
    unpacked(graph("float[n, 7] x", 3, body), "SequenceConstruct")


def test_computed_positions_and_sizes():
    feeds = {"at": np.array(-2), "parts": np.int64([2, 4, 1])}
    inputs = "float[n, 7] x, int64 at, int64[3] parts"
    unpacked(graph(inputs, 2, f"{MAKERS['edits']} y = SequenceAt(s, at)", **NUMBERS), feeds=feeds)
    body = "s = SplitToSequence <axis = 1> (x, parts) y = SequenceAt(s, one)"
    unpacked(graph(inputs, 2, body, one=1), feeds=feeds)
    uneven = graph(inputs, 2, f"{MAKERS['listed']} y = SequenceAt(s, at)", **NUMBERS)
    declined(uneven, without(SEQUENCE_OPERATORS), "SequenceAt")


@pytest.mark.parametrize("position", ["one", "last", "at"])
def test_a_split_of_unknown_length(position):
    split = "s = SplitToSequence <keepdims = 0> (x)"
    unpacked(
        graph("float[n, 7] x, int64 at", 1, f"{split} y = SequenceAt(s, {position})", **NUMBERS)
    )
    unpacked(
        graph("float[n, 7] x", 2, f"s = SplitToSequence(x, three) {READERS['length']}", three=3)
    )
    whole = graph("float[n, 7] x", 1, f"{split} y = ConcatFromSequence <axis = 0> (s)")
    declined(whole, without(SEQUENCE_OPERATORS), "ConcatFromSequence")
