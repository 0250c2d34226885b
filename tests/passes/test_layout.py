"""Chains of Reshape, Transpose, Slice and Concat."""

import numpy as np

from rewrite_cases import SIZES, assert_declines, assert_fires, case, chain, simplified, table

END = 2**63 - 1
EMPTY = (*SIZES, {"n": 0})


@table(
    static=case(
        chain("2, 3, 4", "a = Reshape(x, s) y = Reshape(a, t)"), "Reshape Tanh", s=[6, 4], t=[4, 6]
    ),
    there_and_back=case(
        chain("n, m, 4", "a = Unsqueeze(x, s) y = Squeeze(a, s)"), "Tanh", sizes=EMPTY, s=[1]
    ),
    unsqueezes=case(
        chain("n, m", "a = Unsqueeze(x, s) y = Unsqueeze(a, s)"),
        "Unsqueeze Tanh",
        sizes=EMPTY,
        s=[1],
    ),
    axes_as_attributes=case(
        chain("n, 1, 1", "a = Squeeze<axes = [1]>(x) y = Squeeze<axes = [1]>(a)"),
        "Squeeze Tanh",
        opset=11,
    ),
    zero_copies_from_the_middle=case(
        chain("2, 3, 4", "a = Reshape(x, s) y = Reshape(a, t)"),
        "Reshape Tanh",
        s=[6, 4],
        t=[0, 2, 2],
    ),
    flatten=case(chain("n, 2, 6", "a = Reshape(x, s) y = Flatten(a)"), "Reshape Tanh", s=[0, 3, 4]),
)
def test_reshapes_merge(row):
    assert_fires(row, "merge-reshapes")


AROUND_GATE = "a = Reshape(x, s) b = Mul(a, k) c = Tanh(b) d = Mul(a, c) %s = Reshape(d, t)"


def test_reshapes_merge_across_arithmetic():
    row = case(
        chain("n, 6", AROUND_GATE % "y"), "Mul Tanh Mul Tanh", s=[-1, 2, 3], t=[-1, 6], k=0.5
    )
    assert_fires(row, "merge-reshapes")


@table(
    operand_along_an_axis=case(
        chain("n, 6", AROUND_GATE % "y"),
        "Reshape Mul Tanh Mul Reshape Tanh",
        s=[-1, 2, 3],
        t=[-1, 6],
        k=(3,),
    ),
    number_of_too_high_a_rank=case(
        chain("n, 6", AROUND_GATE % "y"),
        "Reshape Mul Tanh Mul Reshape Tanh",
        s=[-1, 2, 3],
        t=[-1, 6],
        k=(1, 1, 1),
    ),
    result_read_outside=case(
        chain("n, 6", AROUND_GATE % "e", "f = ReduceSum<keepdims = 0>(c) y = Add(e, f)"),
        "Reshape Mul Tanh Mul Reshape ReduceSum Add Tanh",
        s=[-1, 2, 3],
        t=[-1, 6],
        k=0.5,
    ),
)
def test_reshapes_stay_around_arithmetic(row):
    assert_declines(row, "merge-reshapes")


def test_a_zero_that_copies_a_computed_size_keeps_its_reshape():
    text = chain("n, m, h, 4", "a = Flatten<axis = 2>(x) y = Reshape(a, t)")
    assert_declines(case(text, "Flatten Reshape Tanh", t=[0, -1, 2]), "merge-reshapes")


SPLIT_HEADS = "s = Shape<end = 2>(x) t = Concat<axis = 0>(s, k) y = Reshape(x, t)"


@table(
    copies=case(chain("n, m, 6", SPLIT_HEADS), "Reshape Tanh", sizes=EMPTY, k=[2, 3]),
    one_open_size=case(
        chain(
            "4, n, 6",
            "s = Shape<start = 1, end = 2>(x) t = Concat<axis = 0>(s, k) y = Reshape(x, t)",
        ),
        "Reshape Tanh",
        k=[8, 3],
    ),
    expand=case(
        chain("n, 1", "s = Shape<end = 1>(x) t = Concat<axis = 0>(s, k) y = Expand(x, t)"),
        "Expand Tanh",
        sizes=EMPTY,
        k=[5],
    ),
    doubling_resize=case(
        chain("n, 2, h, w", 's = Shape(x) t = Mul(s, k) y = Resize<mode = "linear">(x, , , t)'),
        "Resize Tanh",
        k=[1, 1, 2, 3],
    ),
)
def test_shape_operands_become_constant(row):
    assert_fires(row, "constant-shape")


@table(
    wildcard_beside_what_may_be_empty=case(
        chain("n, m, 6", "s = Shape<end = 2>(x) t = Mul(s, k) y = Reshape(x, t)"),
        "Shape Mul Reshape Tanh",
        sizes=EMPTY,
        k=[1, 6],
    ),
    resize_by_no_fixed_factor=case(
        chain("n, 2, h, w", "s = Shape(x) t = Add(s, k) y = Resize(x, , , t)"),
        "Shape Add Resize Tanh",
        k=[0, 0, 1, 1],
    ),
)
def test_shape_operands_stay_computed(row):
    assert_declines(row, "constant-shape")


@table(
    keep_dims=case(
        chain("n, 3, m", "a = ReduceMean<axes = [1], keepdims = 0>(x) y = Unsqueeze(a, s)"),
        "ReduceMean Tanh",
        s=[1],
    ),
    drop_dims=case(
        chain("n, 3, m", "a = ReduceSum(x, s) y = Squeeze(a, s)"), "ReduceSum Tanh", s=[1]
    ),
    gather=case(
        chain("n, 3, m", "a = Gather<axis = 1>(x, i) y = Unsqueeze(a, s)"),
        "Gather Tanh",
        i=2,
        s=[1],
    ),
    slice=case(
        chain("n, 3, m", "a = Slice(x, s, e, s) y = Squeeze(a, s)"), "Gather Tanh", s=[1], e=[2]
    ),
)
def test_a_reshape_goes_into_its_producer(row):
    assert_fires(row, "absorb-reshape")


@table(
    reduction_at_another_axis=case(
        chain("n, 3, m", "a = ReduceMean<axes = [1], keepdims = 0>(x) y = Unsqueeze(a, s)"),
        "ReduceMean Unsqueeze Tanh",
        s=[0],
    ),
    gather_at_another_axis=case(
        chain("n, 3, m", "a = Gather<axis = 1>(x, i) y = Unsqueeze(a, s)"),
        "Gather Unsqueeze Tanh",
        i=2,
        s=[0],
    ),
    shared_reduction=case(
        chain("n, 3", "a = ReduceSum(x, s) b = Squeeze(a, s) y = Add(a, b)"),
        "ReduceSum Squeeze Add Tanh",
        s=[1],
    ),
)
def test_a_reshape_stays_beside_its_producer(row):
    assert_declines(row, "absorb-reshape")


def test_an_expand_that_only_adds_axes():
    assert_fires(
        case(chain("n", "y = Expand(x, s)"), "Unsqueeze Tanh", s=[1, 1]), "expand-to-unsqueeze"
    )
    assert_declines(
        case(chain("n", "y = Expand(x, s)"), "Expand Tanh", s=[2, 1]), "expand-to-unsqueeze"
    )


ROTATE = "Transpose<perm = [1, 2, 0]>"


@table(
    twice=case(chain("n, m, 2", f"a = {ROTATE}(x) y = {ROTATE}(a)"), "Transpose Tanh"),
    default_order=case(chain("n, m, 2", "a = Transpose(x) y = Transpose(a)"), "Tanh"),
    across_arithmetic=case(
        chain("n, m", "a = Transpose(x) b = Div(k, a) y = Transpose(b)"), "Div Tanh", k=2.0
    ),
)
def test_transposes_merge(row):
    assert_fires(row, "merge-transposes")


@table(
    across_a_broadcast=case(
        chain("2, 2", "a = Transpose(x) b = Add(a, k) y = Transpose(b)"),
        "Transpose Add Transpose Tanh",
        k=(2,),
    ),
    across_softmax=case(
        chain("2, 2", "a = Transpose(x) b = Softmax(a) y = Transpose(b)"),
        "Transpose Softmax Transpose Tanh",
    ),
)
def test_transposes_stay_apart(row):
    assert_declines(row, "merge-transposes")


def test_a_transpose_of_unit_axes_is_a_reshape():
    text = "a = Transpose<perm = [1, 0, 2]>(x) y = Flatten(a)"
    assert_fires(case(chain("1, n, 4", text), "Squeeze Tanh"), "transpose-to-reshape")
    assert_declines(case(chain("m, n, 4", text), "Transpose Flatten Tanh"), "transpose-to-reshape")


def layout(shape, ops, *steps, sizes=SIZES):
    """A step is a Transpose's order as a string, or a Reshape's shape."""
    names = ["x", *(f"v{i}" for i in range(1, len(steps))), "y"]
    lines = [
        f"{new} = Transpose<perm = [{', '.join(step)}]>({old})"
        if isinstance(step, str)
        else f"{new} = Reshape({old}, shape_{new})"
        for old, new, step in zip(names, names[1:], steps)
    ]
    shapes = {f"shape_{new}": s for new, s in zip(names[1:], steps) if not isinstance(s, str)}
    return case(chain(shape, *lines), f"{ops} Tanh", sizes=sizes, **shapes)


@table(
    attention_keys=layout("n, 5, 2, 3", "Transpose", "0213", [-1, 5, 3], "021", [-1, 2, 3, 5]),
    axis_split_late=layout("5, 12", "Reshape Transpose", [5, 2, 6], "102", [2, 5, 2, 3]),
    there_and_back=layout("n, 6, 4", "", "021", [0, 4, 2, 3], "0231", [0, 6, 4]),
    one_transpose_for_two=layout("2, 3, 4", "Reshape Transpose Reshape", "021", [4, 2, 3], "102"),
)
def test_layout_chains_shorten(row):
    assert_fires(row, "merge-layout-chain")


@table(
    no_common_factors=layout("2, 3", "Transpose Reshape Transpose", "10", [2, 3], "10"),
    channel_shuffle=layout("n, 6, 4", "Reshape Transpose Reshape", [0, 2, 3, 4], "0213", [0, 6, 4]),
    rank_would_rise=layout("4, 4, 4", "Transpose Reshape Transpose", "210", [2, 4, 4, 2], "3210"),
)
def test_layout_chains_stay(row):
    assert_declines(row, "merge-layout-chain")


TWO_SLICES = "a = Slice(x, s, e, i, k) y = Slice(a, t, f, j, l)"


def slices(shape, ops, first, second):
    return case(
        chain(shape, TWO_SLICES),
        ops,
        sizes=[*EMPTY, {"n": 12}],
        **{name: [v] for name, v in zip("seiktfjl", first + second)},
    )


@table(
    two_axes=slices("n, m", "Slice Tanh", (-2, END, 0, 1), (-1, -END, 1, -1)),
    one_axis=slices("n, m", "Slice Tanh", (1, 10, 0, 2), (1, END, 0, 3)),
    one_fixed_axis_from_the_end=slices("9, m", "Slice Tanh", (1, -1, 0, 1), (-4, -1, 0, 2)),
)
def test_slices_merge(row):
    assert_fires(row, "merge-slices")


@table(
    from_the_end_of_an_open_axis=slices("n, m", "Slice Slice Tanh", (0, 5, 0, 1), (-2, END, 0, 1)),
    backward=slices("9, m", "Slice Slice Tanh", (7, 1, 0, -1), (1, 3, 0, 1)),
)
def test_slices_stay_apart(row):
    assert_declines(row, "merge-slices")


def test_a_computed_end_of_the_axis_is_constant():
    text = "e = Shape<end = 1>(%s) y = Slice(x, s, e)"
    inputs = "float[n, m] x, float[h] k"
    assert_fires(
        case(chain(inputs, text % "x"), "Slice Tanh", sizes=EMPTY, s=[1]), "constant-bounds"
    )
    assert_declines(case(chain(inputs, text % "k"), "Shape Slice Tanh", s=[1]), "constant-bounds")


def test_slice_of_concat():
    text = chain("n, 2", "a = Relu(x) c = Concat<axis = 1>(x, a) y = Slice(c, s, e, i)")
    assert_fires(case(text, "Relu Tanh", s=[2], e=[4], i=[-1]), "slice-of-concat")
    assert_declines(case(text, "Relu Concat Slice Tanh", s=[1], e=[3], i=[1]), "slice-of-concat")


def test_slices_that_cover_an_axis_are_a_split():
    text = chain("n, 6", "b = Slice(x, t, f, i) a = Slice(x, s, e, i) y = Sub(a, b)")
    assert_fires(
        case(text, "Split Sub Tanh", s=[0], e=[3], t=[3], f=[END], i=[1]), "slices-to-split"
    )
    overlapping = case(text, "Slice Slice Sub Tanh", s=[0], e=[4], t=[2], f=[END], i=[1])
    assert_declines(overlapping, "slices-to-split")


def test_slices_of_a_type_that_old_runtimes_cannot_split():
    steps = "a = Slice(x, s, t) b = Slice(x, t, f) y = Sub(a, b)"
    row = case(
        chain("double[6] x", steps, out="double[]"), "Slice Slice Sub Tanh", s=[0], t=[3], f=[6]
    )
    assert_declines(row, "slices-to-split")


@table(
    **{
        order: case(
            chain(
                "4",
                *(f"{v} = Slice(x, {v}0, {v}1)" for v in order),
                "y = Concat<axis = 0>(c, b, a)",
            ),
            ops,
            a0=[0],
            a1=[1],
            b0=[0],
            b1=[3],
            c0=[1],
            c1=[4],
        )
        for order, ops in [("abc", "Split Slice Concat Tanh"), ("bca", "Slice Split Concat Tanh")]
    }
)
def test_a_split_is_found_among_other_slices(row):
    assert_fires(row, "slices-to-split")


def test_concat_loses_empty_inputs():
    row = case(chain("n, 2", "y = Concat<axis = 0>(x, k)"), "Tanh", k=np.zeros((0, 2), "f"))
    assert_fires(row, "drop-empty-input")
    maybe = case(
        chain("float[n] x, float[m] k", "y = Concat<axis = 0>(x, k)"), "Concat Tanh", sizes=EMPTY
    )
    assert_declines(maybe, "drop-empty-input")


def test_nested_concats():
    text = "a = Neg(x) c = Concat<axis = %d>(x, a) y = Concat<axis = 1>(%s)"
    assert_fires(case(chain("n, 2", text % (-1, "a, c")), "Neg Concat Tanh"), "merge-concats")
    assert_declines(
        case(chain("n, 2", text % (0, "c, c")), "Neg Concat Concat Tanh"), "merge-concats"
    )


def test_split_then_concat():
    text = "a, b = Split<axis = 1>(x) y = Concat<axis = %d>(%s)"
    assert_fires(case(chain("n, 4", text % (1, "a, b")), "Tanh"), "undo-split")
    assert_declines(case(chain("n, 4", text % (1, "b, a")), "Split Concat Tanh"), "undo-split")
    assert_declines(case(chain("n, 4", text % (0, "a, b")), "Split Concat Tanh"), "undo-split")


def test_one_size_is_computed_once():
    steps = (
        "s = Shape(x) a = Gather(s, zero) b = Unsqueeze(a, front) r = Relu(x)",
        "t = Shape(r) c = Gather(t, zero) d = Mul(c, two) e = Unsqueeze(d, front)",
        "u = Concat<axis = 0>(e, b) y = Expand(k, u)",
    )
    row = case(
        chain("n, m", *steps),
        "Shape Gather Mul Concat Expand Tanh",
        sizes=EMPTY,
        zero=0,
        two=2,
        front=[0],
        k=1.0,
    )
    fired = simplified(row).fired
    assert fired["reuse-sizes"]
    assert fired["hoist-unsqueeze"]


def test_two_names_are_not_one_size():
    steps = "s = Shape(x) t = Shape(k) u = Concat<axis = 0>(s, t) y = Expand(c, u)"
    row = case(chain("float[n] x, float[m] k", steps), "Shape Shape Concat Expand Tanh", c=1.0)
    assert_declines(row, "reuse-sizes")


def test_the_first_row_of_what_may_be_empty_has_no_fixed_size():
    steps = "a = Slice(x, zero, one) s = Shape(a) y = Cast<to = 1>(s)"
    simplified(case(chain("n, 2", steps), "Slice Shape Cast Tanh", sizes=EMPTY, zero=[0], one=[1]))


@table(
    unbind=case(
        chain("n, 2", "q = SplitToSequence<axis = 1, keepdims = 0>(x) y = SequenceAt(q, i)"),
        "Split Squeeze Tanh",
        i=-1,
    ),
    chunks=case(
        chain("n, 5", "q = SplitToSequence<axis = 1>(x, k) y = SequenceAt(q, i)"),
        "Split Tanh",
        k=2,
        i=2,
    ),
    stack=case(
        chain(
            "n",
            "e = SequenceEmpty() a = Neg(x) p = SequenceInsert(e, x) q = SequenceInsert(p, a)",
            "y = ConcatFromSequence<axis = -1, new_axis = 1>(q)",
        ),
        "Neg Unsqueeze Unsqueeze Concat Tanh",
    ),
)
def test_sequences_of_known_length_are_unpacked(row):
    assert_fires(row, "unpack-sequence")


@table(
    open_length=case(
        chain("n, 2", "q = SplitToSequence(x) y = SequenceAt(q, i)"),
        "SplitToSequence SequenceAt Tanh",
        i=0,
    ),
    position_from_data=case(
        chain("float[2, 2] x, int64 i", "q = SplitToSequence(x) y = SequenceAt(q, i)"),
        "SplitToSequence SequenceAt Tanh",
    ),
)
def test_other_sequences_stay(row):
    assert_declines(row, "unpack-sequence")


def test_unbind_as_torch_writes_it_drops_the_axis():
    steps = "s = SplitToSequence<axis = 1, keepdims = 0>(x, one) y = SequenceAt(s, one)"
    assert_fires(case(chain("n, 3", steps), "Split Squeeze Tanh", one=1), "unpack-sequence")


def test_unbind_of_an_open_length_drops_the_axis_too():
    steps = """s = SplitToSequence<keepdims = 0>(x, one) a = SequenceAt(s, zero)
        t = Shape(a) y = Cast<to = 1>(t)"""
    simplified(case(chain("n, 3", steps), "", one=1, zero=0))
