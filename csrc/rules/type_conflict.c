#include "rules/rules.h"

static void check(Checker *checker, Node *node) {
    if (node->fault == FAULT_TYPE)
        report(checker, node, node->fault_message);
}

const Rule type_conflict_rule = {
    .code = "type-conflict",
    .severity = ONNXFIX_ERROR,
    .check_node = check,
    .explanation =
        "An input has an element type that the operator does not take, or two inputs that must "
        "agree differ. Runtimes refuse to load the model. Add a cast in the source model, or "
        "change an input's type with `onnxfix retype`.",
};
