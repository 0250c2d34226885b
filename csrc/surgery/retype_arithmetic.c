/* Twins for arithmetic, where they give what the old type gave for the numbers that it held. */
#include <math.h>

#include "surgery/retype_internal.h"

static Span span_of_result(Op op, Span a, Span b) {
    bool is_whole = a.is_whole && b.is_whole;
    switch (op) {
    case OP_Add:
        return (Span){a.low + b.low, a.high + b.high, is_whole};
    case OP_Sub:
        return (Span){a.low - b.high, a.high - b.low, is_whole};
    case OP_Mul:
    case OP_Neg:
    case OP_Abs: {
        double most = fmax(-a.low, a.high) * (op == OP_Mul ? fmax(-b.low, b.high) : 1);
        return (Span){-most, most, is_whole && !isnan(most)};
    }
    default:
        return span_of_dtype(DT_DOUBLE);
    }
}

/* No type is wider than int64. It will do where the old model had no use for numbers that large. */
static bool may_ignore_overflow(Retyper *r, Node *node, Role role, const Operands *operands) {
    bool has_small_operand = false;
    for (int i = 0; i < operands->count; i++)
        has_small_operand |= dtype_spans(DT_INT32, operands->items[i].span);
    return operands->dtype == DT_FLOAT16 || (role == ROLE_OFFSETS && has_small_operand) ||
           leads_to(r, node->outputs[0], ROLE_BIT(ROLE_INDEXES));
}

static Node *build_in_integers(Retyper *r, Node *node, Role role, const Operands *operands,
                               Span span) {
    static const int dtypes[] = {DT_INT32, DT_INT64};
    Node *twin = NULL;
    for (size_t i = 0; !twin && i < COUNT_OF(dtypes); i++) {
        bool fits = dtype_spans(dtypes[i], span) ||
                    (dtypes[i] == DT_INT64 && may_ignore_overflow(r, node, role, operands));
        for (int j = 0; j < operands->count; j++)
            fits &= dtype_holds(dtypes[i], &operands->items[j]);
        twin = fits ? build_in_dtype(r, node, operands, dtypes[i]) : NULL;
    }
    return twin;
}

static bool is_whole_or_half(const Tensor *tensor) {
    for (int64_t i = 0; i < tensor->count; i++)
        if (fmod(tensor_double(tensor, i), 0.5) != 0)
            return false;
    return true;
}

/* With a factor such as 0.1, the old type's rounding decides which whole number comes out. */
static bool rounding_is_no_part(Retyper *r, Node *node, Role role, const Operands *operands) {
    bool keeps_digits = role == ROLE_OFFSETS || node->op == OP_Neg || node->op == OP_Abs;
    for (int i = 0; i < operands->count; i++) {
        const Exact *x = &operands->items[i];
        bool is_plain = x->constant ? is_whole_or_half(x->constant)
                                    : keeps_digits && has_twin(r, node_input(node, i));
        if (!x->span.is_whole && !is_plain)
            return false;
    }
    return true;
}

static Node *build_in_floats(Retyper *r, Node *node, Role role, const Operands *operands) {
    if (!operands->loses || !dtype_is_float(operands->dtype) ||
        !rounding_is_no_part(r, node, role, operands) ||
        !leads_to(r, node->outputs[0], ROLE_BIT(ROLE_INDEXES)))
        return NULL;
    Node *twin = NULL;
    for (const int *dtype = common_dtypes(r, operands); *dtype && !twin; dtype++)
        if (dtype_fits_in(operands->dtype, *dtype))
            twin = build_in_dtype(r, node, operands, *dtype);
    return twin;
}

void carry_arithmetic(Retyper *r, Node *node, Role role) {
    Operands operands = operands_of(r, node, role);
    int old = operands.dtype;
    Span span =
        span_of_result(node->op, operands.items[0].span, operands.items[operands.count - 1].span);
    /* A model may count on small or unsigned integers, and on products, to wrap around. */
    bool may_wrap =
        !dtype_is_float(old) && (role != ROLE_OFFSETS || (old != DT_INT32 && old != DT_INT64));
    bool gains = operands.twin_dtype && (operands.loses || !dtype_spans(old, span));
    Node *twin = NULL;
    if (gains && !may_wrap && span.is_whole)
        twin = build_in_integers(r, node, role, &operands, span);
    if (gains && !twin)
        twin = build_in_floats(r, node, role, &operands);
    pair_nodes(r, node, twin, span);
}
