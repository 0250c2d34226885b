#include "rules/flaws.h"

const Rule invalid_function_rule = {
    .code = INVALID_FUNCTION,
    .severity = ONNXFIX_ERROR,
    .severities = "error or warning",
    .fixable_when = "repeats, and the domain's spelling",
    .check_graph = report_flaws,
    .explanation =
        "A function of the model has no name or domain, is defined twice, calls itself, lists an "
        "output or attribute twice, or has its nodes out of order. Or it imports an opset in which "
        "one of its operators differs from the model's; `onnxfix fix --opset` cures that by "
        "inlining and converting it. Other faults of its nodes have their usual codes. In a "
        "function that nothing calls, every fault is only a warning.",
};
