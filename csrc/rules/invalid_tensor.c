#include "rules/flaws.h"

const Rule invalid_tensor_rule = {
    .code = INVALID_TENSOR,
    .severity = ONNXFIX_ERROR,
    .severities = "error or warning",
    .fixable_when = "an empty `raw_data` beside a list",
    .check_graph = report_flaws,
    .explanation =
        "A tensor has no element type, or holds its data in two fields or in the wrong one. Or a "
        "sparse tensor's values, indices and dimensions do not fit together; indices that take "
        "more "
        "than 1 KB as raw data are not read, and external ones are a warning. Correct the script "
        "that wrote the tensor: `onnx.numpy_helper.from_array` writes "
        "valid ones.",
};
