/* An input has an element type that the operator does not take, or two that must agree differ. */
#include "rules/rules.h"

static void check(Checker *checker, Node *node) {
    if (node->fault == FAULT_TYPE)
        report(checker, node, node->fault_message);
}

const Rule type_conflict_rule = {"type-conflict", ONNXFIX_ERROR, false, check, NULL};
