"""What `check` calls fixable is what `fix` reaches, also where a cure opens the way to an opset."""

import onnxfix
from graphs import fix, parse

# Before opset 11 Pad takes no computed value, so the conversion works only once Pad has gone.
MODEL = """(float[2, 3] x, float v) => (float[2] constant, int64[2, ?] y) {
    constant = Neg(c)  padded = Pad(x, p, v)  y = NonZero(padded)
}"""


def test_check_foresees_the_second_conversion_and_what_outlasts_it(tmp_path):
    target = tmp_path / "npu.toml"
    target.write_text('opsets = 9\nunsupported = ["Pad", "NonZero"]')
    model = parse(MODEL, p=[0, 1, 0, 1], c=(2,))
    with onnxfix.load(model) as loaded:
        foreseen = {f.op or f.code: f.fixable for f in loaded.check(target) if "target" in f.code}
    assert foreseen == {"target-opset": True, "Pad": True, "NonZero": False}
    fixed = fix(model, target=target)
    assert fixed.model.opset_import[0].version == 9
    assert [f.op for f in fixed.report.findings if "target" in f.code] == ["NonZero"]
