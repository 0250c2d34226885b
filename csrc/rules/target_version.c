/* The version that was asked for is not described, so the nearest older one stands in for it. */
#include "rules/rules.h"

static void check(Checker *checker, Graph *graph) {
    const Target *target = graph->ir->target;
    if (target && target->remark && graph == graph->ir->graph)
        report(checker, NULL, target->remark);
}

const Rule target_version_rule = {"target-version", ONNXFIX_NOTE, false, NULL, check};
