"""The reported cases, exported with default arguments and compared at both of their sizes."""

import os

import pytest

import onnxfix
from export_cases import CASES
from export_support import assert_matches, operators, opset_of

# Later opsets differ only in how much the core converts, so CI leaves them to `make test-cases`.
EVERY_OPSET = bool(os.environ.get("ONNXFIX_EVERY_CASE"))
PAIRS = [
    (name, opset)
    for name, case in CASES.items()
    for opset in (case.opsets if EVERY_OPSET else case.opsets[:1])
]


@pytest.mark.filterwarnings("ignore::onnxfix._errors.FallbackWarning")
@pytest.mark.parametrize(("name", "opset"), PAIRS)
def test_case(name, opset, path):
    case = CASES[name]
    try:
        model, inputs = case.build(), case.args()
        model(*inputs)
    except (ImportError, AttributeError, TypeError) as error:
        pytest.skip(f"this torch cannot run the model: {error}")
    names = [f"x{i}" for i in range(len(inputs))]
    onnxfix.export(
        model, inputs, path, opset_version=opset, input_names=names, dynamic_axes=case.dynamic_axes
    )
    assert opset_of(path) == opset
    assert {op for op in operators(path) if "::" in op} <= {"com.microsoft::GridSample"}
    for example in (inputs, *([case.other_args()] if case.other_args else [])):
        assert_matches(path, model, example)
