"""Models that look up ids, and retyping them."""

import warnings

import numpy as np
import onnx

import onnxfix
from graphs import all_nodes, parse

TABLE = np.arange(6000, dtype=np.float32)
LOOKUP = "i = Cast<to = 7>(v) y = Gather(table, i)"


def half(*numbers):
    return np.array(numbers if len(numbers) > 1 else numbers[0], np.float16)


def lookup(body, inputs="float16[4] ids", functions="", table=TABLE, **options):
    """`body` makes the `v` that is looked up in a table of each row's own number."""
    text = f"({inputs}) => (float[] y) {{ {body} {LOOKUP} }} {functions}"
    return parse(text, table=table, **options)


def retype(model, **dtypes):
    """The new model, which must be valid and declare true types, and the warnings."""
    with onnxfix.load(model) as loaded, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name, dtype in dtypes.items():
            loaded.retype(name, dtype)
        assert [f for f in loaded.check() if f.severity == "error"] == []
        result = onnx.load_from_string(loaded.to_bytes())
    onnx.shape_inference.infer_shapes(result, check_type=True, strict_mode=True)
    for side in ("input", "output"):
        old, new = getattr(model.graph, side), getattr(result.graph, side)
        assert [v.name for v in new] == [v.name for v in old]
        assert [v for v in new if v.name not in dtypes] == [v for v in old if v.name not in dtypes]
    return result, "\n".join(str(warning.message) for warning in caught)


def ops(model):
    return [node.op_type for node in all_nodes(model.graph)]
