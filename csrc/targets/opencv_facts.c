/* How OpenCV 4 sees a model. Its importer computes whatever follows from constants and shapes, and
 * makes a layer of float32 matrices of every other node. */
#include <math.h>

#include "targets/opencv.h"

#define FACT(name) static Datum name(const Subject *subject, Datum x)

static const Datum unknown;

/* Long arithmetic on shapes passes, since a layer is soon traced to an input. */
static bool is_folded_within(const Value *value, int *steps_left) {
    const Node *node = value->producer;
    if (!node)
        return value->initializer || value->constant;
    if (node->op == OP_Shape || --*steps_left < 0)
        return node->op == OP_Shape || value->known;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !is_folded_within(node_input(node, i), steps_left))
            return false;
    return !node->subgraph_count && !node_has_flag(node, RULE_RANDOM);
}

static bool is_folded(const Value *value) {
    int steps_left = MAX_FIXED_SEARCH;
    return is_folded_within(value, &steps_left);
}

FACT(folded) {
    (void)subject;
    return datum_number(is_folded(x.operand));
}

FACT(is_layer) {
    (void)x;
    const Node *node = subject->node;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !is_folded(node_input(node, i)))
            return datum_number(1);
    return datum_number(0);
}

/* The importer takes an open batch size for 1, unless an input has rank below 3 or another open
 * size. Then it takes every open size for 0. */
FACT(is_unsized) {
    if (!x.operand->type.dims || type_is_static(&x.operand->type, NULL))
        return datum_number(0);
    const Graph *graph = subject->ir->graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Type *type = &graph->inputs.items[i]->type;
        for (int axis = type->rank >= 3; type->dims && axis < type->rank; axis++)
            if (datum_size(type->dims[axis]).kind == UNKNOWN)
                return datum_number(1);
    }
    return datum_number(0);
}

FACT(casts_a_gather) {
    (void)subject;
    const Node *cast = x.operand->producer;
    const Value *source = cast && cast->op == OP_Cast ? node_input(cast, 0) : NULL;
    return datum_number(source && source->producer && source->producer->op == OP_Gather);
}

FACT(is_free_product) {
    (void)subject;
    const Node *node = x.operand->producer;
    return datum_number(node && node->op == OP_MatMul && !node->fault &&
                        !is_folded(node_input(node, 1)) && x.operand->uses &&
                        !x.operand->uses->next);
}

/* Whether an Add joins a Conv's output to that Conv's own input. */
FACT(is_short_residual) {
    (void)x;
    const Node *node = subject->node;
    for (int i = 0; node->input_count == 2 && i < 2; i++) {
        const Node *conv = node_input(node, i) ? node_input(node, i)->producer : NULL;
        if (conv && conv->op == OP_Conv && node_input(conv, 0) == node_input(node, !i))
            return datum_number(1);
    }
    return datum_number(0);
}

static const Node *operand_made_by(const Node *node, Op op) {
    for (int i = 0; node && i < node->input_count; i++) {
        const Value *value = node_input(node, i);
        if (value && value->producer && value->producer->op == op)
            return value->producer;
    }
    return NULL;
}

/* Whether the value is a product with 1 + Erf(x / c), as in the formula of Gelu. */
FACT(is_gelu_product) {
    (void)subject;
    const Node *node = x.operand->producer;
    if (!node || node->op != OP_Mul)
        return datum_number(0);
    const Node *error_function = operand_made_by(operand_made_by(node, OP_Add), OP_Erf);
    return datum_number(operand_made_by(error_function, OP_Div) != NULL);
}

FACT(is_first_output) {
    (void)subject;
    return datum_number(!x.operand->producer || node_output(x.operand->producer, 0) == x.operand);
}

/* Whether a layer made this vector from another rank. An input vector has the shape [n, 1]. */
FACT(is_made_flat) {
    (void)subject;
    const Value *value = x.operand;
    for (int i = 0; i < MAX_FIXED_SEARCH && value && value->type.rank == 1; i++) {
        if (!value->producer || is_folded(value))
            return datum_number(0);
        value = node_input(value->producer, 0);
    }
    return datum_number(value != x.operand);
}

FACT(is_shared) {
    (void)subject;
    return datum_number(x.operand->uses && x.operand->uses->next);
}

FACT(omits_last) {
    (void)x;
    const Node *node = subject->node;
    return datum_number(node->input_count && !node_input(node, node->input_count - 1));
}

FACT(is_from_pytorch) {
    (void)x;
    const char *producer = subject->ir->proto->producer_name;
    return datum_number(producer && same_string(producer, "pytorch"));
}

/* Whole numbers */

static bool holds_whole_numbers(const Tensor *tensor) {
    for (int64_t i = 0; tensor && i < tensor->count; i++)
        if (tensor_double(tensor, i) != floor(tensor_double(tensor, i)))
            return false;
    return tensor != NULL;
}

static bool is_whole_within(const Value *value, int *steps_left) {
    static const Op rounding[] = {OP_Floor, OP_Ceil, OP_Round, OP_Sign};
    static const Op keeping[] = {OP_Add,   OP_Sub,     OP_Mul,       OP_Neg,       OP_Abs,
                                 OP_Min,   OP_Max,     OP_Clip,      OP_Relu,      OP_Where,
                                 OP_Cast,  OP_Concat,  OP_Reshape,   OP_Transpose, OP_Squeeze,
                                 OP_Slice, OP_Flatten, OP_Unsqueeze, OP_Expand,    OP_ReduceSum};
    const Node *node = value->producer;
    if (!dtype_is_float(value->type.dtype))
        return value->type.dtype != 0;
    if (value->constant)
        return holds_whole_numbers(value_tensor(value));
    if (!node || --*steps_left < 0)
        return false;
    bool keeps = false;
    for (size_t i = 0; i < COUNT_OF(rounding); i++)
        if (node->op == rounding[i])
            return true;
    for (size_t i = 0; i < COUNT_OF(keeping); i++)
        keeps |= node->op == keeping[i];
    for (int i = 0; keeps && i < node->input_count; i++)
        keeps = !node_input(node, i) || is_whole_within(node_input(node, i), steps_left);
    return keeps;
}

FACT(is_whole) {
    int steps_left = MAX_FIXED_SEARCH;
    (void)subject;
    return datum_number(is_whole_within(x.operand, &steps_left));
}

static bool is_same_value(const Value *a, const Value *b) {
    return a == b || (a && b && a->constant && b->constant &&
                      tensor_equal(a->graph->ir->space, a->constant, b->constant));
}

/* Whether a Div is (a - Mod(a, b)) / b. */
FACT(divides_evenly) {
    (void)x;
    const Node *difference = value_made_by(node_input(subject->node, 0), OP_Sub);
    if (!difference)
        return datum_number(0);
    const Node *rest = node_input(difference, 1)->producer;
    return datum_number(rest && rest->op == OP_Mod &&
                        node_input(rest, 0) == node_input(difference, 0) &&
                        is_same_value(node_input(rest, 1), node_input(subject->node, 1)));
}

/* Broadcasting up to 4.6 */

/* The Scale layer flattens `small`, and lays it over the axes of `large` from `start` on. It is
 * right if `small` is one run of whole axes, with only sizes of 1 between `start` and them. */
static bool scale_layer_fits(const Type *large, const Type *small, int start, bool fills_a_gap) {
    int offset = large->rank - small->rank, first = 0, end = small->rank;
    while (first < end && dim_is(small->dims[first], 1))
        first++;
    while (end > first && dim_is(small->dims[end - 1], 1))
        end--;
    start = start < 0 ? offset + first : start;
    if (offset < 0 || first == end || start > offset + first)
        return false;
    for (int axis = start; axis < offset + first; axis++)
        if (!dim_is(large->dims[axis], 1))
            return false;
    int gaps = 0;
    for (int axis = first; axis < end; axis++) {
        if (dim_is(large->dims[offset + axis], 1) && !dim_is(small->dims[axis], 1))
            return false;
        gaps += dim_is(small->dims[axis], 1) && !dim_is(large->dims[offset + axis], 1);
    }
    return gaps <= fills_a_gap;
}

/* Whether an Add, Sub, Sum, Mul or Div of two operands finds a layer that broadcasts them. */
FACT(broadcasts_right) {
    (void)x;
    const Node *node = subject->node;
    const Value *large = node_input(node, 0), *small = node_input(node, 1);
    if (node->input_count != 2 || in_rank(node, 0) < 0 || in_rank(node, 1) < 0)
        return unknown;
    bool scales = node->op == OP_Mul || node->op == OP_Div;
    bool same = type_same_shape(&large->type, &small->type);
    if (is_folded(large)) {
        large = small;
        small = node_input(node, 0);
    }
    int offset = large->type.rank - small->type.rank;
    if (is_folded(small))
        return datum_number(type_count(&small->type) == 1 || (same && !scales) ||
                            scale_layer_fits(&large->type, &small->type,
                                             small->initializer && !scales ? offset : 1, false));
    if (same)
        return datum_number(large->type.rank >= 2);
    if (!scales)
        return datum_number(scale_layer_fits(&large->type, &small->type, 1, false));
    return datum_number(
        scale_layer_fits(&large->type, &small->type, -1, true) ||
        (node->op == OP_Mul && scale_layer_fits(&small->type, &large->type, -1, true)));
}

/* Faults in counting */

/* The Reduce layer steps through the reduced axes, and through the others, with a counter each.
 * When the second-last but one of three or more moves on, it starts again from its second place. */
static Datum miscounts(const Subject *subject, bool among_reduced) {
    Node *node = subject->node;
    bool reduced[MAX_RANK] = {0};
    int rank = in_rank(node, 0), count = 0;
    if (rank < 0 || !reduced_axes(node, reduced))
        return unknown;
    Dim sizes[MAX_RANK];
    for (int i = 0; i < rank; i++)
        if (reduced[i] == among_reduced)
            sizes[count++] = in_dim(node, 0, i);
    bool moved = false;
    for (int i = count - 3; i >= 0; i--) {
        int64_t size = 0;
        if (dim_value(sizes[i], &size) && size > 1 && (size > 2 || moved))
            return datum_number(1);
        moved |= size > 1;
    }
    return datum_number(0);
}

FACT(miscounts_reduced) {
    (void)x;
    return miscounts(subject, true);
}

FACT(miscounts_kept) {
    (void)x;
    return miscounts(subject, false);
}

/* Of a Tile: whether a repeated axis comes after one that is longer than 1 and not repeated. */
FACT(skips_an_axis) {
    (void)x;
    const Node *node = subject->node;
    const Tensor *repeats = value_tensor(node_input(node, 1));
    if (!repeats || repeats->count != in_rank(node, 0))
        return unknown;
    bool skipped = false;
    for (int i = 0; i < repeats->count; i++) {
        if (tensor_double(repeats, i) == 1)
            skipped |= !dim_is(in_dim(node, 0, i), 1);
        else if (skipped)
            return datum_number(1);
    }
    return datum_number(0);
}

/* Of a convolution or pool with `auto_pad`: whether the padding of an axis is odd, so that
 * SAME_UPPER and SAME_LOWER differ. Where a size is open, it is for some size. */
FACT(pads_unevenly) {
    (void)x;
    const Node *node = subject->node;
    Ints kernel = node_ints(node, "kernel_shape"), strides = node_ints(node, "strides");
    Ints dilations = node_ints(node, "dilations");
    for (int i = 0; i < in_rank(node, 0) - 2; i++) {
        double width =
            i < kernel.count ? (double)kernel.items[i] : datum_size(in_dim(node, 1, i + 2)).number;
        double stride = i < strides.count ? (double)strides.items[i] : 1;
        double reach = (width - 1) * (i < dilations.count ? (double)dilations.items[i] : 1);
        Datum size = datum_size(in_dim(node, 0, i + 2));
        if (size.kind == UNKNOWN && stride > 1 && reach > 0)
            return datum_number(1);
        if (fmod(reach - fmod(fmax(size.number - 1, 0), stride), 2) > 0)
            return datum_number(1);
    }
    return datum_number(0);
}

const Fact opencv_facts[] = {
    {"broadcasts_right", OF_NODE, broadcasts_right},
    {"casts_a_gather", OF_OPERAND, casts_a_gather},
    {"divides_evenly", OF_NODE, divides_evenly},
    {"folded", OF_OPERAND, folded},
    {"free_product", OF_OPERAND, is_free_product},
    {"from_pytorch", OF_NODE, is_from_pytorch},
    {"gelu_product", OF_OPERAND, is_gelu_product},
    {"is_first", OF_OPERAND, is_first_output},
    {"layer", OF_NODE, is_layer},
    {"made_flat", OF_OPERAND, is_made_flat},
    {"miscounts_kept", OF_NODE, miscounts_kept},
    {"miscounts_reduced", OF_NODE, miscounts_reduced},
    {"omits_last", OF_NODE, omits_last},
    {"pads_unevenly", OF_NODE, pads_unevenly},
    {"shared", OF_OPERAND, is_shared},
    {"short_residual", OF_NODE, is_short_residual},
    {"skips_an_axis", OF_NODE, skips_an_axis},
    {"unsized", OF_OPERAND, is_unsized},
    {"whole", OF_OPERAND, is_whole},
    {0},
};
