import numpy as np

from rewrite_cases import assert_declines, assert_fires, case, chain, simplified, table

FILL = "s = Shape(x) f = ConstantOfShape<value = float[1] {2}>(s)"


@table(
    widen_then_narrow=case(chain("n", "a = Cast<to = 11>(x) y = Cast<to = 1>(a)"), "Tanh"),
    through_a_wider_integer=case(
        chain("int32[n] x", "a = Cast<to = 7>(x) y = Cast<to = 1>(a)"), "Cast Tanh"
    ),
)
def test_casts_merge(row):
    assert_fires(row, "merge-casts")


@table(
    through_half=case(chain("n", "a = Cast<to = 10>(x) y = Cast<to = 1>(a)"), "Cast Cast Tanh"),
    through_integer=case(chain("n", "a = Cast<to = 7>(x) y = Cast<to = 1>(a)"), "Cast Cast Tanh"),
    through_unsigned=case(
        chain("int8[n] x", "a = Cast<to = 12>(x) y = Cast<to = 1>(a)"), "Cast Cast Tanh"
    ),
    through_bool=case(chain("n", "a = Cast<to = 9>(x) y = Cast<to = 1>(a)"), "Cast Cast Tanh"),
)
def test_lossy_casts_stay(row):
    assert_declines(row, "merge-casts")


def test_cast_like_needs_no_second_operand():
    row = case(chain("int64[n] x, float[m] k", "a = Exp(k) y = CastLike(x, a)"), "Cast Tanh")
    assert_fires(row, "cast-like-to-cast")


@table(
    neg=case(chain("n", "a = Neg(x) y = Neg(a)"), "Tanh"),
    not_=case(chain("bool[n] x", "a = Not(x) b = Not(a) y = Cast<to = 1>(b)"), "Cast Tanh"),
    where=case(chain("bool[n] x", "a = Not(x) y = Where(a, p, q)"), "Where Tanh", p=1.0, q=2.0),
)
def test_negations_cancel(row):
    assert_fires(row, "cancel-negations")


def test_repeats():
    assert_fires(case(chain("n", "a = Relu(x) y = Relu(a)"), "Relu Tanh"), "remove-repeat")
    assert_declines(case(chain("n", "a = Floor(x) y = Abs(a)"), "Floor Abs Tanh"), "remove-repeat")


@table(
    products=case(chain("n", "a = Mul(p, x) y = Mul(a, q)"), "Mul Tanh", p=0.3, q=[1.5]),
    integer_sums=case(
        chain("int64[n] x", "a = Add(x, p) b = Add(q, a) y = Cast<to = 1>(b)"),
        "Add Cast Tanh",
        p=3,
        q=-4,
    ),
)
def test_scalars_merge(row):
    assert_fires(row, "merge-scalars")


@table(
    sum_that_rounds=case(
        chain("n", "a = Add(x, p) y = Add(a, q)"), "Add Add Tanh", p=12582912.0, q=-12582912.0
    ),
    product_that_overflows=case(chain("n", "a = Mul(x, p) y = Mul(a, p)"), "Mul Mul Tanh", p=1e30),
    scalar_that_adds_axes=case(
        chain("n", "a = Mul(x, p) y = Mul(a, q)"), "Mul Mul Tanh", p=np.full((1, 1), 2, "f"), q=3.0
    ),
)
def test_scalars_stay(row):
    assert_declines(row, "merge-scalars")


def floor_division(dividend, left, rest="Mod(a, p)", p=3):
    body = f"s = Shape(x) a = {dividend} m = {rest} w = Sub(a, m) d = Div(w, p) y = Cast<to = 1>(d)"
    return case(chain("n", body), left, p=p, q=9)


def test_floor_division_of_a_size_needs_no_remainder():
    assert_fires(floor_division("Add(s, q)", "Shape Add Div Cast Tanh"), "divide-directly")


@table(
    negative_dividend=floor_division("Sub(s, q)", "Shape Sub Mod Sub Div Cast Tanh"),
    negative_divisor=floor_division("Add(s, q)", "Shape Add Mod Sub Div Cast Tanh", p=-3),
    other_modulus=floor_division("Add(s, p)", "Shape Add Mod Sub Div Cast Tanh", "Mod(a, q)"),
    other_dividend=floor_division("Mul(s, q)", "Shape Mul Mod Sub Div Cast Tanh", "Mod(s, p)"),
)
def test_floor_division_keeps_its_remainder(row):
    assert_declines(row, "divide-directly")


@table(
    expand=case(
        chain("float[n, m] x, float[m] k", "s = Shape(x) e = Expand(k, s) y = Mul(x, e)"),
        "Mul Tanh",
    ),
    fill=case(chain("n, m", FILL, "y = Sub(f, x)"), "Sub Tanh"),
)
def test_operands_broadcast_by_themselves(row):
    assert_fires(row, "broadcast-implicitly")


def test_an_expand_that_shapes_the_result_stays():
    text = chain("float[n, m] x, float[m] k", "s = Shape(x) e = Expand(k, s) y = Mul(k, e)")
    assert_declines(case(text, "Shape Expand Mul Tanh"), "broadcast-implicitly")


def test_arithmetic_on_a_filling_changes_the_filling():
    row = case(chain("n, m", FILL, "y = Mul(f, k)"), "Shape ConstantOfShape", k=0.25)
    assert simplified(row).fired["refill"] == 2


def test_a_filling_against_a_list_is_no_filling():
    row = case(chain("n, 2", FILL, "y = Mul(f, k)"), "Shape ConstantOfShape Mul Tanh", k=[0.2, 0.3])
    assert_declines(row, "refill")


def test_factors_of_a_size_stay_apart():
    steps = "s = Shape(x) f = Cast<to = 1>(s) a = Mul(f, p) b = Mul(a, q) c = Cast<to = 7>(b)"
    ops = "Shape Cast Mul Mul Cast ConstantOfShape"
    sizes = [{"n": n} for n in range(200)]
    row = case(chain("n", steps, "y = ConstantOfShape(c)"), ops, sizes=sizes, p=0.7, q=10.0)
    assert_declines(row, "merge-scalars")


def test_max_does_not_broadcast_at_opset_7():
    steps = "s = Size(x) f = Cast<to = 1>(s) m = Max(f, k) y = Unsqueeze<axes = [0]>(m)"
    row = case(chain("n", steps), "Size Cast Max Unsqueeze Tanh", opset=7, k=2.0)
    assert_declines(row, "hoist-unsqueeze")
