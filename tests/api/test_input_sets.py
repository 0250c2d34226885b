"""The inputs that `compare` generates, and its checks of the user's."""

import numpy as np
import pytest

import onnxfix
from graphs import parse, session
from onnxfix._comparing._arrays import write_npz
from onnxfix._comparing._inputs import input_sets
from onnxfix._validation import CannotRun, RunFailed


def generate(model, other=None, most_runs=None, **options):
    """The sets. `most_runs` shows that they came from the graph, and not from trial and error."""
    loaded, calls = session(model), []

    def runs(feeds):
        calls.append(feeds)
        names = [value.name for value in model.graph.input]
        try:
            return loaded.run(None, {name: feeds[name] for name in names if name in feeds})
        except Exception as error:
            raise RunFailed(str(error)) from error

    sets = list(input_sets(onnxfix.load(model), onnxfix.load(other or model), runs, **options))
    assert most_runs is None or len(calls) <= most_runs
    return sets


def renamed(model, **dims):
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in dims:
                dim.dim_param = dims[dim.dim_param]
    return model


LOOK_UP = "y = Gather(table, j)"
ARM = "g () => (float[] r) { j = Identity(i) r = Gather(table, j) }"
BODY = """g (int64 step, bool go, int64[n, 2] old) => (bool on, int64[n, 2] new) {
    on = Identity(go) new = Identity(old) }"""


@pytest.mark.parametrize(
    ("dtype", "body", "bounds"),
    [
        ("int64", "y = Gather(table, i)", (0, 49)),
        ("int32", "y = Gather<axis=-1>(table, i)", (0, 2)),
        ("float", f"j = Cast<to=7>(i) {LOOK_UP}", (0, 49)),
        ("int64", f"t = Transpose(i) j = Flatten(t) {LOOK_UP}", (0, 49)),
        ("int64", f"j = Add(i, two) {LOOK_UP}", (0, 47)),
        ("int64", f"j = Sub(i, two) {LOOK_UP}", (2, 51)),
        ("int64", f"j = Mul(two, i) {LOOK_UP}", (0, 24)),
        ("int64", f"j = Add(i, fields) {LOOK_UP}", (0, 9)),
        ("int64", f"n = Less(i, two) s = Add(i, fields) j = Where(n, s, i) {LOOK_UP}", (0, 49)),
        ("int64", "a = Gather(table, i) b = Gather(small, i) y = Add(a, b)", (0, 4)),
        ("int64", "y = GatherND(table, i)", (0, 2)),
        ("int64", "y = OneHot(i, two, pair)", (0, 1)),
        ("int64", "y = local.Embed(table, i)", (0, 49)),
        ("int64", f"c = Less(two, two) y = If(c) <then_branch={ARM}, else_branch={ARM}>", (0, 49)),
        ("int64", f"j = Loop(two, , i) <body={BODY}> {LOOK_UP}", (0, 49)),
    ],
)
def test_indices_span_the_smallest_table(dtype, body, bounds):
    function = '<domain: "local", opset_import: ["": 17]> Embed (t, k) => (e) { e = Gather(t, k) }'
    text = f"({dtype}[n, 2] i) => (float[] y) {{ {body} }} {function}"
    weights = {"table": (50, 3), "small": (5, 3), "two": 2, "fields": [0, 40], "pair": (2,)}
    sets = generate(parse(text, domains=["local"], **weights), most_runs=3)
    numbers = np.concatenate([feeds["i"].ravel() for feeds in sets])
    assert (numbers.min(), numbers.max()) == bounds
    assert (numbers % 1 == 0).all()


def test_half_precision_ids_do_not_round_past_the_table():
    text = f"(float16[500] i) => (float[] y) {{ j = Cast<to=7>(i) {LOOK_UP} }}"
    for feeds in generate(parse(text, table=(4100, 1)), most_runs=3):
        assert 2048 < feeds["i"].max() < 4100


def test_scatter_gets_no_index_twice():
    text = "(float[9] x, int64[8] i, float[8] u) => (float[9] y) { y = ScatterElements(x, i, u) }"
    assert [len(set(feeds["i"])) for feeds in generate(parse(text))] == [8, 8, 8]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("attention_mask", "y = Cast<to=1>(attention_mask)"),
        ("m", "f = Cast<to=1>(m) s = Sub(one, f) y = Mul(s, low)"),
        ("m", "c = Cast<to=9>(m) y = Where(c, one, low)"),
    ],
)
def test_mask_is_mostly_ones(name, body):
    model = parse(f"(int64[b, s] {name}) => (float[b, s] y) {{ {body} }}", one=1.0, low=-1e4)
    for feeds in generate(model):
        assert set(feeds[name].ravel()) == {0, 1}
        assert feeds[name].mean(axis=1).min() > 0.6


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("int64[2] p", "y = Reshape(x, p)"),
        ("int64[4] p", "y = Expand(x, p)"),
        ("int64[1] p", "y, i = TopK<axis=0>(x, p)"),
        ("int64[2] p", "y = ReduceSum(x, p)"),
        ("int64[1] p", "y = Squeeze(x, p)"),
        ("int64[2] p", "y, z = Split<axis=-1>(x, p)"),
        ("int64[3] p", "y = Resize(x, , , p)"),
        ("int64[1] p, int64[1] q, int64[1] r, int64[1] s", "y = Slice(x, p, q, r, s)"),
        ("int64[99] p, int64[99] q", "d = Div(p, q) y = Cast<to=1>(d)"),
        ("float[99] p", "y = Log(p)"),
        ("float[99] p", "y = Acos(p)"),
        ("string[n] p", "s = Shape(p) y = Cast<to=1>(s)"),
        ("seq(float[n, 2]) p", "y = ConcatFromSequence<axis=0>(p)"),
        ("optional(float[2]) p", "y = OptionalGetElement(p)"),
    ],
)
def test_operands_work_at_once(inputs, body):
    model = parse(f"(float[3, 1, 5] x, {inputs}) => (float[] y) {{ {body} }}")
    sets = generate(model, most_runs=3)
    assert len(sets) == 3
    for feeds in sets:
        (y,) = session(model).run(None, feeds)
        assert y.size
        assert np.isfinite(y).all()


def test_numbers_keep_both_signs_where_the_model_guards_itself():
    model = parse("(float[50] x) => (float[50] y) { a = Abs(x) y = Sqrt(a) }")
    assert all(feeds["x"].min() < 0 for feeds in generate(model))


def test_lengths_end_among_the_positions():
    text = """(int64[30, 1] n) => (bool[30, 40] y) { r = Range(zero, end, one) y = Less(r, n) }"""
    lengths = generate(parse(text, zero=0, end=40, one=1))[0]["n"]
    assert lengths.min() >= 1
    assert 20 < lengths.max() <= 40


def test_switch_takes_both_values_with_sizes_for_each():
    text = """(bool[1] use, float[n] x) => (float[] y) { y = If(use) <
        then_branch = t () => (float[] a) { a = Neg(x) },
        else_branch = e () => (float[] b) { b = MatMul(x, w) }> }"""
    sets = generate(parse(text, w=(13, 2)), most_runs=3)
    assert [(feeds["use"].item(), len(feeds["x"])) for feeds in sets[:2]] == [(1, 7), (0, 13)]


def test_sizes_are_distinct_and_seeded():
    model = parse("(float[a, b] x, float[b, c] w) => (float[a, c] y) { y = MatMul(x, w) }")
    sets = generate(model, most_runs=3)
    sizes = [(*feeds["x"].shape, feeds["w"].shape[1]) for feeds in sets]
    assert len(set(sizes)) == 3
    assert all(len(set(triple)) == 3 for triple in sizes)
    assert (generate(model)[0]["x"] == sets[0]["x"]).all()
    assert (generate(model, seed=1)[0]["x"] != sets[0]["x"]).all()


def test_either_model_fixes_a_size():
    text = "(float[{}, m] x, float[n] z) => (float[] y) {{ y = Neg(x) }}".format
    for feeds in generate(parse(text("n")), parse(text(6))):
        assert (len(feeds["x"]), len(feeds["z"])) == (6, 6)
    with pytest.raises(CannotRun, match="different shapes for the input 'x'"):
        generate(parse(text(5)), parse(text(6)))


@pytest.mark.parametrize(
    ("name", "size"),
    [("p + s", lambda p, s: p + s), ("2*p - floor(s/2)", lambda p, s: 2 * p - s // 2)],
)
def test_expressions_are_evaluated(name, size):
    model = parse("(float[p] a, float[s] b, float[t] c) => (float[] y) { y = Neg(c) }")
    for feeds in generate(renamed(model, t=name)):
        assert len(feeds["c"]) == size(len(feeds["a"]), len(feeds["b"]))


@pytest.mark.parametrize("name", ["batch-size", "a b", "exit()", "9**9**9", "n // 0", "t.x"])
def test_odd_names_of_sizes_are_only_names(name):
    model = renamed(parse("(float[t] x) => (float[] y) { y = Neg(x) }"), t=name)
    assert len(generate(model)) == 3


@pytest.mark.parametrize("dims", [("b, p", "b, s", "b, t"), ("?, ?",) * 3])
def test_unstated_sum_is_found(dims):
    text = """(float[{}] old, float[{}] new, float[{}] all) => (float[] y) {{
        joined = Concat<axis=1>(old, new) y = Add(joined, all) }}""".format(*dims)
    for feeds in generate(parse(text), most_runs=3):
        assert feeds["all"].shape[1] == feeds["old"].shape[1] + feeds["new"].shape[1]


def test_mask_covers_the_cache_even_where_any_length_would_run():
    text = """(int64[b, s] ids, int64[b, t] mask, float[b, 2, p, 4] past) => (float[] y) {
        y = Neg(past) }"""
    for feeds in generate(parse(text)):
        assert feeds["mask"].shape[1] == feeds["past"].shape[2] + feeds["ids"].shape[1]


@pytest.mark.parametrize("stride", [8, 14, 32, 200])
def test_sides_suit_the_stride(stride):
    text = f"""(float[n, 1, h, w] x) => (float[] y) {{
        small = MaxPool<kernel_shape=[{stride}, {stride}], strides=[{stride}, {stride}]>(x)
        large = Resize(small, , scales) y = Add(x, large) }}"""
    sets = generate(parse(text, scales=[1.0, 1.0, stride * 1.0, stride * 1.0]), most_runs=3)
    assert len(sets) == 3
    assert all(side % stride == 0 for feeds in sets for side in feeds["x"].shape[2:])


def test_position_table_bounds_the_length():
    text = """(float[b, s] x) => (float[] y) {
        n = Shape<start=1>(x) part = Slice(table, zero, n) y = Add(x, part) }"""
    sets = generate(parse(text, table=(6,), zero=[0]), most_runs=3)
    assert all(1 < feeds["x"].shape[1] <= 6 for feeds in sets)


def test_nan_is_avoided_where_it_can_be():
    text = "(float[50] x) => (float[50] y) {{ t = {}(x) y = Sqrt(t) }}".format
    assert all((feeds["x"] > 0).all() for feeds in generate(parse(text("Tanh"))))
    always = parse("(float[n] x) => (float[n] y) { e = Exp(x) t = Neg(e) y = Sqrt(t) }")
    assert len(generate(always, most_runs=8)) == 3


def test_hopeless_model_shows_the_runtime_s_complaint():
    text = "(float[n] x) => (float[] y) { n = Size(x) y = Gather(x, n) }"
    with pytest.raises(CannotRun, match=r"--inputs.*out of data bounds"):
        generate(parse(text))


PAIR = "(float[b, s] x, int32[b, s] ids) => (float[] y) { f = Cast<to=1>(ids) y = Add(x, f) }"


def test_shapes_and_ranges_are_obeyed():
    options = {"shapes": {"x": [5, None]}, "ranges": {"ids": (-3, -2), "x": (8, 9)}}
    for feeds in generate(parse(PAIR), **options):
        assert len(feeds["ids"]) == 5
        assert set(feeds["ids"].ravel()) == {-3, -2}
        assert 8 <= feeds["x"].min() < feeds["x"].max() <= 9


def test_given_inputs_are_converted_and_completed(tmp_path):
    write_npz(tmp_path / "in.npz", {"ids": np.ones((4, 9), np.int64)})
    given = [tmp_path / "in.npz", {"x": np.array([[0.1]]), "ids": [[2]]}]
    partial, whole = generate(parse(PAIR), given=given, most_runs=1)
    assert (partial["ids"].dtype, partial["x"].shape) == (np.int32, (4, 9))
    assert (whole["x"].dtype, whole["ids"].tolist()) == (np.float32, [[2]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": {"idz": [[1]]}}, "no input 'idz'; did you mean 'ids'"),
        ({"given": {"ids": [1]}}, r"shape \[b, s\], not \[1\]"),
        ({"given": {"ids": [[2**40]]}}, "converting the given int64 would change it"),
        ({"given": {"ids": [[0.5]]}}, "would change it"),
        ({"given": {"ids": np.array([[2**32 - 1]], np.uint32)}}, "would change it"),
        ({"given": {"x": np.array([[1e300]])}}, "converting the given float64"),
        ({"given": {"x": [["a"]]}}, "float32, not text"),
        ({"given": {"x": [[1], [1, 2]]}}, "no array"),
        ({"given": {}}, "no arrays"),
        ({"given": np.ones(2)}, "dict of arrays"),
        ({"given": "absent.npz"}, "absent.npz: No such file"),
        ({"given": __file__}, "not an .npz file"),
        ({"shapes": {"q": [1]}}, "there are 'x', 'ids'"),
        ({"shapes": {"x": [1, -1]}}, "list of sizes"),
        ({"ranges": {"x": (2, 1)}}, "the lower first"),
        ({"ranges": {"ids": (0.2, 0.8)}}, "does not suit"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_request(options, message):
    with pytest.raises(onnxfix.OptionError, match=message):
        generate(parse(PAIR), **options)


def test_input_that_cannot_be_generated():
    with pytest.raises(CannotRun, match="'x' has no shape; give one with --input-shape"):
        generate(parse("(float[] x) => (float[] y) { y = Neg(x) }"))
    with pytest.raises(CannotRun, match="too large"):
        generate(parse(PAIR), shapes={"x": [1 << 20, 1 << 20]})
