#include "rules/rules.h"

static void check(Checker *checker, Graph *graph) {
    const Target *target = graph->ir->target;
    if (target && target->remark && graph == graph->ir->graph)
        report(checker, NULL, target->remark);
}

const Rule target_version_rule = {
    .code = "target-version",
    .severity = ONNXFIX_NOTE,
    .check_graph = check,
    .explanation =
        "onnxfix does not know the version that you named, and goes by the nearest older one. "
        "Findings may then name limits that your version has lifted. A [target "
        "file](targets/custom.md) can describe it.",
};
