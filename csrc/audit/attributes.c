/* Attributes, whatever the operator: one name, one type and one value each. */
#include "audit/auditor.h"

/* Returns how many fields hold a value, and in `*type` the type that the last of them has. */
static int count_values(Attr attr, int *type) {
    const bool holds[] = {
        [ATTR_FLOAT] = attr->has_f,
        [ATTR_INT] = attr->has_i,
        [ATTR_STRING] = attr->has_s,
        [ATTR_TENSOR] = attr->t != NULL,
        [ATTR_GRAPH] = attr->g != NULL,
        [ATTR_FLOATS] = attr->n_floats > 0,
        [ATTR_INTS] = attr->n_ints > 0,
        [ATTR_STRINGS] = attr->n_strings > 0,
        [ATTR_TENSORS] = attr->n_tensors > 0,
        [ATTR_GRAPHS] = attr->n_graphs > 0,
        [ATTR_SPARSE_TENSOR] = attr->sparse_tensor != NULL,
        [ATTR_SPARSE_TENSORS] = attr->n_sparse_tensors > 0,
        [ATTR_TYPE_PROTO] = attr->tp != NULL,
        [ATTR_TYPE_PROTOS] = attr->n_type_protos > 0,
    };
    int count = 0;
    for (int i = 0; i < (int)COUNT_OF(holds); i++)
        if (holds[i]) {
            *type = i;
            count++;
        }
    return count;
}

static void audit_reference(Auditor *auditor, const Pb__Node *node, Attr attr, bool has_value) {
    const void *formal = map_get(&auditor->formals, attr->ref_attr_name);
    Attr fallback = formal == auditor->function ? NULL : formal;
    const char *problem = NULL;
    if (!auditor->function)
        problem = "but is in no function";
    else if (!node)
        problem = "as a default may not";
    else if (has_value)
        problem = "and has a value as well";
    else if (!formal)
        problem = "which the function does not declare";
    else if (fallback && fallback->type != attr->type)
        problem = "whose default has another type";
    if (problem)
        flaw(auditor, A_WARNING(INVALID_NODE), node, "the attribute '%s' refers to '%s', %s",
             attr->name, attr->ref_attr_name, problem);
}

/* Returns whether it stays malformed. */
static bool audit_form(Auditor *auditor, const Pb__Node *node, Pb__Attribute *attr) {
    if (is_blank(attr->name)) {
        flaw(auditor, AN_ERROR(INVALID_NODE), node, "an attribute has no name");
        return true;
    }
    int type = 0, values = count_values(attr, &type);
    if (!is_blank(attr->ref_attr_name))
        audit_reference(auditor, node, attr, values > 0);
    if (values > 1) {
        flaw(auditor, AN_ERROR(INVALID_NODE), node, "the attribute '%s' has values of %d types",
             attr->name, values);
    } else if (attr->type < ATTR_FLOAT || attr->type > ATTR_TYPE_PROTOS) {
        if (auditor->model->ir_version == 1 && !attr->has_type) /* which had no such field */
            return true;
        flaw(auditor, FIXABLE_IF(values == 1, AN_ERROR(INVALID_NODE)), node,
             "the attribute '%s' states no type", attr->name);
        if (values != 1 || !mends(auditor, INVALID_NODE, "type-attribute"))
            return true;
        attr->has_type = true;
        attr->type = type;
        return false;
    } else if (values && attr->type != type) {
        flaw(auditor, AN_ERROR(INVALID_NODE), node,
             "the attribute '%s' has the wrong type for its value", attr->name);
    } else {
        return false;
    }
    return true;
}

static void audit_tensors(Auditor *auditor, const Pb__Node *node, Attr attr) {
    Holder holder = {node, node ? "its attribute" : "the default of", or_empty(attr->name)};
    if (attr->t)
        audit_tensor(auditor, attr->t, holder, node != NULL);
    for (size_t i = 0; i < attr->n_tensors; i++)
        audit_tensor(auditor, attr->tensors[i], holder, false);
    if (attr->sparse_tensor)
        audit_sparse_tensor(auditor, attr->sparse_tensor, holder);
    for (size_t i = 0; i < attr->n_sparse_tensors; i++)
        audit_sparse_tensor(auditor, attr->sparse_tensors[i], holder);
}

static void audit_repeats(Auditor *auditor, Pb__Node *node) {
    Map seen = {0};
    for (size_t i = 0; node->n_attribute > 1 && i < node->n_attribute; i++) {
        Pb__Attribute *attr = node->attribute[i];
        Attr earlier = replace_namesake(auditor, &seen, attr->name, attr);
        if (!earlier || is_blank(attr->name))
            continue;
        bool is_twin = same_message(auditor, &earlier->base, &attr->base);
        flaw(auditor, is_twin ? FIXABLE(A_WARNING(INVALID_NODE)) : AN_ERROR(INVALID_NODE), node,
             "it has the attribute '%s' twice", attr->name);
        if (is_twin && mends(auditor, INVALID_NODE, "remove-repeated-entry"))
            node->attribute[i] = NULL;
    }
    DROP_NULLS(node->attribute, node->n_attribute);
}

bool audit_attributes(Auditor *auditor, Pb__Node *node, const Scope *scope) {
    bool is_malformed = false;
    audit_repeats(auditor, node);
    for (size_t i = 0; i < node->n_attribute; i++) {
        Pb__Attribute *attr = node->attribute[i];
        is_malformed |= audit_form(auditor, node, attr);
        audit_tensors(auditor, node, attr);
        for (size_t j = attr->g ? 0 : 1; j <= attr->n_graphs; j++)
            audit_graph(auditor, j ? attr->graphs[j - 1] : attr->g, scope, node,
                        or_empty(attr->name));
    }
    return !is_malformed;
}

void audit_formals(Auditor *auditor) {
    Pb__Function *function = auditor->function;
    auditor->formals = (Map){0};
    for (size_t i = 0; i < function->n_attribute; i++) {
        char *name = function->attribute[i];
        if (!replace_namesake(auditor, &auditor->formals, name, function))
            continue;
        flaw(auditor, FIXABLE(A_WARNING(INVALID_FUNCTION)), NULL,
             "the attribute '%s' is listed twice", name);
        if (mends(auditor, INVALID_FUNCTION, "remove-repeated-entry"))
            function->attribute[i] = NULL;
    }
    DROP_NULLS(function->attribute, function->n_attribute);
    for (size_t i = 0; i < function->n_attribute_proto; i++) {
        Pb__Attribute *attr = function->attribute_proto[i];
        if (replace_namesake(auditor, &auditor->formals, attr->name, attr))
            flaw(auditor, A_WARNING(INVALID_FUNCTION), NULL, "the attribute '%s' is declared twice",
                 or_empty(attr->name));
        if (!audit_form(auditor, NULL, attr) && attr_lacks_message(attr))
            flaw(auditor, A_WARNING(INVALID_FUNCTION), NULL, "the default of '%s' has no value",
                 attr->name);
        audit_tensors(auditor, NULL, attr);
    }
}
