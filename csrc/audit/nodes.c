/* Whether a node's operator exists at the imported version, and the signatures that inference does
 * not see: in functions, in ai.onnx.ml and in old opsets. */
#include <inttypes.h>

#include "audit/auditor.h"
#include "ops/ops.h"

const Schema *signature_at(const Pb__Node *node, int64_t version) {
    if (version < 1 || version > newest_version_of(node->domain))
        return NULL;
    Op op = is_standard_domain(node->domain) ? op_named("", node->op_type) : OP_Unknown;
    const Schema *schema = op_is_standard(op) ? schema_at(op, (int)version) : NULL;
    return schema ? schema : other_schema_at(node->domain, node->op_type, version);
}

/* A reference to the function's attribute, with a value of whichever type it states. */
static Attr as_if_supplied(Arena *arena, Attr reference) {
    Pb__Attribute *attr = COPY_ARRAY(arena, Pb__Attribute, reference, 1);
    attr->t = NEW(arena, Pb__Tensor);
    attr->g = NEW(arena, Pb__Graph);
    attr->sparse_tensor = NEW(arena, Pb__SparseTensor);
    attr->tp = NEW(arena, Pb__Type);
    return attr;
}

const char *signature_problem(Auditor *auditor, const Pb__Node *node, const Schema *schema,
                              int64_t version) {
    Node *stand_in = node_stand_in(auditor->space.scratch, &auditor->blank, node);
    stand_in->attrs = COPY_ARRAY(auditor->space.scratch, Attr, node->attribute, node->n_attribute);
    for (size_t i = 0; auditor->function && i < node->n_attribute; i++)
        if (!is_blank(node->attribute[i]->ref_attr_name))
            stand_in->attrs[i] = as_if_supplied(auditor->space.scratch, node->attribute[i]);
    stand_in->schema = schema;
    stand_in->opset = (int)version;
    check_signature(stand_in);
    return stand_in->fault_message;
}

static void report_unknown(Auditor *auditor, const Pb__Node *node, int version) {
    int since = version + 1, newest = newest_version_of(node->domain);
    while (since <= newest && !signature_at(node, since))
        since++;
    if (since <= newest)
        flaw(auditor, A_WARNING(UNKNOWN_OPERATOR), node,
             "it is not in opset %d; it first appears in opset %d", version, since);
    else
        flaw(auditor, A_WARNING(UNKNOWN_OPERATOR), node, "it is not in opset %d", version);
}

/* A runtime inlines the function, and then reads its nodes at the model's version. */
static void audit_compatibility(Auditor *auditor, const Pb__Node *node, int64_t version) {
    const char *domain = is_standard_domain(node->domain) ? "" : node->domain;
    const Pb__OperatorSet *outer = map_get(&auditor->model_imports.by_domain, domain);
    if (!outer)
        outer = map_get(&auditor->function_imports, domain);
    int newest = newest_version_of(domain);
    if (outer && outer->version != version &&
        signature_at(node, min_int(version, newest)) !=
            signature_at(node, min_int(outer->version, newest)))
        flaw(auditor, A_WARNING(INVALID_FUNCTION), node,
             "it is written for opset %" PRId64 ", and is another operator in the model's opset "
             "%" PRId64,
             version, outer->version);
}

static void audit_operator(Auditor *auditor, const Pb__Node *node, bool is_well_formed) {
    int64_t version = version_for_node(auditor, node);
    if (version < 1)
        return;
    if (auditor->function)
        audit_compatibility(auditor, node, version);
    if (version > newest_version_of(node->domain))
        return;
    const Schema *schema = signature_at(node, version);
    if (!schema) {
        report_unknown(auditor, node, (int)version);
        return;
    }
    if (schema->deprecated)
        flaw(auditor, A_WARNING(UNKNOWN_OPERATOR), node,
             "it is not in opset %" PRId64 "; it was withdrawn in opset %d", version,
             schema->since);
    if (schema->deprecated || !is_well_formed || (schema->op != OP_Unknown && !auditor->function))
        return;
    const char *problem = signature_problem(auditor, node, schema, version);
    if (problem) {
        flaw(auditor, AN_ERROR(INVALID_NODE), node, "%s", problem);
        note_misfit(auditor, node);
    }
}

void audit_node(Auditor *auditor, Pb__Node *node, const Scope *scope) {
    if (same_string(node->domain, "ai.onnx") && !is_call(auditor, node)) {
        flaw(auditor, FIXABLE(A_WARNING(INVALID_NODE)), node,
             "its domain is 'ai.onnx', where the standard one has the empty name");
        if (mends(auditor, INVALID_NODE, "respell-domain"))
            node->domain = NULL;
    }
    bool is_well_formed = audit_attributes(auditor, node, scope);
    if (!node->n_input && !node->n_output) {
        flaw(auditor, AN_ERROR(INVALID_NODE), node, "it has neither inputs nor outputs");
        is_well_formed = false;
    }
    if (!is_well_formed)
        note_misfit(auditor, node);
    if (is_blank(node->op_type))
        flaw(auditor, AN_ERROR(INVALID_NODE), node, "it names no operator");
    else
        audit_operator(auditor, node, is_well_formed);
}
