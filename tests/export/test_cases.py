"""The reported cases, exported with default arguments and compared at both of their sizes."""

import os

import pytest

import onnxfix
from export_cases import CASES
from export_support import DYNAMO_IS_DEFAULT, assert_matches, operators, opset_of

# Later opsets differ only in how much the core converts, so CI leaves them to `make test-cases`.
EVERY_OPSET = bool(os.environ.get("ONNXFIX_EVERY_CASE"))
ONLY_DYNAMO_FOLLOWS = {"pad_only_when_size_is_odd"}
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
    options = {"opset_version": opset, "input_names": names, "dynamic_axes": case.dynamic_axes}
    if name in ONLY_DYNAMO_FOLLOWS and not DYNAMO_IS_DEFAULT:
        with pytest.warns(onnxfix.DynamicAxisWarning, match="'height'"):
            onnxfix.export(model, inputs, path, **options)
        return
    onnxfix.export(model, inputs, path, **options)
    assert opset_of(path) == opset
    assert {op for op in operators(path) if "::" in op} <= {"com.microsoft::GridSample"}
    for example in (inputs, *([case.other_args()] if case.other_args else [])):
        assert_matches(path, model, example)
