#include "ops/ops.h"
#include "rules/flaws.h"

static const Schema *unused_schema(const Node *node) {
    const char *domain = node->proto->domain;
    int64_t version =
        is_standard_domain(domain) ? node->opset : audit_version_of(node_ir(node)->audit, domain);
    return other_schema_at(domain, node->proto->op_type, version);
}

static void check(Checker *checker, Node *node) {
    /* On a copy, since a fault would keep other rules from the node. */
    Node judged = *node;
    if (node->op == OP_Unknown && !node->fault) {
        judged.schema = unused_schema(node);
        if (judged.schema)
            check_signature(&judged);
    }
    check_results(&judged);
    if (judged.fault != FAULT_TYPE)
        return;
    onnxfix_finding *finding = report(checker, node, judged.fault_message);
    /* Runtimes read a Constant as an initializer, which may have any type. */
    if (node->op == OP_Constant)
        finding->severity = ONNXFIX_WARNING;
}

const Rule type_conflict_rule = {
    .code = "type-conflict",
    .severity = ONNXFIX_ERROR,
    .severities = "error or warning",
    .check_node = check,
    .explanation =
        "An input or output has a type that the operator does not allow, or two values that must "
        "agree differ, such as the results of an If's branches. Runtimes refuse to load the model, "
        "unless the node is a Constant, which is a warning. Add a cast in the source model, or "
        "change an input's type with `onnxfix retype`.",
};
