/* The functions that every condition may call. docs/targets/custom.md lists them. */
#include <math.h>

#include "ops/resize.h"
#include "targets/condition.h"

#define FACT(name) static Datum name(const Subject *subject, Datum x)

static const Datum unknown;

/* Operands */

static bool is_fixed_within(const Value *value, int *steps_left) {
    const Node *node = value->producer;
    if (value->constant || (value->known && value->known->dtype != DT_SYMBOLIC))
        return true;
    if (!node || !node->schema || node->subgraph_count || node_has_flag(node, RULE_RANDOM) ||
        --*steps_left < 0)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !is_fixed_within(node_input(node, i), steps_left))
            return false;
    return true;
}

bool is_fixed_value(const Value *value) {
    int steps_left = MAX_FIXED_SEARCH;
    return is_fixed_within(value, &steps_left);
}

FACT(is_present) {
    (void)subject;
    return datum_number(x.operand != NULL);
}

FACT(is_used) {
    (void)subject;
    return datum_number(x.operand && x.operand->uses);
}

FACT(is_constant) {
    (void)subject;
    return datum_number(x.operand->constant || x.operand->initializer);
}

FACT(is_initializer) {
    (void)subject;
    return datum_number(x.operand->initializer || x.operand->sparse);
}

FACT(is_fixed) {
    (void)subject;
    return datum_number(is_fixed_value(x.operand));
}

FACT(is_static) {
    (void)subject;
    return datum_number(type_is_static(&x.operand->type, NULL));
}

/* Whether its shape follows from the shapes of the model's inputs alone. */
FACT(is_resolved) {
    (void)subject;
    return datum_number(type_is_resolved(&x.operand->type));
}

FACT(is_output) {
    (void)subject;
    return datum_number(value_is_output(x.operand));
}

FACT(made_by) {
    (void)subject;
    const Value *value = x.operand;
    if (value->producer)
        return datum_word(node_op_text(value->producer));
    return datum_word(value->initializer || value->sparse ? "initializer" : "input");
}

FACT(kind_of) {
    (void)subject;
    static const char *const kinds[] = {[TYPE_TENSOR] = "tensor",
                                        [TYPE_SEQUENCE] = "sequence",
                                        [TYPE_OPTIONAL] = "optional",
                                        [TYPE_OTHER] = "other"};
    return x.operand->type.kind ? datum_word(kinds[x.operand->type.kind]) : unknown;
}

FACT(type_of) {
    (void)subject;
    return x.operand->type.dtype ? datum_word(dtype_name(x.operand->type.dtype)) : unknown;
}

FACT(rank_of) {
    (void)subject;
    return x.operand->type.dims ? datum_number(x.operand->type.rank) : unknown;
}

FACT(count_of) {
    (void)subject;
    int64_t count = type_count(&x.operand->type);
    return count < 0 ? unknown : datum_number((double)count);
}

FACT(shape_of) {
    const Type *type = &x.operand->type;
    if (!type->dims)
        return unknown;
    Datum *sizes = new_items(subject, type->rank);
    for (int i = 0; i < type->rank; i++)
        sizes[i] = datum_size(type->dims[i]);
    return datum_list(sizes, type->rank);
}

FACT(values_of) {
    int64_t count = type_count(&x.operand->type);
    if (count < 0 || count > MAX_CONDITION_ITEMS || !dtype_is_arithmetic(x.operand->type.dtype))
        return unknown;
    const Tensor *tensor = value_tensor(x.operand);
    if (!tensor || tensor->count != count)
        return unknown;
    Datum *items = new_items(subject, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = datum_number(tensor_double(tensor, i));
    return datum_list(items, (int)count);
}

/* Nodes */

FACT(broadcasts) {
    (void)x;
    const Node *node = subject->node;
    Datum result = datum_number(0);
    for (int i = 1; i < node->input_count; i++) {
        const Type *a = in_type(node, 0), *b = in_type(node, i);
        if (!node_input(node, i) || type_same_shape(a, b))
            continue;
        result = unknown;
        if (a->dims && b->dims && a->rank != b->rank)
            return datum_number(1);
        for (int axis = 0; a->dims && b->dims && axis < a->rank; axis++)
            if (dim_is(a->dims[axis], 1) != dim_is(b->dims[axis], 1))
                return datum_number(1);
    }
    return result;
}

/* The attribute `axis`, counted from the front. */
FACT(front_axis) {
    (void)x;
    const Node *node = subject->node;
    const AttrSchema *schema = node->schema ? schema_attr(node->schema, "axis") : NULL;
    if (!node_attr(node, "axis") && !(schema && schema->has_default))
        return unknown;
    double axis = (double)node_int(node, "axis", schema ? (int64_t)schema->number : 0);
    if (axis < 0 && in_rank(node, 0) < 0)
        return unknown;
    return datum_number(axis < 0 ? axis + in_rank(node, 0) : axis);
}

/* Of a Slice, for each axis. */
FACT(slice_steps) {
    (void)x;
    Node *node = subject->node;
    SliceAxis axes[MAX_RANK];
    if (node->op != OP_Slice)
        return unknown;
    if (!slice_axes(node, axes))
        return node_input(node, 4) ? values_of(subject, (Datum){.operand = node_input(node, 4)})
                                   : datum_number(1);
    Datum *steps = new_items(subject, in_rank(node, 0));
    for (int i = 0; i < in_rank(node, 0); i++)
        steps[i] = axes[i].step ? datum_number((double)axes[i].step) : unknown;
    return datum_list(steps, in_rank(node, 0));
}

/* Of a Pad, before each axis and then after each. */
FACT(pad_sizes) {
    (void)x;
    Node *node = subject->node;
    Dim begins[MAX_RANK], ends[MAX_RANK];
    if (node->op != OP_Pad || !pad_amounts(node, begins, ends))
        return unknown;
    int rank = in_rank(node, 0);
    Datum *sizes = new_items(subject, (int64_t)2 * rank);
    for (int i = 0; i < rank; i++) {
        sizes[i] = datum_size(begins[i]);
        sizes[rank + i] = datum_size(ends[i]);
    }
    return datum_list(sizes, 2 * rank);
}

/* Of a Resize or Upsample, for each axis: its scale, or the one that its size amounts to. */
FACT(resize_factors) {
    (void)x;
    const Node *node = subject->node;
    int rank = in_rank(node, 0);
    if ((node->op != OP_Resize && node->op != OP_Upsample) || rank < 0)
        return unknown;
    const Tensor *scales = node_attr(node, "axes") ? NULL : value_tensor(resize_scales(node));
    const Type *output = &node->outputs[0]->type;
    Datum *factors = new_items(subject, rank);
    for (int i = 0; i < rank; i++) {
        Dim from = in_dim(node, 0, i), to = type_has_rank(output, rank) ? output->dims[i] : NULL;
        Datum before = datum_size(from), after = datum_size(to);
        if (scales && scales->count == rank)
            factors[i] = datum_number(tensor_double(scales, i));
        else if (dim_equal(from, to))
            factors[i] = datum_number(1);
        else if (before.kind == NUMBER && after.kind == NUMBER)
            factors[i] = datum_number(after.number / before.number);
    }
    return datum_list(factors, rank);
}

/* Of a reduction, for each axis: whether it is reduced. */
FACT(reduced) {
    (void)x;
    Node *node = subject->node;
    bool chosen[MAX_RANK] = {0};
    if (!node->schema || !after_prefix(op_name(node->op), "Reduce") || in_rank(node, 0) < 0 ||
        !reduced_axes(node, chosen))
        return unknown;
    Datum *items = new_items(subject, in_rank(node, 0));
    for (int i = 0; i < in_rank(node, 0); i++)
        items[i] = datum_number(chosen[i]);
    return datum_list(items, in_rank(node, 0));
}

/* Numbers and lists */

FACT(is_known) {
    (void)subject;
    return datum_number(x.kind != UNKNOWN);
}

FACT(absolute) {
    (void)subject;
    return x.kind == NUMBER ? datum_number(fabs(x.number)) : unknown;
}

FACT(length) {
    (void)subject;
    return datum_number(x.count);
}

FACT(any) {
    (void)subject;
    return datum_truth(x);
}

FACT(all) {
    Datum result = datum_number(1);
    for (int i = 0; i < x.count; i++) {
        Datum item = x.items[i].kind == LIST ? all(subject, x.items[i]) : datum_truth(x.items[i]);
        if (item.kind == UNKNOWN)
            result = unknown;
        else if (item.number == 0)
            return item;
    }
    return result;
}

static Datum reduce(Datum list, double start, double (*step)(double, double)) {
    for (int i = 0; i < list.count; i++) {
        if (list.items[i].kind != NUMBER)
            return unknown;
        start = step(start, list.items[i].number);
    }
    return datum_number(start);
}

static double add(double a, double b) {
    return a + b;
}

FACT(sum) {
    (void)subject;
    return reduce(x, 0, add);
}

FACT(smallest) {
    (void)subject;
    return reduce(x, HUGE_VAL, fmin);
}

FACT(largest) {
    (void)subject;
    return reduce(x, -HUGE_VAL, fmax);
}

const Fact common_facts[] = {
    {"abs", OF_ITEM, absolute},
    {"all", OF_LIST, all},
    {"any", OF_LIST, any},
    {"broadcasts", OF_NODE, broadcasts},
    {"constant", OF_OPERAND, is_constant},
    {"count", OF_OPERAND, count_of},
    {"factors", OF_NODE, resize_factors},
    {"fixed", OF_OPERAND, is_fixed},
    {"front_axis", OF_NODE, front_axis},
    {"initializer", OF_OPERAND, is_initializer},
    {"is_output", OF_OPERAND, is_output},
    {"kind", OF_OPERAND, kind_of},
    {"known", OF_ITEM, is_known},
    {"len", OF_LIST, length},
    {"made_by", OF_OPERAND, made_by},
    {"max", OF_LIST, largest},
    {"min", OF_LIST, smallest},
    {"padding", OF_NODE, pad_sizes},
    {"present", OF_ITEM, is_present},
    {"rank", OF_OPERAND, rank_of},
    {"reduced", OF_NODE, reduced},
    {"resolved", OF_OPERAND, is_resolved},
    {"shape", OF_OPERAND, shape_of},
    {"static", OF_OPERAND, is_static},
    {"steps", OF_NODE, slice_steps},
    {"sum", OF_LIST, sum},
    {"type", OF_OPERAND, type_of},
    {"used", OF_ITEM, is_used},
    {"values", OF_OPERAND, values_of},
    {0},
};
