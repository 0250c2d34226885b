"""The words for each place where a trace can end. csrc/analysis/causes.def lists the kinds."""

from __future__ import annotations

_PIN = "Pin the input sizes with `onnxfix fix --input-shape`"
_TAKES = "it takes the size from '{operand}', "

# For a size that is known: where it comes from.
ORIGINS = {
    "input": "{root_trait}, an input",
    "weight": "{root_trait}, a weight",
    "constant": "the constant '{root_value}'",
    "frozen": "the constant '{root_value}', in place of the dynamic size {detail}",
    "computed": "the sizes {detail}",
    "operator": "the operator itself",
    "declared": "what the file declares for '{root_value}'",
}

# For one that is not: the reason, and what to do.
LOSSES = {
    "unnamed-input": (
        "{root_trait}, an input, has neither a size nor a name, so it counts as equal to no other",
        "Name or pin it with `onnxfix fix --input-shape`.",
    ),
    "untyped-input": (
        "the file does not state {root_trait}, an input",
        "State the input's type in the file. `onnxfix fix --input-shape` gives it a shape.",
    ),
    "data-dependent": (
        "it depends on data: {detail}",
        (
            "For a static shape, use a mask or a fixed count in the source model, or end the"
            " model before this node with `onnxfix cut`."
        ),
    ),
    "no-rule": (
        "onnxfix has no shape rule for this operator",
        (
            "Declare the type and shape of '{root_value}' in the file's value_info (in a PyTorch"
            " symbolic, with setType). Inference goes on from there."
        ),
    ),
    "input-data": (
        _TAKES + "which depends on the contents of the input '{root_value}'",
        "Make that input a constant, or take the size from an input's shape.",
    ),
    "overridable": (
        _TAKES + "which depends on '{root_value}', an initializer that is also an input, so a"
        " caller may override it",
        "Take it off the inputs; in PyTorch, export with keep_initializers_as_inputs=False.",
    ),
    "computed-data": (
        _TAKES + "which depends on the contents of '{root_value}', known only when the model runs",
        (
            "Use a fixed size in the source model, or end the model before this node with"
            " `onnxfix cut`."
        ),
    ),
    "float": (
        "{via} computes the size with floats, whose rounding has no exact expression",
        _PIN + ", or compute the size with integers in the source model.",
    ),
    "inexact": ("onnxfix has no exact expression for what {via} computes", _PIN + "."),
    "too-complex": (
        "the expression that {via} computes passes onnxfix's limit on length",
        _PIN + "; a few may be enough.",
    ),
    "maybe-negative": (
        "the computed size may be negative, and Reshape gives -1 a meaning of its own",
        _PIN + ", or clamp the size at 0 in the source model.",
    ),
    "dynamic-rank": (
        "the length of '{detail}' decides the rank, and that length is dynamic",
        _PIN + ", so that the list has a fixed length.",
    ),
    "squeeze": (
        "it names no axes, so it removes whichever of {detail} are 1 when the model runs",
        "Name the axis in the source model, as in squeeze(1).",
    ),
    "sequence": (
        "the items of the sequence '{detail}' may differ in shape, or their number is unknown",
        (
            "Keep the items in one tensor in the source model, or give them one shape and a fixed"
            " number."
        ),
    ),
    "branches": (
        "its branches give {detail}, and which one runs is not known",
        (
            "Make the branches agree in the source model. If they depend on a size, pin it with"
            " `onnxfix fix --input-shape`."
        ),
    ),
    "loop-carried": (
        "a value that the loop carries starts as {detail}, and an iteration may change its shape",
        "Give the value its full size before the loop, and write into it.",
    ),
    "loop-count": (
        "it depends on how often the loop has run, which is decided at run time",
        "Loop a fixed number of times, without a condition.",
    ),
    "conflict": (
        "{detail}",
        (
            "The node fails whenever it runs. Correct the side that is wrong: an input with"
            " `onnxfix fix --input-shape` or `onnxfix retype`, anything else in the source model."
        ),
    ),
}

FROZEN_ADVICE = (
    "If this axis should stay dynamic, the exporter has frozen it: keep the size away from int(),"
    " len() and .item() in the source model, and export again."
)

# In the order of Disagreement in csrc/analysis/trace.h.
DECLARATIONS = (
    None,
    "The file does not state this shape. `onnxfix fix` writes it.",
    "The file declares {declared}, which says less. `onnxfix fix` writes the sizes.",
    "The file declares {declared}, which contradicts the graph. `onnxfix fix` corrects it.",
)
