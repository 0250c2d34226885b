"""Any pair of types, outputs, defaults, refusals and the command."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxfix
from graphs import assert_close, parse, run
from onnxfix.cli import main
from retyping import TABLE, half, lookup, ops, retype

DTYPES = ["bool", "uint8", "int16", "int32", "int64", "uint64", "float16", "float32", "float64"]


def spelled(dtype):
    return {"float32": "float", "float64": "double"}.get(dtype, dtype)


@pytest.mark.parametrize("old", DTYPES)
def test_any_pair_of_types(old):
    text = f"""({spelled(old)}[2, 2] x) => ({spelled(old)}[2, 2] t, float[2, 2] f, bool[2, 2] e) {{
        t = Transpose(x) f = Cast<to = 1>(t) e = Equal(t, k) }}"""
    model, x = parse(text, k=np.ones((), old)), np.array([[0, 1], [0, 1]])
    t, f, e = run(model, {"x": x.astype(old)})
    for new in DTYPES:
        result, _ = retype(model, x=new, t=new)
        assert_close(run(result, {"x": x.astype(new)}), [t.astype(new), f, e])


STEPS = [
    "{} = Identity({})",
    "{} = Transpose({})",
    "{} = Add({}, one)",
    "{} = Sub({}, {})",
    "{} = Mul({}, one)",
    "{} = Max({}, {})",
    "{} = Clip({}, one)",
    "{} = Neg({})",
    "{} = Floor({})",
    "{} = Add({}, other)",
    "{0}c = Less({1}, {2}) {0} = Where({0}c, {1}, other)",
    "{0}c = Greater({1}, half) {0} = CastLike({0}c, {2})",
    "{0}c = Cast<to = 1>({1}) {0} = Cast<to = 10>({0}c)",
    "{0}c = Cast<to = 6>({1}) {0} = Cast<to = 10>({0}c)",
    "{0}c = Shape({1}) {0} = Expand({2}, {0}c)",
    "{0}c = Cast<to = 7>({1}) {0} = Gather(table, {0}c)",
]


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_keep_their_results(seed):
    rng = np.random.default_rng(seed)
    names, body = ["x"], ""
    for i in range(8):
        body += " " + rng.choice(STEPS).format(f"v{i}", *rng.choice(names[-3:], 2))
        names.append(f"v{i}")
    outputs = ", ".join(f"float16[2, 2] {name}" for name in sorted({"v7", rng.choice(names[1:])}))
    text = f"(float16[2, 2] x, float16[2, 2] other) => ({outputs}) {{ {body} }}"
    table = np.arange(1000, dtype=np.float16) % 7
    model = parse(text, one=half(1), half=half(0.5), table=table)
    feeds = {"x": half([0, 1], [2, 5]), "other": half([0.5, -1], [3, 2])}
    expected = run(model, feeds)
    dtype, out = rng.choice(DTYPES[1:]), rng.choice(["float16", "float32"])
    result, _ = retype(model, x=dtype, v7=out)
    expected[-1] = expected[-1].astype(out)
    assert_close(run(result, {**feeds, "x": feeds["x"].astype(dtype)}), expected, 0, 0)


def test_one_cast_serves_all_who_need_the_old_type():
    model = parse(
        "(float[2] x) => (float[2] a, float[2] b) { a = Sin(x) t = Identity(x) b = Cos(t) }"
    )
    result, notes = retype(model, x="uint8")
    assert (ops(result), notes) == (["Cast", "Sin", "Identity", "Cos"], "")
    with pytest.warns(onnxfix.OnnxfixWarning, match="rounds numbers above 16777216"):
        onnxfix.load(model).retype("x", "int32")


def test_int64_leaves_the_graph_unless_a_sum_needs_it():
    text = """(int64[n] ids) => (float[n] y, bool[n] e) <int64[n] v> {
        v = Identity(ids) y = Gather(table, v) e = Equal(v, end) }"""
    result, _ = retype(parse(text, table=TABLE, end=2), ids="int32")
    assert ops(result) == ["Identity", "Gather", "Equal"]
    assert [(v.name, v.type.tensor_type.elem_type) for v in result.graph.value_info] == [("v", 6)]
    model = parse("(int64[1] x) => (double[1] y) { a = Add(x, k) y = Cast<to = 11>(a) }", k=1)
    assert run(retype(model, x="int32")[0], {"x": np.int32([2**31 - 1])})[0] == 2**31


def test_any_number_but_0_is_true():
    model = parse("(bool[3] mask) => (float[3] y) { y = Cast<to = 1>(mask) }")
    [y] = run(retype(model, mask="uint8")[0], {"mask": np.uint8([0, 1, 255])})
    assert y.tolist() == [0, 1, 1]


def test_a_cast_that_no_longer_casts_goes():
    model = parse("(uint8[2] x) => (float[2] y) { f = Cast<to = 1>(x) y = Sin(f) }")
    assert ops(retype(model, x="float32")[0]) == ["Sin"]


def test_a_deliberate_rounding_stays():
    model = parse("(float[1] x) => (float[1] y) { h = Cast<to = 10>(x) y = Cast<to = 1>(h) }")
    assert ops(retype(model, x="int32")[0]) == ["Cast", "Cast"]


def test_an_input_whose_type_was_invalid():
    model = parse("(float[1] ids) => (float[1] y) { y = Gather(table, ids) }", table=TABLE)
    assert run(retype(model, ids="int64")[0], {"ids": np.int64([7])})[0] == 7


def test_an_input_that_is_also_an_output():
    result, _ = retype(parse("(float[1] x) => (float[1] x, float[1] y) { y = Neg(x) }"), x="int8")
    assert_close(run(result, {"x": np.int8([3])}), [np.int8([3]), np.float32([-3])])


def test_a_default_value_is_converted():
    result, _ = retype(lookup("v = Identity(ids)", ids=half(1, 2, 3, 4)), ids="int32")
    assert run(result, {})[0].tolist() == [1, 2, 3, 4]
    assert run(result, {"ids": np.int32([2049] * 4)})[0].tolist() == [2049] * 4
    model = parse("(float[1] x) => (float[1] y) { y = Neg(x) }", x=[0.1])
    assert "default value of 'x' was rounded" in retype(model, x="float16")[1]
    with pytest.raises(onnxfix.OptionError, match=r"default value holds 0\.1"):
        retype(model, x="int32")


def test_an_output_that_nodes_read_too():
    model = parse("(float[1] x) => (float[1] a, float[1] b) { a = Neg(x) b = Neg(a) }")
    result, notes = retype(model, a="int32")
    assert_close(run(result, {"x": np.float32([1.5])}), [np.int32([-1]), np.float32([1.5])])
    assert "the output 'a' is int32, which holds only whole numbers" in notes


@pytest.mark.parametrize(
    ("old", "to", "new", "nodes", "expected"),
    [
        ("float16", 10, "float32", ["Neg"], 2049.5),
        ("float16", 10, "float64", ["Neg", "Cast"], 2049.5),
        ("int32", 6, "float32", ["Neg", "Cast", "Cast"], 2049),
        ("bool", 9, "int32", ["Neg", "Cast", "Cast"], 1),
    ],
)
def test_a_final_cast_is_retargeted_unless_it_computes(old, to, new, nodes, expected):
    model = parse(f"(float[1] x) => ({old}[1] y) {{ a = Neg(x) y = Cast<to = {to}>(a) }}")
    result, _ = retype(model, y=new)
    assert ops(result) == nodes
    assert_close(run(result, {"x": np.float32([-2049.5])}), [np.array([expected], new)], 0, 0)


def test_the_same_type_changes_nothing():
    model = lookup("v = Identity(ids)", "int32[4] ids")
    assert retype(model, ids="int32", y="float32") == (model, "")


class TorchDtype:
    def __str__(self):
        return "torch.float16"


@pytest.mark.parametrize(
    "dtype", ["half", "FP16", "tensor(float16)", 10, np.float16, np.dtype("f2"), TorchDtype()]
)
def test_ways_to_name_a_type(dtype):
    model = onnxfix.load(parse("(float[1] x) => (float[1] y) { y = Neg(x) }"))
    assert model.retype("y", dtype).outputs[0].dtype == "float16"


def test_the_names_of_types_are_those_of_the_core():
    for number in range(1, 27):
        model = parse("(float[1] x) => (float[1] y) { y = Neg(x) }")
        model.graph.input[0].type.tensor_type.elem_type = number
        loaded = onnxfix.load(model)
        assert loaded.retype("x", loaded.inputs[0].dtype).to_bytes() == model.SerializeToString()


def test_ir_version_3_lists_new_constants_as_inputs():
    text = "(float[2] x, float k) => (bool[2] y) { y = Less(x, k) }"
    model = onnxfix.load(parse(text, opset=9, ir_version=3, k=2.5)).retype("x", "int32")
    result = onnx.load_from_string(model.to_bytes())
    onnx.checker.check_model(result, full_check=True)
    assert [v.name for v in model.inputs] == ["x"]
    assert run(result, {"x": np.int32([2, 3])})[0].tolist() == [True, False]


def test_a_model_without_the_standard_domain():
    text = "(float[1, 2] x) => (float[1, 2] y) { y = ai.onnx.ml.Binarizer(x) }"
    model = parse(text, domains=["ai.onnx.ml"])
    del model.opset_import[0]
    [y] = run(retype(model, x="int8")[0], {"x": np.int8([[-1, 2]])})
    assert y.tolist() == [[0, 1]]


def test_a_recent_type_raises_the_ir_version():
    model = parse("(float[1] x) => (float[1] y) { y = Neg(x) }", opset=19, ir_version=7)
    assert retype(model, x="float8e4m3fn")[0].ir_version == 9


@pytest.mark.parametrize(
    ("name", "dtype", "words"),
    [
        ("imag", "int32", "did you mean 'image'"),
        ("image", "flaot16", "did you mean 'float16'"),
        ("image", 99, "no element type with the number 99"),
        ("image", None, "unknown element type"),
        ("image", "bfloat16", "fix --opset 13"),
        ("image", "string", "not string"),
        ("image", "complex64", "not complex64"),
        ("text", "int32", "not string"),
        ("items", "int32", "a sequence"),
        ("pairs", "int32", "a map"),
    ],
)
def test_a_refusal_leaves_the_model(name, dtype, words):
    inputs = "float[1] image, string[1] text, seq(float[1]) items, map(int64, float[1]) pairs"
    model = onnxfix.load(parse(f"({inputs}) => (float[1] y) {{ y = Neg(image) }}", opset=12))
    before = model.to_bytes()
    with pytest.raises(onnxfix.OptionError, match=words):
        model.retype(name, dtype)
    assert model.to_bytes() == before


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = """(float16[4] "a:0", float16[4] b) => (bool[4] e, float16[4] y) {
        e = Equal("a:0", b) y = Sin(b) }"""
    onnx.save(parse(text), "m.onnx")
    return lambda line: (main(["retype", "m.onnx", *line.split()]), *capsys.readouterr())


def test_the_command_says_what_it_changed(command):
    status, out, _ = command("-o n.onnx --input a:0:int32 --input b:int32 --output e:uint8")
    assert status == 0
    assert out.splitlines() == [
        "m.onnx: retyped, written to n.onnx",
        "  input 'a:0': float16 -> int32",
        "  input 'b': float16 -> int32",
        "  output 'e': bool -> uint8",
        "  operator  before  after",
        "  Cast           0      2",
        "  note: node 'y' (Sin) reads 'b' as float16, which rounds numbers above 2048",
    ]
    ids = np.int32([1, 2048, 2049, 4])
    assert run(onnx.load("n.onnx"), {"a:0": ids, "b": ids & ~1})[0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--input b:int32", "needs -o"),
        ("--input b:int32 --output y:int32", "reads as an output to retype"),
        ("--input b:int32 --output y:int3", "mistyped type"),
        ("-o n.onnx --output y:int3", "-o takes one file"),
        ("-o n.onnx", "needs --input"),
        ("-o n.onnx --input a:0", "takes NAME:TYPE"),
        ("-o n.onnx --input y:int32", "'y' is an output, not an input"),
        ("-o n.onnx --output-type b:int32", "'b' is an input, not an output"),
        ("-o n.onnx --input b:int32 --input b:int64", "both int32 and int64"),
    ],
)
def test_a_wrong_command_writes_nothing(command, line, words):
    status, _, err = command(line)
    assert (status, [path.name for path in Path().iterdir()]) == (2, ["m.onnx"])
    assert words in err


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "retype.py"))
    warning, findings, before, after = capsys.readouterr().out.splitlines()
    assert warning.endswith("onnxfix retype FILE -o OUT --input ids:int32")
    assert findings == "findings now: []"
    assert before == "float16: rows [7, 2048, 2048, 4096], is_end [False, True, True, False]"
    assert after == "int32: rows [7, 2048, 2049, 4097], is_end [False, True, False, False]"


@pytest.mark.parametrize(("name", "kind"), [("a", "inside the model"), ("w", "a weight")])
def test_a_value_that_is_no_input_or_output(name, kind):
    model = parse("(float[3] x) => (float[3] y) { a = Add(x, w) y = Relu(a) }", w=(3,))
    with pytest.raises(onnxfix.OptionError, match=f"'{name}' is {kind}, and only inputs"):
        onnxfix.load(model).retype(name, "float16")
