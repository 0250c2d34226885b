#include "rules/flaws.h"

const Rule missing_opset_rule = {
    .code = MISSING_OPSET,
    .severity = ONNXFIX_ERROR,
    .fixable_when = "outside the standard domain",
    .check_graph = report_flaws,
    .explanation =
        "A node is in a domain that the model, or the node's function, does not import, or imports "
        "without a version. The first such node is named. `fix` adds the import: at "
        "the version that the rest of the model uses, else at the first one that all its nodes "
        "fit, "
        "which is 1 for `com.microsoft` and for custom domains. It does not guess the model's "
        "standard opset, on which the meaning of many operators depends. Add that to "
        "`opset_import`.",
};
