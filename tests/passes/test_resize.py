import pytest
from onnx import numpy_helper

import onnxfix
from graphs import fix_and_compare, parse


def resize(shape, scales, attributes='mode = "linear"', opset=13):
    roi = "roi" if opset < 13 else ""
    text = f"""(float[{shape}] x) => (float[a, b, c, d] z) {{
        y = Resize<{attributes}>(x, {roi}, s) z = Tanh(y) }}"""
    return parse(text, opset, s=scales, roi=(0,))


def operands(fixed):
    """The Resize's constant scales and sizes."""
    constants = {t.name: numpy_helper.to_array(t).tolist() for t in fixed.model.graph.initializer}
    (node,) = (node for node in fixed.model.graph.node if node.op_type == "Resize")
    return [constants.get(name) or None for name in [*node.input, "", ""][2:4]]


def stated_shape(fixed):
    (info,) = (info for info in fixed.model.graph.value_info if info.name == "y")
    return [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("opset", [11, 13, 19])
def test_exact_scales_become_sizes(opset, simplify):
    model = resize("1, 2, 6, 8", [1.0, 1.0, 2.0, 0.5], opset=opset)
    warnings = [f for f in onnxfix.load(model).check() if f.severity == "warning"]
    assert [(f.code, f.fixable) for f in warnings if f.node] == [("resize-without-shape", True)]
    fixed = fix_and_compare(model, simplify=simplify)
    assert fixed.fired["pin-resize"] == 1
    assert operands(fixed) == [None, [1, 2, 12, 4]]
    assert stated_shape(fixed) == [1, 2, 12, 4]
    assert onnxfix.load(fixed.model).check() == []


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_scales_stay_where_sizes_would_change_the_result(mode):
    fixed = fix_and_compare(resize("1, 2, 7, 9", [1.0, 1.0, 1.5, 0.5], f'mode = "{mode}"'))
    assert operands(fixed) == [[1.0, 1.0, 1.5, 0.5], None]
    assert stated_shape(fixed) == [1, 2, 10, 4]
    assert onnxfix.load(fixed.model).check() == []


def test_aligned_corners_need_only_the_sizes():
    attributes = 'mode = "linear", coordinate_transformation_mode = "align_corners"'
    fixed = fix_and_compare(resize("1, 2, 7, 9", [1.0, 1.0, 1.5, 0.5], attributes))
    assert operands(fixed) == [None, [1, 2, 10, 4]]


def test_dynamic_axes_stay_dynamic():
    fixed = fix_and_compare(
        resize("n, 2, h, 8", [1.0, 1.0, 0.5, 2.0]), [{"h": 4}, {"n": 2, "h": 9}]
    )
    assert operands(fixed) == [[1.0, 1.0, 0.5, 2.0], None]
    assert stated_shape(fixed) == ["n", 2, "h // 2", 16]


def test_computed_sizes_are_pinned_without_other_simplification():
    text = """(float[1, 2, 4, 4] x) => (float[a, b, c, d] z) {
        s = Shape<end = 2>(x) t = Concat<axis = 0>(s, k) y = Resize(x, , , t) z = Identity(y) }"""
    fixed = fix_and_compare(parse(text, k=[5, 7]), simplify=False)
    assert fixed.ops == ["Resize", "Identity"]
    assert operands(fixed) == [None, [1, 2, 5, 7]]
