/* Control flow, and optional values. The driver converts the subgraphs. */
#include "lower/positions.h"

static const char *if_down(Node *node, Goal goal) {
    (void)goal;
    const Node *yes = node_subgraph(node, "then_branch")->exit;
    const Node *no = node_subgraph(node, "else_branch")->exit;
    for (int i = 0; i < node->output_count; i++)
        if (!type_same_shape(in_type(yes, i), in_type(no, i)))
            return "before opset 11, both branches must give the same shapes";
    return NULL;
}

/* The scanned operands are the last ones, and the attribute has an axis for each. */
static bool count_scan_axes_from_front(Node *node, const char *attribute, bool of_outputs) {
    Ir *ir = node_ir(node);
    Ints given = node_ints(node, attribute);
    int first = (of_outputs ? node->output_count : node->input_count) - given.count;
    int64_t *axes = COPY_ARRAY(ir->space.scratch, int64_t, given.items, given.count);
    for (int i = 0; first >= 0 && i < given.count; i++) {
        const Value *value = of_outputs ? node->outputs[first + i] : node_input(node, first + i);
        int rank = value && value->type.dims ? value->type.rank : -1;
        if (axes[i] < 0 && (axes[i] = axis_within(axes[i], rank)) < 0)
            return false;
    }
    if (given.count)
        node_set_attr(node, attr_ints(ir, attribute, (Ints){axes, given.count}));
    return first >= 0;
}

static const char *scan_axes_down(Node *node, Goal goal) {
    (void)goal;
    return count_scan_axes_from_front(node, "scan_input_axes", false) &&
                   count_scan_axes_from_front(node, "scan_output_axes", true)
               ? NULL
               : "before opset 11, a negative axis needs a known rank";
}

static const char *batched_scan(Node *node, Goal goal) {
    (void)node;
    (void)goal;
    return "at opset 8 it scans a batch of sequences, and from opset 9 a single one";
}

/* What OptionalHasElement or OptionalGetElement gives for `content`, which is NULL if absent. */
static const char *answer_for(Node *reader, Value *content) {
    Builder b = dialect_at(reader);
    if (reader->op == OP_OptionalHasElement)
        content = build_scalar(&b, DT_BOOL, content != NULL);
    return content ? replace_outputs(reader, VALUES(content)) : "it reads an empty optional";
}

static const char *plain_input_down(Node *node, Goal goal) {
    (void)goal;
    TypeKind kind = in_type(node, 0)->kind;
    if (kind == TYPE_OPTIONAL)
        return NULL;
    return kind || !node_input(node, 0) ? answer_for(node, node_input(node, 0))
                                        : "the type of its input must be known";
}

static const char *decompose_optional(Node *node, Goal goal) {
    (void)goal;
    Value *optional = node->outputs[0], *content = node_input(node, 0);
    /* A reader that bounds an open trial cannot be removed. */
    FOR_USES (use, optional)
        if (!use->node->outputs || use->node->fault || use->node->pins ||
            (use->node->op != OP_OptionalHasElement &&
             (use->node->op != OP_OptionalGetElement || !content)))
            return "before opset 15, an optional must be read where it is made";
    while (optional->uses)
        answer_for(optional->uses->node, content);
    node_remove(node);
    return NULL;
}

#define READ_AT_ONCE "the optional must come straight from an Optional node"

const Lowering control_lowerings[] = {
    {OP_If, 11, if_down, NULL, 0, "both branches must give the same shapes"},
    {OP_Loop, 11, NULL, NULL, 0, "it must carry at least one value"},
    {OP_Optional, 15, decompose_optional, NULL, 7,
     "only OptionalHasElement and OptionalGetElement may read it"},
    {OP_OptionalGetElement, 15, NULL, NULL, 7, READ_AT_ONCE},
    {OP_OptionalGetElement, 18, plain_input_down, NULL, 0, NULL},
    {OP_OptionalHasElement, 15, NULL, NULL, 7, READ_AT_ONCE},
    {OP_OptionalHasElement, 18, plain_input_down, NULL, 0, NULL},
    {OP_Scan, 9, batched_scan, batched_scan, 9, NULL},
    {OP_Scan, 11, scan_axes_down, NULL, 0, NULL},
    {0},
};
