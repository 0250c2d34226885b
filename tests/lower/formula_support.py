"""Models of one node, converted and compared with what the node computes."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import onnxfix
from graphs import assert_close, fix, run


def normal(*shape, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def _declare(name, arrays, opaque):
    """An axis is dynamic where the arrays differ; axes that vary alike share their name."""
    sizes = zip(*(array.shape for array in arrays))
    shape = [
        f"{name}_{axis}" if opaque else s[0] if len(set(s)) == 1 else "n" + "_".join(map(str, s))
        for axis, s in enumerate(sizes)
    ]
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(arrays[0].dtype), shape
    )


class Case:
    """`op` with each of `runs` as its inputs in turn, where None omits one.

    Inputs whose positions are in `constant` become initializers. With `opaque`, every axis has a
    name of its own. The results to match come from `formula`, or else from ONNX's reference.
    """

    def __init__(
        self, op, opset, *runs, constant=(), opaque=False, outputs=1, formula=None, **attrs
    ):
        runs = [[None if x is None else np.asarray(x) for x in inputs] for inputs in runs]
        names = ["" if x is None else f"x{i}" for i, x in enumerate(runs[0])]
        fed = [i for i, name in enumerate(names) if name and i not in constant]
        node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attrs)
        graph = helper.make_graph(
            [node],
            "g",
            [_declare(names[i], [inputs[i] for inputs in runs], opaque) for i in fed],
            [helper.make_empty_tensor_value_info(name) for name in node.output],
            [numpy_helper.from_array(runs[0][i], names[i]) for i in constant if names[i]],
        )
        self.op, self.runs, self.formula = op, runs, formula
        self.model = helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", opset)]
        )
        self.feeds = [{names[i]: inputs[i] for i in fed} for inputs in runs]

    def _expected(self):
        with np.errstate(all="ignore"):
            if not self.formula:
                return [ReferenceEvaluator(self.model).run(None, feeds) for feeds in self.feeds]
            results = [self.formula(*inputs) for inputs in self.runs]
        return [list(r) if isinstance(r, (list, tuple)) else [r] for r in results]

    def check(self, *goals, kept=False, rtol=1e-4, atol=1e-5):
        """Convert with and without simplifying, and compare. Returns the last simplified result."""
        expected = self._expected()
        for info, array in zip(self.model.graph.output, map(np.asarray, expected[0])):
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            info.type.CopyFrom(helper.make_tensor_type_proto(dtype, [None] * array.ndim))
        for goal in goals or (11, 13):
            for simplify in (False, True):
                fixed = fix(self.model, opset=goal, simplify=simplify)
                assert [f for f in fixed.report.findings if f.severity == "error"] == []
                assert (self.op in fixed.ops) == kept
                assert fixed.model.opset_import[0].version == goal
                onnx.checker.check_model(fixed.model, full_check=True)
                for feeds, outputs in zip(self.feeds, expected):
                    count = len(self.model.graph.output)
                    assert_close(run(fixed.model, feeds), list(outputs[:count]), rtol, atol)
        return fixed

    def without_rank(self, index=0):
        self.model.graph.input[index].type.tensor_type.ClearField("shape")
        return self

    def refuses(self, reason, goal=11):
        with pytest.raises(onnxfix.OpsetError, match=reason):
            fix(self.model, opset=goal)
