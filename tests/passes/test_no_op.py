import numpy as np

from graphs import fix_and_compare, parse
from rewrite_cases import SIZES, assert_declines, assert_fires, case, chain, table

END = 2**63 - 1
EMPTY = (*SIZES, {"n": 0})


@table(
    dropout=case(chain("n, 4", "y = Dropout(x)"), "Tanh"),
    dropout_not_training=case(chain("n, 4", "y, m = Dropout(x, r, t)"), "Tanh", r=0.5, t=False),
    cast=case(chain("n, 4", "y = Cast<to = 1>(x)"), "Tanh"),
    reshape=case(chain("n, 4", "y = Reshape(x, s)"), "Tanh", s=[-1, 4]),
    flatten=case(chain("n, 4", "y = Flatten(x)"), "Tanh"),
    squeeze=case(chain("3, 4", "y = Squeeze(x)"), "Tanh"),
    expand=case(chain("n, 4", "y = Expand(x, s)"), "Tanh", sizes=EMPTY, s=[1, 4]),
    tile=case(chain("n, 4", "y = Tile(x, s)"), "Tanh", s=[1, 1]),
    transpose=case(chain("n, 4", "y = Transpose<perm = [0, 1]>(x)"), "Tanh"),
    slice=case(chain("n, 4", "y = Slice(x, a, b)"), "Tanh", sizes=EMPTY, a=[0, -9], b=[END, 4]),
    split=case(chain("n, 4", "y = Split(x)"), "Tanh"),
    pad=case(chain("n, 4", "y = Pad(x, p)"), "Tanh", p=[0, 0, 0, 0]),
    gather=case(chain("n, 3", "y = Gather<axis = 1>(x, i)"), "Tanh", i=[0, 1, 2]),
    concat=case(chain("n, 4", "y = Concat<axis = 0>(x)"), "Tanh"),
    variadic=case(chain("n, 4", "a = Sum(x) b = Mean(a) c = Min(b) y = Max(c)"), "Tanh"),
    reduce=case(chain("n, 1", "a = ReduceMean<axes = [1]>(x) y = ReduceSum(a, s)"), "Tanh", s=[1]),
    global_pool=case(chain("n, 2, 1, 1", "y = GlobalAveragePool(x)"), "Tanh"),
    pool=case(chain("n, 2, h, w", "y = MaxPool<kernel_shape = [1, 1]>(x)"), "Tanh"),
    resize=case(chain("n, 2, h, w", 'y = Resize<mode = "linear">(x, , s)'), "Tanh", s=[1.0] * 4),
    zero=case(chain("n, 4", "a = Add(c, x) y = Sub(a, c)"), "Tanh", c=[0.0] * 4),
    one=case(chain("n, 4", "a = Mul(c, x) b = Div(a, c) y = Pow(b, c)"), "Tanh", c=1.0),
    where=case(chain("n, 4", "a = Neg(x) y = Where(c, a, x)"), "Tanh", c=[False] * 4),
)
def test_removed(row):
    assert_fires(row, "remove-no-op")


@table(
    dropout_in_training=case(chain("n, 4", "y = Dropout(x, r, t)"), "Dropout Tanh", r=0.0, t=True),
    dropout_mask_used=case(
        chain("n, 4", "a, m = Dropout(x) y = Cast<to = 1>(m)"), "Dropout Cast Tanh"
    ),
    reshape_between_two_symbols=case(
        chain("float[n, m] x, float[m, n] like", "s = Shape(like) y = Reshape(x, s)"),
        "Shape Reshape Tanh",
    ),
    expand_of_what_may_be_one=case(
        chain("float[n] x, float[m] like", "s = Shape(like) y = Expand(x, s)"),
        "Shape Expand Tanh",
        sizes=[{"n": 1, "m": 5}],
    ),
    reversing_slice=case(
        chain("n, 4", "y = Slice(x, a, b, c, a)"), "Slice Tanh", a=[-1], b=[-END], c=[1]
    ),
    slice_that_may_cut=case(chain("n, 4", "y = Slice(x, a, b)"), "Slice Tanh", a=[0], b=[2]),
    pad_that_shifts=case(chain("n, 4", "y = Pad(x, p)"), "Pad Tanh", p=[0, 1, 0, -1]),
    permuting_gather=case(chain("n, 3", "y = Gather<axis = 1>(x, i)"), "Gather Tanh", i=[0, 2, 1]),
    norm_of_one_element=case(chain("n, 1", "y = ReduceL2<axes = [1]>(x)"), "ReduceL2 Tanh"),
    strided_pool=case(
        chain("n, 2, 4, 4", "y = MaxPool<kernel_shape = [1, 1], strides = [2, 2]>(x)"),
        "MaxPool Tanh",
    ),
    resize_whose_scale_rounds_away=case(
        chain("1, 1, 4, 4", 'y = Resize<mode = "linear">(x, , s)'),
        "Resize Tanh",
        s=[1.0, 1.0, 1.2, 1.2],
    ),
    zero_that_broadcasts=case(
        chain("n", "y = Add(x, c)"), "Add Tanh", sizes=[{"n": 1}], c=[0.0] * 3
    ),
    zero_of_higher_rank=case(chain("n", "y = Add(x, c)"), "Add Tanh", c=np.zeros((1, 1), "f")),
    zero_minus=case(chain("n", "y = Sub(c, x)"), "Sub Tanh", c=0.0),
    one_over=case(chain("n", "y = Div(c, x)"), "Div Tanh", c=1.0),
    partly_one=case(chain("n, 2", "y = Mul(x, c)"), "Mul Tanh", c=[1.0, 2.0]),
    where_that_broadcasts=case(chain("n, 4", "y = Where(c, k, x)"), "Where Tanh", c=True, k=2.0),
)
def test_kept(row):
    assert_declines(row, "remove-no-op")


def test_an_identity_hands_its_name_to_the_producer():
    fixed = fix_and_compare(parse("(float[n] x) => (float[n] y) { a = Relu(x) y = Identity(a) }"))
    assert fixed.ops == ["Relu"]
    assert fixed.fired["remove-identity"] == 1


def test_an_identity_stays_between_two_names_of_the_interface():
    text = "(float[n] x) => (float[n] y, float[n] a, float[n] b) { %s }"
    fixed = fix_and_compare(parse(text % "y = Cast<to = 1>(x) a = Relu(x) b = Identity(a)"))
    assert sorted(fixed.ops) == ["Identity", "Identity", "Relu"]
