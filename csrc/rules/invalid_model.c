#include "rules/flaws.h"

const Rule invalid_model_rule = {
    .code = INVALID_MODEL,
    .severity = ONNXFIX_ERROR,
    .severities = "error or warning",
    .fixable_when = "where the meaning is clear",
    .check_graph = report_flaws,
    .explanation =
        "A field of the model breaks ONNX's rules. The IR version is missing, too old for what the "
        "model holds, or newer than onnxfix; an element type is unknown; a text is not UTF-8; a "
        "graph has no name; a metadata key appears twice; or "
        "a domain is imported at two versions, or at one that is out of range or newer than "
        "onnxfix. It is a warning "
        "where onnxruntime loads the model all the same. `fix` sets the IR version, names the "
        "graph, lists the initializers of an IR 3 model as inputs and removes exact repeats. Of "
        "two "
        "imports it keeps the last, as onnxruntime does.",
};
