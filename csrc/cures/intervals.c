#include "cures/intervals.h"

#include <math.h>

enum { MOST_VISITS = 64, MOST_INSPECTED = 1 << 22 };

static const Interval unknown = {0};

static Interval between(int64_t low, int64_t high) {
    return (Interval){true, low, high};
}

static Interval hull(Interval a, Interval b) {
    return (Interval){a.is_known && b.is_known, min_int(a.low, b.low), max_int(a.high, b.high)};
}

/* The whole numbers that a type holds without a gap, as far as they are int64s. */
static Interval whole_numbers_of(int dtype) {
    static const int digits[] = {
        [DT_BOOL] = 1,    [DT_INT8] = 7,     [DT_UINT8] = 8,   [DT_INT16] = 15,  [DT_UINT16] = 16,
        [DT_INT32] = 31,  [DT_UINT32] = 32,  [DT_INT64] = 63,  [DT_UINT64] = 63, [DT_FLOAT] = 24,
        [DT_DOUBLE] = 53, [DT_FLOAT16] = 11, [DT_BFLOAT16] = 8};
    if (!dtype_is_arithmetic(dtype))
        return unknown;
    int64_t high = INT64_MAX >> (63 - digits[dtype]);
    return between(dtype == DT_BOOL || dtype_is_unsigned(dtype) ? 0 : -high - 1, high);
}

bool interval_fits(Interval interval, int dtype) {
    Interval room = whole_numbers_of(dtype);
    return interval.is_known && room.is_known && interval.low >= room.low &&
           interval.high <= room.high;
}

int64_t longest_length(Dim length) {
    int64_t size;
    return dim_value(length, &size) ? size : INT32_MAX;
}

const Tensor *inspectable_tensor(const Value *value) {
    const Tensor *tensor = value->constant;
    if (!dtype_is_arithmetic(value->type.dtype))
        return NULL;
    if (!tensor)
        return value_tensor(value);
    bool is_small = tensor->count <= MOST_INSPECTED && tensor_is_loadable(tensor);
    if (!is_small)
        return NULL;
    /* The caller looks through it, and a search for cures asks thousands of times. */
    value->graph->ir->arena->trap->work += (uint64_t)tensor->count * sizeof(double);
    return tensor_load(value->graph->ir->space, tensor);
}

static Interval of_tensor(const Tensor *tensor) {
    Interval all = between(0, 0);
    for (int64_t i = 0; i < tensor->count; i++) {
        double number = tensor_double(tensor, i);
        if (!dtype_is_signed(tensor->dtype) && !(fabs(number) < 0x1p63 && number == floor(number)))
            return unknown;
        Interval one = between(tensor_int(tensor, i), tensor_int(tensor, i));
        all = i ? hull(all, one) : one;
    }
    return all;
}

/* Of an operation whose extremes lie at the corners. */
static Interval corners(Interval a, Interval b, bool (*apply)(int64_t, int64_t, int64_t *)) {
    Interval all = unknown;
    for (int corner = 0; a.is_known && b.is_known && corner < 4; corner++) {
        int64_t result;
        if (!apply(corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low, &result))
            return unknown;
        all = corner ? hull(all, between(result, result)) : between(result, result);
    }
    return all;
}

static Interval negated(Interval a) {
    return corners(a, between(-1, -1), checked_mul);
}

static int64_t longest_axis(const Type *type) {
    int64_t longest = type->dims ? 0 : INT32_MAX;
    for (int i = 0; type->dims && i < type->rank; i++)
        longest = max_int(longest, longest_length(type->dims[i]));
    return longest;
}

static int64_t length_along(const Node *node, int64_t axis) {
    int within = axis_within(axis, in_rank(node, 0));
    return within < 0 ? longest_axis(in_type(node, 0)) : longest_length(in_dim(node, 0, within));
}

/* How many terms a CumSum or ReduceSum adds at most. */
static Interval term_count(Node *node) {
    bool reduced[MAX_RANK] = {0};
    int64_t axis = INT64_MAX, count = 1;
    if (node->op == OP_CumSum)
        return between(0,
                       length_along(node, dim_value(in_scalar(node, 1), &axis) ? axis : INT64_MAX));
    if (!reduced_axes(node, reduced))
        return unknown;
    for (int i = 0; i < in_rank(node, 0); i++)
        if (reduced[i] && !checked_mul(count, length_along(node, i), &count))
            return unknown;
    return between(0, count);
}

static Interval of_value(const Value *value, int *visits);

/* Over the inputs that have the type variable of the first output. */
static Interval of_data(const Node *node, int *visits) {
    Interval all = unknown;
    bool is_first = true;
    for (int i = 0; i < node->input_count; i++) {
        if (!node_input(node, i) ||
            schema_input(node->schema, i)->variable != schema_output(node->schema, 0)->variable)
            continue;
        Interval one = of_value(node_input(node, i), visits);
        all = is_first ? one : hull(all, one);
        is_first = false;
    }
    return all;
}

static Interval of_extremes(const Node *node, int *visits) {
    Interval all = of_value(node_input(node, 0), visits);
    for (int i = 1; i < node->input_count; i++) {
        if (!node_input(node, i))
            continue;
        Interval next = of_value(node_input(node, i), visits);
        bool raises = node->op == OP_Max || (node->op == OP_Clip && i == 1);
        all = (Interval){all.is_known && next.is_known,
                         raises ? max_int(all.low, next.low) : min_int(all.low, next.low),
                         raises ? max_int(all.high, next.high) : min_int(all.high, next.high)};
    }
    return all;
}

static Interval of_arithmetic(const Node *node, int *visits) {
    Interval a = of_value(node_input(node, 0), visits), b = of_value(node_input(node, 1), visits);
    if (node->op == OP_Mul)
        return corners(a, b, checked_mul);
    if (node->op == OP_Add || node->op == OP_Sub)
        return corners(a, node->op == OP_Sub ? negated(b) : b, checked_add);
    if (!dtype_is_integer(in_type(node, 0)->dtype) || !b.is_known || b.low < 1)
        return unknown;
    if (node->op == OP_Div)
        return hull(a, between(0, 0));
    return between(node_int(node, "fmod", 0) ? 1 - b.high : 0, b.high - 1);
}

static Interval of_node(Node *node, int *visits) {
    switch (node->op) {
    case OP_Cast:
        return of_value(node_input(node, 0), visits);
    case OP_Shape:
    case OP_NonZero:
        return between(0, max_int(longest_axis(in_type(node, 0)), 1));
    case OP_ArgMax:
    case OP_ArgMin:
        return between(0, max_int(length_along(node, node_int(node, "axis", 0)) - 1, 0));
    case OP_Add:
    case OP_Sub:
    case OP_Mul:
    case OP_Div:
    case OP_Mod:
        return of_arithmetic(node, visits);
    case OP_Neg:
        return negated(of_data(node, visits));
    case OP_Abs: {
        Interval a = of_data(node, visits), both = hull(a, negated(a));
        return (Interval){both.is_known, 0, both.high};
    }
    case OP_CumSum:
    case OP_ReduceSum:
        return corners(of_value(node_input(node, 0), visits), term_count(node), checked_mul);
    case OP_Clip:
        return node->attr_count ? unknown : of_extremes(node, visits);
    case OP_Max:
    case OP_Min:
        return of_extremes(node, visits);
    case OP_Pad:
        return node_attr(node, "value") ? unknown : hull(of_data(node, visits), between(0, 0));
    case OP_Relu:
    case OP_Trilu:
        return hull(of_data(node, visits), between(0, 0));
    case OP_Range:
    case OP_TopK:
    case OP_Where:
        return of_data(node, visits);
    default:
        return node_has_flag(node, RULE_MOVES | RULE_RESHAPES) &&
                       node_string_is(node, "reduction", "none", "none")
                   ? of_data(node, visits)
                   : unknown;
    }
}

static Interval of_value(const Value *value, int *visits) {
    int dtype = value->type.dtype;
    const Tensor *tensor = inspectable_tensor(value);
    Node *node = value->producer;
    Interval found = tensor ? of_tensor(tensor) : unknown;
    if (!tensor && dtype != DT_BOOL && node && node->schema && !node->fault && (*visits)-- > 0)
        found = node->op == OP_TopK && value != node->outputs[0]
                    ? between(0, length_along(node, node_int(node, "axis", -1)))
                    : of_node(node, visits);
    if (interval_fits(found, dtype))
        return found;
    return dtype_is_float(dtype) || dtype == DT_UINT64 ? unknown : whole_numbers_of(dtype);
}

Interval interval_of(const Value *value) {
    return of_value(value, &(int){MOST_VISITS});
}

Interval interval_before_wrapping(Node *node) {
    return of_node(node, &(int){MOST_VISITS});
}

bool value_fits(const Value *value, int dtype) {
    return dtype_fits_in(value->type.dtype, dtype) || interval_fits(interval_of(value), dtype);
}

Value *build_cast_or_source(Builder *b, Value *x, int dtype) {
    const Node *cast = value_made_by(x, OP_Cast);
    if (cast && in_type(cast, 0)->dtype == dtype && x->type.dtype != dtype &&
        value_fits(node_input(cast, 0), x->type.dtype))
        return node_input(cast, 0);
    return build_cast(b, x, dtype);
}
