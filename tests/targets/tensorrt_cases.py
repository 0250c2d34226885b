"""Small models, and the releases of TensorRT that each should fail on.

test_tensorrt_target.py holds `check` and `fix` to them, and test_real_tensorrt.py holds TensorRT.
"""

from typing import NamedTuple

import numpy as np
import onnx

from graphs import parse, random_inputs, run

RELEASES = [
    *("7.2", "8.0", "8.2", "8.4", "8.5", "8.6", "9.0", "9.1", "9.2", "9.3"),
    *(f"10.{minor}" for minor in range(17)),
    *("11.0", "11.1"),
]


def releases_in(span):
    """`span` is such as "8.5", "..8.4", "10.0..10.8" or ".."."""
    first, dots, last = span.partition("..")
    end = RELEASES.index((last or RELEASES[-1]) if dots else first) + 1
    return RELEASES[RELEASES.index(first or RELEASES[0]) : end]


class Case(NamedTuple):
    model: onnx.ModelProto
    op: str
    effects: dict  # "refuses" or "wrong-result", for each release that fails
    cured_from: str  # the first release for which `fix` has a way, or ""
    given: dict  # inputs that cannot be random

    def feeds(self):
        return {**random_inputs(self.model), **self.given}

    def expected(self):
        # onnxruntime has no Where for booleans.
        if self.op == "Where":
            return [np.where(*self.feeds().values())]
        return run(self.model, self.feeds())


def case(op, opset, text, refuses="", wrong="", cured_from="7.2", given=None, **weights):
    spans = (("wrong-result", wrong), ("refuses", refuses))
    effects = {r: effect for effect, text in spans for s in text.split() for r in releases_in(s)}
    given = {name: np.asarray(value) for name, value in (given or {}).items()}
    return Case(parse(text, opset, **weights), op, effects, cured_from, given)


def sampling(mode, opset, **options):
    text = f"""(float[n, 2, 4, 5] x, float[n, 3, 3, 2] g) => (float[n, 2, 3, 3] y) {{
        y = GridSample<mode="{mode}">(x, g) }}"""
    return case("GridSample", opset, text, **options)


def resize(attributes, opset=13, operands="x, , s", **options):
    options.setdefault("s", [1.0, 1.0, 2.0, 2.0])
    text = f"""(float[n, 2, 4, 6] x) => (float[n, c, h, w] y) {{
        y = Resize<{attributes}>({operands}) }}"""
    return case("Resize", opset, text, **options)


def einsum(equation, inputs, output, **options):
    names = "abc"[: len(inputs)]
    declared = ", ".join(f"float[{shape}] {name}" for shape, name in zip(inputs, names))
    text = f"""({declared}) => (float[{output}] y) {{
        y = Einsum<equation="{equation}">({", ".join(names)}) }}"""
    return case("Einsum", 13, text, **options)


def scatter_nd(reduction, **options):
    text = f"""(float[4, 3] x, float[3, 3] u) => (float[4, 3] y) {{
        y = ScatterND<reduction="{reduction}">(x, i, u) }}"""
    indices = [[1], [3], [0 if reduction == "none" else 1]]
    return case("ScatterND", 16, text, i=indices, **options)


def pad(attributes, pads, **options):
    text = f"(float[n, 2, 4, 5] x) => (float[n, c, h, w] y) {{ y = Pad<{attributes}>(x, p) }}"
    return case("Pad", 19 if "wrap" in attributes else 11, text, p=pads, **options)


def unary(op, attributes, opset, result="float[n, 4] y", dtype="float", operands="x", **options):
    names = ", ".join(part.split("]")[1].strip() for part in result.split(";"))
    call = f"{op}<{attributes}>" if attributes else op
    text = f"({dtype}[n, 4] x) => ({result.replace(';', ',')}) {{ {names} = {call}({operands}) }}"
    return case(op, opset, text, **options)


def branches(then, otherwise, result, **options):
    text = f"""(float[2, 4] x, bool c) => ({result} y) {{ y = If(c) <
        then_branch = t () => (a) {{ a = {then} }}, else_branch = e () => (b) {{ b = {otherwise} }}
    > }}"""
    return case("If", 11, text, **options)


# What torch writes for `linear(x).squeeze(-1) * 2` where it does not know the size of that axis.
SQUEEZE_IF = """(float[n, 4] x) => (float[n] y) {
    z = MatMul(x, w)  s = Shape(z)  last = Gather(s, one)  c = Equal(last, one)
    q = If(c) <then_branch = t () => (a) { a = Squeeze<axes=[1]>(z) },
               else_branch = e () => (b) { b = Identity(z) }>
    y = Add(q, q) }"""

REPORTED = {
    "grid sample": sampling("bilinear", 16, refuses="..8.4"),
    "grid sample nearest": sampling("nearest", 20, refuses="..8.4"),
    "grid sample linear": sampling("linear", 20, refuses="..8.4", wrong="8.5.."),
    "grid sample cubic": sampling("cubic", 20, refuses="..8.4", wrong="8.5.."),
    "grid sample in 5-D": case(
        "GridSample",
        20,
        """(float[n, 2, 3, 4, 5] x, float[n, 2, 3, 3, 3] g) => (float[n, 2, 2, 3, 3] y) {
            y = GridSample(x, g) }""",
        refuses="..",
    ),
    "resize cubic": resize('mode="cubic"', refuses="..8.4"),
    "resize rounding": resize('mode="nearest"', refuses="7.2"),
    "resize corners by scales": resize(
        'mode="linear", coordinate_transformation_mode="align_corners"', refuses="7.2"
    ),
    "resize symmetric": resize(
        'mode="linear", coordinate_transformation_mode="half_pixel_symmetric"',
        19,
        s=[1.0, 1.0, 1.6, 1.6],
        refuses="..",
    ),
    "resize antialias": resize(
        'mode="linear", antialias=1', 18, s=[1.0, 1.0, 0.5, 0.5], wrong="..9.3", refuses="10.0.."
    ),
    "resize axes": resize('mode="linear", axes=[2, 3]', 18, s=[2.0, 2.0], refuses="..9.3"),
    "resize aspect ratio": resize(
        'mode="linear", axes=[2, 3], keep_aspect_ratio_policy="not_larger"',
        18,
        "x, , , s",
        s=[8, 20],
        refuses="..",
    ),
    "resize by computed scales": case(
        "Resize",
        13,
        """(float[n, 2, 4, 6] x) => (float[n, c, h, w] y) {
            s = Concat<axis=0>(kept, doubled)  y = Resize<mode="linear">(x, , s) }""",
        kept=[1.0, 1.0],
        doubled=[2.0, 2.0],
        refuses="..8.2",
    ),
    "resize by scales from shapes": case(
        "Resize",
        13,
        """(float[1, 2, 4, 8] x, float[1, 2, h, w] like) => (float[1, 2, p, q] y) {
            a = Shape(like)  b = Shape(x)  p = Cast<to=1>(a)  q = Cast<to=1>(b)  s = Div(p, q)
            y = Resize<mode="linear">(x, , s) }""",
        refuses="..8.2",
    ),
    "cumsum along a computed axis": case(
        "CumSum",
        11,
        "(float[2, 4] x) => (float[2, 4] y) { a = Neg(one)  y = CumSum(x, a) }",
        one=1,
        refuses="..10.7",
    ),
    "einsum": einsum("bij,bjk->bik", ["n, 2, 3", "n, 3, 4"], "n, 2, 4", refuses="..8.0"),
    "einsum ellipsis": einsum(
        "...ij,...jk->...ik", ["n, 2, 3", "n, 3, 4"], "n, 2, 4", refuses="..8.6"
    ),
    "einsum of three": einsum("ij,jk,kl->il", ["n, 3", "3, 4", "4, 2"], "n, 2", refuses="..8.6"),
    "einsum diagonal": einsum("bii->bi", ["n, 3, 3"], "n, 3", refuses="..10.11"),
    "einsum broadcast": einsum("ij,ij->i", ["2, 3", "1, 3"], "2", refuses="..10.11"),
    "einsum capitals": einsum("iJ,Jk->ik", ["n, 3", "3, 4"], "n, 4", refuses=".."),
    "scatter nd add": scatter_nd("add", refuses="..8.0 10.0..", wrong="8.2..9.3"),
    "scatter nd none": scatter_nd("none", refuses="..8.0 10.0..10.8"),
    "scatter elements add": case(
        "ScatterElements",
        16,
        """(float[2, 4] x, float[2, 3] u, int64[2, 3] i) => (float[2, 4] y) {
            y = ScatterElements<axis=1, reduction="add">(x, i, u) }""",
        refuses="..8.0",
        wrong="8.2..9.3",
    ),
    "int64 sum": unary(
        "Add", "", 11, "int64[n, 4] y", "int64", "x, big", big=2**40, wrong="..8.6", cured_from=""
    ),
    "int64 slice bound": unary(
        "Slice", "", 11, "float[n, 3] y", operands="x, a, b, a", a=[1], b=[2**63 - 1]
    ),
    "int64 slice bound through unsqueeze": case(
        "Unsqueeze",
        11,
        """(float[n, 4] x) => (float[n, 3] y) {
            b = Unsqueeze<axes=[0]>(end)  y = Slice(x, a, b, a) }""",
        a=[1],
        end=2**63 - 1,
    ),
    "boolean gather": unary(
        "Gather", "axis=1", 11, "bool[n, 2] y", "bool", "x, i", i=[3, 0], refuses="..8.4"
    ),
    "boolean where": case(
        "Where",
        11,
        "(bool[n, 4] c, bool[n, 4] a, bool[4] b) => (bool[n, 4] y) { y = Where(c, a, b) }",
        refuses="..8.4",
    ),
    "if from squeeze": case("If", 11, SQUEEZE_IF, w=(4, 1), one=[1], refuses=".."),
    "if of two shapes": branches(
        "ReduceSum<axes=[1]>(x)",
        "Relu(x)",
        "float[2, k]",
        refuses="7.2 8.2..10.10",
        wrong="8.0",
        cured_from="",
    ),
    "if of one shape": branches("Neg(x)", "Relu(x)", "float[2, 4]", refuses="7.2"),
}

OTHERS = {
    "trilu by default": unary("Trilu", "", 14, refuses="..8.4", wrong="8.5.."),
    "trilu of infinities": case(
        "Trilu",
        14,
        """(float[n, n] x) => (float[n, n] y) {
            s = Shape(x)  full = ConstantOfShape<value=float[1] {-inf}>(s)
            mask = Trilu<upper=1>(full, one)  z = Add(x, mask)  y = Softmax(z) }""",
        one=1,
        refuses="..8.4",
        wrong="8.5..10.1",
    ),
    "part of a shape": unary("Shape", "end=1", 15, "int64[1] y", wrong="..9.3"),
    "smallest k": unary(
        "TopK",
        "largest=0",
        11,
        "float[n, 2] y; int64[n, 2] i",
        operands="x, k",
        k=[2],
        wrong="..8.4",
    ),
    "too large k": case(
        "TopK",
        11,
        "(float[5000] x) => (float[4000] y, int64[4000] i) { y, i = TopK(x, k) }",
        k=[4000],
        refuses="..",
        cured_from="",
    ),
    "uneven split": case(
        "Split",
        18,
        "(float[n, 5] x) => (float[n, 3] a, float[n, 2] b) {"
        " a, b = Split<axis=1, num_outputs=2>(x) }",
        wrong="..9.3",
    ),
    "empty reduction": unary("ReduceSum", "noop_with_empty_axes=1", 13, wrong="..9.3"),
    "reduction by input": unary(
        "ReduceSum", "", 13, "float[n, 1] y", operands="x, a", a=[1], wrong="7.2"
    ),
    "last maximum": unary(
        "ArgMax", "axis=1, select_last_index=1", 12, "int64[n, 1] y", wrong="7.2"
    ),
    "negative index": unary(
        "Gather", "axis=1", 11, "float[n, 1] y", operands="x, i", i=[-1], wrong="..8.0"
    ),
    "integer exponent": unary("Pow", "", 12, operands="x, e", e=3, refuses="..10.7"),
    "integer sign": unary("Sign", "", 13, "int32[n, 4] y", "int32", refuses="..8.6"),
    "reflecting pad": pad('mode="reflect"', [0, 0, 1, 2, 0, 0, 2, 1], refuses="..8.0"),
    "wrapping pad": pad('mode="wrap"', [0, 0, 1, 2, 0, 0, 2, 1], refuses="..9.3"),
    "cropping pad": pad('mode="constant"', [0, 0, -1, 1, 0, 0, 0, 1], refuses="8.2..10.1"),
    "pad of three axes": pad('mode="constant"', [0, 1, 1, 1, 0, 0, 0, 1], refuses="..8.0"),
    "dilated pool": case(
        "MaxPool",
        12,
        """(float[n, 2, 8, 8] x) => (float[n, 2, 6, 6] y) {
            y = MaxPool<kernel_shape=[2, 2], dilations=[2, 2]>(x) }""",
        refuses="..",
    ),
    "computed bias": case(
        "Conv",
        11,
        "(float[n, 2, 4, 4] x, float[3] b) => (float[n, 3, 4, 4] y) { y = Conv(x, w, b) }",
        w=(3, 2, 1, 1),
        refuses="..8.4",
    ),
    "computed instance scale": case(
        "InstanceNormalization",
        11,
        """(float[n, 2, 4, 4] x, float[2] s) => (float[n, 2, 4, 4] y) {
            y = InstanceNormalization(x, s, b) }""",
        b=(2,),
        refuses="..9.3",
    ),
    "layer norm": unary("LayerNormalization", "", 17, operands="x, s", s=(4,), refuses="..8.5"),
    "group norm by channel": case(
        "GroupNormalization",
        21,
        """(float[n, 4, 3, 3] x) => (float[n, 4, 3, 3] y) {
            y = GroupNormalization<num_groups=2>(x, s, b) }""",
        s=(4,),
        b=(4,),
        refuses="..10.8",
    ),
    "gelu": unary("Gelu", "", 20, refuses="..9.3"),
    "affine grid": case(
        "AffineGrid",
        20,
        "(float[2, 2, 3] t) => (float[2, 3, 4, 2] y) { y = AffineGrid(t, s) }",
        s=[2, 1, 3, 4],
        refuses="..",
    ),
    "image in bytes": case(
        "Transpose",
        13,
        """(uint8[n, 4, 4, 3] x) => (float[n, 3, 4, 4] y) {
            t = Transpose<perm=[0, 3, 1, 2]>(x)  y = Cast<to=1>(t) }""",
        refuses="..",
        cured_from="8.5",
    ),
    "mask in bytes": case(
        "Cast",
        11,
        """(float[n, 4] x) => (float[n, 4] y) {
            m = Greater(x, zero)  b = Cast<to=2>(m)  c = Cast<to=9>(b)  y = Where(c, x, zero) }""",
        zero=0.0,
        refuses="..",
    ),
    "bytes to int32": unary(
        "Cast", "to=6", 13, "int32[n, 4] y", "uint8", refuses="8.5..", cured_from="8.5"
    ),
    "growing loop": case(
        "Loop",
        11,
        """(float[1, 4] x, int64 count) => (float[k, 4] y) { y = Loop(count, , x) <
            body = b (int64 i, bool c, float[p, 4] v) => (bool d, float[q, 4] w) {
                d = Identity(c)  w = Concat<axis=0>(v, x) }> }""",
        given={"count": 2},
        refuses="..",
        cured_from="",
    ),
    "loop that stops early": case(
        "Loop",
        11,
        """(float[4] x, int64 stop) => (float[k, 4] y) { y = Loop(count, go) <
            body = b (int64 i, bool c) => (bool d, float[4] w) {
                d = Less(i, stop)  w = Relu(x) }> }""",
        count=5,
        go=True,
        wrong="..",
        cured_from="",
    ),
    "counted loop": case(
        "Loop",
        11,
        """(float[4] x) => (float[5, 4] y) { y = Loop(count, go) <
            body = b (int64 i, bool c) => (bool d, float[4] w) {
                d = Identity(c)  w = Relu(x) }> }""",
        count=5,
        go=True,
    ),
}

CASES = {**REPORTED, **OTHERS}
