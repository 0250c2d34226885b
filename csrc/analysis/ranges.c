/* The numbers that an input may hold, from the operands that it reaches. */
#include "analysis/ranges.h"

#include <math.h>

/* A value is followed along a few paths, which may differ in their offsets. */
enum { MAX_VISITS = 4, MAX_OFFSETS = 4096, MAX_OPERAND_LENGTH = 64, MASKING_SCALE = 1000 };

/* Each element of `value` is one of the input's times `scale`, plus an offset within bounds. */
typedef struct Path {
    Value *value;
    double scale, least, most;
    bool is_clamped; /* or some were replaced on the way, so that any sign may be safe */
} Path;

typedef struct Search {
    Value *input;
    InputRange range;
    VEC(Path) pending;
    uint8_t *visits; /* by value id */
} Search;

/* The size of an axis of an operand, or infinity if it is not known. */
static double size_of(const Node *node, int index, int64_t axis) {
    int64_t size = 0;
    bool is_known =
        axis >= -MAX_RANK && axis < MAX_RANK && dim_value(in_dim(node, index, (int)axis), &size);
    return is_known ? (double)size : INFINITY;
}

static double along_axis(const Node *node, int table) {
    return size_of(node, table, node_int(node, "axis", node_int(node, "gather_axis", 0)));
}

static double along_last_axis(const Node *node, int table) {
    return size_of(node, table, node_int(node, "axis", -1));
}

static double rows(const Node *node, int table) {
    return size_of(node, table, 0);
}

static double columns(const Node *node, int table) {
    return size_of(node, table, 1);
}

static double time_steps(const Node *node, int table) {
    return size_of(node, table, node_int(node, "time_axis", node_int(node, "layout", 0)));
}

/* The smallest of the axes that the indices' last axis addresses. */
static double addressed_axes(const Node *node, int table) {
    double depth = size_of(node, 1, -1), smallest = INFINITY;
    int64_t first = node_int(node, "batch_dims", 0);
    for (int i = 0; first >= 0 && first < MAX_RANK && i < MAX_RANK && i < depth; i++)
        smallest = fmin(smallest, size_of(node, table, first + i));
    return smallest;
}

static double scalar(const Node *node, int table) {
    double number = 0;
    return value_scalar(node_input(node, table), &number) ? number : INFINITY;
}

/* With `size`, the highest number is `high` more than the size that it finds in operand `table`. */
typedef struct Demand {
    Op op;
    int index;
    unsigned roles;
    double low, high;
    double (*size)(const Node *node, int table);
    int table;
} Demand;

#define INDEX(size, table) ROLE_INDEX | ROLE_WHOLE, 0, -1, size, table
#define TARGET(size) ROLE_INDEX | ROLE_WHOLE | ROLE_DISTINCT, 0, -1, size, 0
#define LENGTH(size) ROLE_WHOLE, 1, 0, size, 0
#define WHOLE(low, high) ROLE_WHOLE, low, high, NULL, 0
#define REAL(low, high) 0, low, high, NULL, 0
#define POSITIVE REAL(0.25, INFINITY)
#define ROLE(role) role, -INFINITY, INFINITY, NULL, 0

static const Demand demands[] = {
    {OP_Gather, 1, INDEX(along_axis, 0)},
    {OP_GatherElements, 1, INDEX(along_axis, 0)},
    {OP_GatherND, 1, INDEX(addressed_axes, 0)},
    {OP_MsGatherBlockQuantized, 1, INDEX(along_axis, 0)},
    {OP_Scatter, 1, TARGET(along_axis)},
    {OP_ScatterElements, 1, TARGET(along_axis)},
    {OP_ScatterND, 1, TARGET(addressed_axes)},
    {OP_OneHot, 0, INDEX(scalar, 1)},
    {OP_RoiAlign, 2, INDEX(rows, 0)},
    {OP_NegativeLogLikelihoodLoss, 1, INDEX(columns, 0)},
    {OP_SoftmaxCrossEntropyLoss, 1, INDEX(columns, 0)},
    {OP_RotaryEmbedding, 3, INDEX(rows, 1)},
    {OP_MsRotaryEmbedding, 1, INDEX(rows, 2)},
    {OP_MsEmbedLayerNormalization, 0, INDEX(rows, 2)},
    {OP_MsEmbedLayerNormalization, 1, INDEX(rows, 4)},
    {OP_MsEmbedLayerNormalization, 8, INDEX(rows, 3)},
    {OP_MsQEmbedLayerNormalization, 0, INDEX(rows, 2)},
    {OP_MsQEmbedLayerNormalization, 1, INDEX(rows, 4)},
    {OP_SequenceAt, 1, WHOLE(0, 1)},

    {OP_TopK, 1, LENGTH(along_last_axis)},
    {OP_LSTM, 4, LENGTH(time_steps)},
    {OP_GRU, 4, LENGTH(time_steps)},
    {OP_RNN, 4, LENGTH(time_steps)},
    {OP_ReverseSequence, 1, LENGTH(time_steps)},
    {OP_OneHot, 1, WHOLE(2, 8)},
    {OP_ConstantOfShape, 0, WHOLE(2, 5)},
    {OP_Tile, 1, WHOLE(1, 3)},
    {OP_Loop, 0, WHOLE(2, 5)},
    {OP_Range, 0, REAL(0, 1)},
    {OP_Range, 1, REAL(2, 8)},
    {OP_Range, 2, REAL(1, 2)},
    {OP_Slice, 1, WHOLE(0, 1)},
    {OP_Slice, 2, WHOLE(2, 8)},
    {OP_Slice, 4, WHOLE(1, 2)},
    {OP_Pad, 1, WHOLE(0, 2)},
    {OP_Trilu, 1, WHOLE(0, 1)},

    {OP_Div, 1, POSITIVE},
    {OP_Mod, 1, POSITIVE},
    {OP_Reciprocal, 0, POSITIVE},
    {OP_Log, 0, POSITIVE},
    {OP_Sqrt, 0, POSITIVE},
    {OP_BatchNormalization, 4, POSITIVE},
    {OP_QuantizeLinear, 1, REAL(0.02, 0.1)},
    {OP_DequantizeLinear, 1, REAL(0.02, 0.1)},
    {OP_Acos, 0, REAL(-0.95, 0.95)},
    {OP_Asin, 0, REAL(-0.95, 0.95)},
    {OP_Atanh, 0, REAL(-0.95, 0.95)},
    {OP_Acosh, 0, REAL(1.05, INFINITY)},
    {OP_Dropout, 1, REAL(0.1, 0.5)},
    {OP_Dropout, 2, WHOLE(0, 0)},
    {OP_NonMaxSuppression, 3, REAL(0.3, 0.7)},

    {OP_If, 0, ROLE(ROLE_SWITCH)},
    {OP_MsAttention, 3, ROLE(ROLE_MASK)},
    {OP_MsEmbedLayerNormalization, 7, ROLE(ROLE_MASK)},
    {OP_MsMultiHeadAttention, 4, ROLE(ROLE_MASK)},
};

/* A demand that contradicts the earlier ones is dropped, unless it is the first of an index. */
static void narrow(Search *search, Path path, unsigned roles, double low, double high) {
    InputRange *range = &search->range;
    double a = (low - path.least) / path.scale, b = (high - path.most) / path.scale;
    if (low - path.least > high - path.most || (path.is_clamped && !roles))
        return;
    low = fmin(a, b);
    high = fmax(a, b);
    if (fabs(path.scale) > 1)
        roles &= ~(unsigned)ROLE_WHOLE;
    bool is_index = roles & ROLE_INDEX, was_index = range->roles & ROLE_INDEX;
    if (low <= range->high && high >= range->low) {
        range->low = fmax(range->low, low);
        range->high = fmin(range->high, high);
    } else if (is_index && !was_index) {
        range->low = low;
        range->high = high;
    }
    range->roles |= roles;
}

/* In `positions < lengths`, the lengths should end among the positions. */
static void bound_by_positions(Search *search, Path path, const Value *other) {
    const Value *source = other;
    for (int i = 0; i < MAX_VISITS && source && source->producer; i++) {
        const Node *node = source->producer;
        if (node->op == OP_Range && type_count(&source->type) > 0)
            narrow(search, path, ROLE_WHOLE, 1, (double)type_count(&source->type));
        if (!node_has_flag(node, RULE_RESHAPES) && node->op != OP_Expand && node->op != OP_Cast)
            return;
        source = node_input(node, 0);
    }
}

static void meet_demands(Search *search, Path path, Node *node, int index) {
    for (const Demand *demand = demands; demand < demands + COUNT_OF(demands); demand++)
        if (demand->op == node->op && demand->index == index) {
            double size = demand->size ? demand->size(node, demand->table) : 0;
            narrow(search, path, demand->roles, demand->low, size + demand->high);
        }
    double exponent = node->op == OP_Pow && !index ? scalar(node, 1) : 1;
    if (exponent < 0 || exponent != floor(exponent))
        narrow(search, path, 0, 0.25, INFINITY);
    if (index < 2 && (node->op == OP_Less || node->op == OP_LessOrEqual || node->op == OP_Greater ||
                      node->op == OP_GreaterOrEqual))
        bound_by_positions(search, path, node_input(node, 1 - index));

    int64_t count = type_count(&search->input->type);
    bool is_unchanged = path.scale == 1 && path.least == 0 && path.most == 0;
    if (!search->range.exact && is_unchanged && count > 0 && count <= MAX_OPERAND_LENGTH &&
        count == type_count(&path.value->type)) {
        search->range.exact = workable_operand(node, index, (int)count);
        search->range.count = count;
    }
}

static void follow(Search *search, Path path, Value *value) {
    if (!value || search->visits[value->id] == MAX_VISITS)
        return;
    search->visits[value->id]++;
    path.value = value;
    VEC_PUSH(value->graph->ir->arena, search->pending, path);
}

static bool constant_bounds(const Value *value, double *least, double *most) {
    int64_t count = value ? type_count(&value->type) : 0;
    const Tensor *tensor = count > 0 && count <= MAX_OFFSETS ? value_tensor(value) : NULL;
    if (!tensor || !dtype_is_arithmetic(tensor->dtype))
        return false;
    *least = INFINITY;
    *most = -INFINITY;
    for (int64_t i = 0; i < tensor->count; i++) {
        *least = fmin(*least, tensor_double(tensor, i));
        *most = fmax(*most, tensor_double(tensor, i));
    }
    return isfinite(*least) && isfinite(*most);
}

static Path scaled(Path path, double factor) {
    double a = path.least * factor, b = path.most * factor;
    return (Path){path.value, path.scale * factor, fmin(a, b), fmax(a, b), path.is_clamped};
}

static Path shifted(Path path, double least, double most) {
    return (Path){path.value, path.scale, path.least + least, path.most + most, path.is_clamped};
}

static void follow_arithmetic(Search *search, Path path, const Node *node, int index) {
    double least = 0, most = 0;
    if (index > 1 || !constant_bounds(node_input(node, 1 - index), &least, &most))
        return;
    if (node->op == OP_Add)
        path = shifted(path, least, most);
    else if (node->op == OP_Sub)
        path = index ? shifted(scaled(path, -1), least, most) : shifted(path, -most, -least);
    else if (least == most && (node->op == OP_Mul || !index))
        path = scaled(path, node->op == OP_Mul ? least : 1 / least);
    else
        return;
    /* (1 - mask) * -10000 */
    if (path.scale >= MASKING_SCALE && path.scale + path.most == 0)
        search->range.roles |= ROLE_MASK;
    else if (isnormal(path.scale) && isfinite(path.least) && isfinite(path.most))
        follow(search, path, node_output(node, 0));
}

static void follow_into(Search *search, Path path, const Graph *body, int index) {
    if (body && (size_t)index < body->inputs.count)
        follow(search, path, body->inputs.items[index]);
}

static void follow_out(Search *search, Path path, const Node *owner, int index) {
    if (owner && owner->op == OP_Loop)
        index--;
    if (owner && index >= 0)
        follow(search, path, node_output(owner, index));
}

static bool keeps_elements(const Node *node, int index, Path path) {
    switch (node->op) {
    case OP_Concat:
        return true;
    case OP_Where: /* In `where(i < 0, i + n, i)`, the sum is not taken for valid indices. */
        return index > 0 && path.most == 0;
    case OP_Cast:
    case OP_CastLike:
    case OP_Identity:
    case OP_Floor:
    case OP_Ceil:
    case OP_Round:
    case OP_Pad:
    case OP_OptionalGetElement:
    case OP_SequenceAt:
        return index == 0;
    default:
        return index == 0 && node_has_flag(node, RULE_MOVES | RULE_RESHAPES);
    }
}

static bool clamps(const Node *node, int index) {
    return node->op == OP_Min || node->op == OP_Max ||
           (!index && (node->op == OP_Clip || node->op == OP_Abs || node->op == OP_Relu ||
                       node->op == OP_ReduceMax || node->op == OP_ReduceMin));
}

static void follow_use(Search *search, Path path, Node *node, int index) {
    if (node == node->graph->exit) {
        follow_out(search, path, node->graph->owner, index);
        return;
    }
    meet_demands(search, path, node, index);
    if (node->op == OP_Cast && node_int(node, "to", 0) == DT_BOOL)
        search->range.roles |= ROLE_MASK;
    path.is_clamped |= clamps(node, index);
    if (node->op == OP_Call)
        follow_into(search, path, node->body, index);
    else if (node->op == OP_Scan || (node->op == OP_Loop && index >= 2))
        follow_into(search, path, node_subgraph(node, "body"), index);
    else if (node->op == OP_Add || node->op == OP_Sub || node->op == OP_Mul || node->op == OP_Div)
        follow_arithmetic(search, path, node, index);
    else if (node->op == OP_Neg)
        follow(search, scaled(path, -1), node_output(node, 0));
    else if (node->op == OP_Not)
        follow(search, shifted(scaled(path, -1), 1, 1), node_output(node, 0));
    else if (clamps(node, index) || keeps_elements(node, index, path))
        for (int i = 0; i < node->output_count; i++)
            follow(search, path, node->outputs[i]);
}

InputRange input_range(Value *input) {
    Ir *ir = input->graph->ir;
    Search search = {.input = input,
                     .range = {.low = -INFINITY, .high = INFINITY},
                     .visits = NEW_ARRAY(ir->space.scratch, uint8_t, (size_t)ir->next_id + 1)};
    follow(&search, (Path){.scale = 1}, input);
    for (size_t i = 0; i < search.pending.count; i++) {
        Path path = search.pending.items[i];
        FOR_USES (use, path.value)
            if (use->node->graph)
                follow_use(&search, path, use->node, (int)(use - use->node->inputs));
    }
    arena_reset(ir->space.scratch);
    return search.range;
}
