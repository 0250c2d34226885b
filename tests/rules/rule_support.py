"""What the tests of single rules share."""

import onnxfix
from graphs import parse


def found(model, code, **options):
    with onnxfix.load(model) as loaded:
        return [finding for finding in loaded.check(**options) if finding.code == code]


def in_branch(body, result, inputs="float[n, 4] x", **options):
    """`body` computes `result` in one branch of an If."""
    return parse(
        f"""({inputs}, bool c) => (float[] y) {{
            y = If(c) <then_branch = t () => (float[] {result}) {{ {body} }},
                       else_branch = e () => (float[] other) {{ other = Neg(x) }}> }}""",
        **options,
    )


def in_loop(body, result, inputs="float[n, 4] x", **options):
    return parse(
        f"""({inputs}, int64 trips) => (float[] y) {{
            y = Loop(trips, "") <body = b (int64 i, bool go) => (bool on, float[] {result}) {{
                on = Identity(go) {body} }}> }}""",
        **options,
    )


def in_function(body, result, inputs="float[n, 4] x", operands="x", **options):
    """The function is called twice."""
    return parse(
        f"""({inputs}) => (float[] y) {{
            one = local.F({operands}) two = local.F({operands}) y = Add(one, two) }}
        <domain: "local", opset_import: ["" : 17]>
        F ({operands}) => ({result}) {{ {body} }}""",
        domains=["local"],
        **options,
    )
