/* Element types that an operator's older versions, or the runtimes of their day, do not take. */
#include "lower/lower.h"

#define BIT(name) (1U << DT_##name)
#define SHORT_INTEGERS (BIT(INT16) | BIT(UINT16))
#define SMALL_INTEGERS (BIT(INT8) | BIT(UINT8) | SHORT_INTEGERS)
#define LARGE_UNSIGNED (BIT(UINT32) | BIT(UINT64))
#define RARE_INTEGERS (SMALL_INTEGERS | LARGE_UNSIGNED)

/* Types that a schema allows, but that onnxruntime 1.12, which reads up to opset 17, cannot run. */
static uint32_t types_without_kernel(const Node *node) {
    enum { NEWEST_OF_OLD_RUNTIME = 17 };
    static const uint32_t missing[OP_COUNT] = {
        [OP_Add] = RARE_INTEGERS,
        [OP_ArgMax] = BIT(INT64),
        [OP_ArgMin] = BIT(INT64) | BIT(INT8) | BIT(UINT8),
        [OP_Clip] = BIT(INT32) | BIT(UINT32) | SHORT_INTEGERS,
        [OP_Div] = RARE_INTEGERS,
        [OP_Equal] = RARE_INTEGERS,
        [OP_Greater] = RARE_INTEGERS,
        [OP_GreaterOrEqual] = RARE_INTEGERS,
        [OP_IsNaN] = BIT(DOUBLE),
        [OP_Less] = RARE_INTEGERS,
        [OP_LessOrEqual] = RARE_INTEGERS,
        [OP_Max] = SMALL_INTEGERS,
        [OP_Min] = SMALL_INTEGERS,
        [OP_Mul] = RARE_INTEGERS,
        [OP_Neg] = BIT(INT16),
        [OP_Relu] = BIT(INT16) | BIT(INT64),
        [OP_Split] = BIT(BOOL) | SHORT_INTEGERS | BIT(UINT32),
        [OP_Sub] = RARE_INTEGERS,
        [OP_TopK] = SMALL_INTEGERS,
        [OP_Where] = BIT(BOOL) | BIT(INT8) | SHORT_INTEGERS | LARGE_UNSIGNED,
    };
    if (node->op == OP_Clip && node->opset < 12)
        return BIT(DOUBLE);
    return node->opset <= NEWEST_OF_OLD_RUNTIME ? missing[node->op] : 0;
}

/* `avoided` does not apply to an input that has no choice, such as Where's condition. */
static bool takes(const Formal *formal, int dtype, uint32_t avoided) {
    return formal_takes(formal, dtype) &&
           (formal->dtypes == 1U << dtype || !(avoided >> dtype & 1));
}

static bool takes_input(const Node *node, int index, uint32_t avoided) {
    const Formal *formal = schema_input(node->schema, index);
    const Type *type = in_type(node, index);
    if (formal && type->kind == TYPE_SEQUENCE)
        return formal->flags & FORMAL_TAKES_SEQUENCE;
    if (formal && type->kind == TYPE_OPTIONAL)
        return formal->flags & FORMAL_TAKES_OPTIONAL;
    return !formal || !type->dtype || takes(formal, type->dtype, avoided);
}

static bool takes_inputs(const Node *node, uint32_t avoided) {
    for (int i = 0; i < node->input_count; i++)
        if (!takes_input(node, i, avoided))
            return false;
    return true;
}

/* Integer arithmetic truncates and wraps, which floats do not; these do none. */
static bool only_compares_or_moves(const Node *node) {
    static const bool compares[OP_COUNT] = {
        [OP_ArgMax] = true,  [OP_ArgMin] = true, [OP_Clip] = true,
        [OP_Greater] = true, [OP_Less] = true,   [OP_Max] = true,
        [OP_Min] = true,     [OP_Relu] = true,   [OP_TopK] = true};
    return compares[node->op] || node_has_flag(node, RULE_MOVES | RULE_RESHAPES);
}

/* The type that runtimes most likely have a kernel for comes first. */
static int wider_type(const Node *node, int index, uint32_t avoided) {
    static const int candidates[] = {DT_INT32, DT_INT64, DT_FLOAT, DT_DOUBLE};
    int dtype = in_type(node, index)->dtype;
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (takes(schema_input(node->schema, index), candidates[i], avoided) &&
            dtype_fits_in(dtype, candidates[i]) &&
            (dtype_is_float(dtype) == dtype_is_float(candidates[i]) ||
             only_compares_or_moves(node)))
            return candidates[i];
    return DT_UNKNOWN;
}

/* Computes in a type that holds every value of the original, and casts the results back. */
static bool widen(Node *node, uint32_t avoided) {
    /* A Cast would need itself, and a subgraph's types are its own. */
    if (node->op == OP_Cast || node->subgraph_count)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!takes_input(node, i, avoided) && !wider_type(node, i, avoided))
            return false;
    Builder b = dialect_at(node), same = builder_at(node);
    Value **inputs = NEW_ARRAY(b.ir->space.scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = takes_input(node, i, avoided)
                        ? node_input(node, i)
                        : build_cast(&b, node_input(node, i), wider_type(node, i, avoided));
    Node *wide = build_node(&same, node->op, (Values){inputs, node->input_count}, attrs_of(node),
                            node->output_count);
    if (wide->fault) {
        node_remove(wide);
        return false;
    }
    Value **results = NEW_ARRAY(b.ir->space.scratch, Value *, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->type.dtype)
            results[i] = build_cast(&b, wide->outputs[i], node->outputs[i]->type.dtype);
    return !replace_outputs(node, (Values){results, node->output_count});
}

/* Outputs whose type no input has, as with Cast and If. */
static const char *check_outputs(const Node *node) {
    for (int i = 0; i < node->output_count; i++) {
        const Formal *formal = schema_output(node->schema, i);
        const Type *type = node->outputs[i] ? &node->outputs[i]->type : NULL;
        if (!formal || !type)
            continue;
        if ((type->kind == TYPE_TENSOR && type->dtype && !formal_takes(formal, type->dtype)) ||
            (type->kind == TYPE_SEQUENCE && !(formal->flags & FORMAL_TAKES_SEQUENCE)) ||
            (type->kind == TYPE_OPTIONAL && !(formal->flags & FORMAL_TAKES_OPTIONAL)))
            return REASON(node, "at opset %d it cannot give %s", node->opset,
                          type_text(node_ir(node)->space.scratch, type));
    }
    return NULL;
}

static bool retype(Node *node, Goal goal, uint32_t avoided) {
    for (const Retyping *row = retypings; row->apply; row++)
        if (row->op == node->op && row->apply(node, goal))
            return true;
    return widen(node, avoided);
}

bool avoid_missing_kernel(Node *node, Goal goal) {
    uint32_t avoided = types_without_kernel(node);
    return !node->fault && !takes_inputs(node, avoided) && retype(node, goal, avoided);
}

const char *settle_types(Node *node, Goal goal) {
    if (!takes_inputs(node, 0) && retype(node, goal, types_without_kernel(node)))
        return NULL;
    node->fault = FAULT_NONE;
    check_signature(node);
    return node->fault ? node->fault_message : check_outputs(node);
}
