/* The same computation in another element type.
 *
 * Nothing is moved into float64, which several runtimes narrow without a word. */
#include "cures/along.h"
#include "cures/intervals.h"
#include "lower/coordinates.h"

/* int32 comes first, since some runtimes calculate shapes in no other type. */
static const int stand_ins[] = {DT_INT32, DT_FLOAT, DT_INT64};

/* What an operator needs of the type that it calculates in. */
typedef enum Need {
    NEEDS_OWN_TYPE,
    NEEDS_BITS,    /* it moves elements, or tells them apart */
    NEEDS_ORDER,   /* and compares them */
    NEEDS_RING,    /* the low bits of its results depend only on those of its inputs */
    NEEDS_INTEGERS /* it truncates */
} Need;

static Need need_of(const Node *node) {
    static const Need needs[OP_COUNT] = {[OP_CenterCropPad] = NEEDS_BITS,
                                         [OP_Compress] = NEEDS_BITS,
                                         [OP_DepthToSpace] = NEEDS_BITS,
                                         [OP_Equal] = NEEDS_BITS,
                                         [OP_NonZero] = NEEDS_BITS,
                                         [OP_ReverseSequence] = NEEDS_BITS,
                                         [OP_Shape] = NEEDS_BITS,
                                         [OP_Size] = NEEDS_BITS,
                                         [OP_SpaceToDepth] = NEEDS_BITS,
                                         [OP_Trilu] = NEEDS_BITS,
                                         [OP_Where] = NEEDS_BITS,

                                         [OP_ArgMax] = NEEDS_ORDER,
                                         [OP_ArgMin] = NEEDS_ORDER,
                                         [OP_Clip] = NEEDS_ORDER,
                                         [OP_Greater] = NEEDS_ORDER,
                                         [OP_GreaterOrEqual] = NEEDS_ORDER,
                                         [OP_Less] = NEEDS_ORDER,
                                         [OP_LessOrEqual] = NEEDS_ORDER,
                                         [OP_Max] = NEEDS_ORDER,
                                         [OP_MaxPool] = NEEDS_ORDER,
                                         [OP_Min] = NEEDS_ORDER,
                                         [OP_ReduceMax] = NEEDS_ORDER,
                                         [OP_ReduceMin] = NEEDS_ORDER,
                                         [OP_Relu] = NEEDS_ORDER,
                                         [OP_Sign] = NEEDS_ORDER,
                                         [OP_TopK] = NEEDS_ORDER,
                                         [OP_Unique] = NEEDS_ORDER,
                                         [OP_Abs] = NEEDS_ORDER,
                                         [OP_Range] = NEEDS_INTEGERS,

                                         [OP_Add] = NEEDS_RING,
                                         [OP_BitwiseAnd] = NEEDS_RING,
                                         [OP_BitwiseNot] = NEEDS_RING,
                                         [OP_BitwiseOr] = NEEDS_RING,
                                         [OP_BitwiseXor] = NEEDS_RING,
                                         [OP_CumSum] = NEEDS_RING,
                                         [OP_Einsum] = NEEDS_RING,
                                         [OP_MatMul] = NEEDS_RING,
                                         [OP_Mul] = NEEDS_RING,
                                         [OP_Neg] = NEEDS_RING,
                                         [OP_ReduceProd] = NEEDS_RING,
                                         [OP_ReduceSum] = NEEDS_RING,
                                         [OP_ReduceSumSquare] = NEEDS_RING,
                                         [OP_Sub] = NEEDS_RING,

                                         [OP_Div] = NEEDS_INTEGERS,
                                         [OP_Mod] = NEEDS_INTEGERS};
    const char *reduction = node_string(node, "reduction", "none");
    if (node->op == OP_Resize || node->op == OP_Upsample)
        return node_string_is(node, "mode", "nearest", "nearest") &&
                       !node_attr(node, "extrapolation_value")
                   ? NEEDS_BITS
                   : NEEDS_OWN_TYPE;
    if (!node_has_flag(node, RULE_MOVES | RULE_RESHAPES))
        return needs[node->op];
    if (same_string(reduction, "none"))
        return NEEDS_BITS;
    return same_string(reduction, "max") || same_string(reduction, "min") ? NEEDS_ORDER
                                                                          : NEEDS_RING;
}

static int first_data_input(const Node *node) {
    return node->op == OP_Where;
}

static bool is_data(const Node *node, int index) {
    return node_input(node, index) &&
           schema_input(node->schema, index)->variable ==
               schema_input(node->schema, first_data_input(node))->variable;
}

static bool data_fits(const Node *node, int dtype) {
    for (int i = 0; i < node->input_count; i++)
        if (is_data(node, i) && !value_fits(node_input(node, i), dtype))
            return false;
    return true;
}

static bool can_stand_in(Node *node, int from, int to) {
    bool keeps_bits =
        dtype_is_integer(from) && dtype_is_integer(to) && dtype_bits(to) >= dtype_bits(from);
    /* An empty reduction gives the extreme of its type. */
    if (node->op == OP_ReduceMax || node->op == OP_ReduceMin) {
        Along along;
        return read_along(node, &along) && is_never_empty(&along) && data_fits(node, to);
    }
    Need need = need_of(node);
    if (need == NEEDS_BITS)
        return keeps_bits || data_fits(node, to);
    if (need == NEEDS_ORDER && node->op != OP_Abs)
        return data_fits(node, to);
    if (need == NEEDS_OWN_TYPE || from == DT_BOOL || (need == NEEDS_INTEGERS && to == DT_FLOAT))
        return false;
    if (keeps_bits && (need == NEEDS_RING || dtype_fits_in(from, to)))
        return true;
    Interval results = interval_before_wrapping(node);
    return data_fits(node, to) && interval_fits(results, to) && interval_fits(results, from);
}

/* The same operator on other inputs. NULL if its schema does not take them. */
static Node *build_twin(Node *node, Value **inputs) {
    Builder b = builder_at(node);
    Node *twin = build_node(&b, node->op, (Values){inputs, node->input_count}, attrs_of(node),
                            node->output_count);
    return twin->fault ? NULL : twin;
}

static bool replace_by_twin(Node *node, const Node *twin) {
    Builder b = dialect_at(node);
    Value **results = NEW_ARRAY(b.ir->space.scratch, Value *, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        if (!output_is_used(node, i))
            continue;
        if (node->outputs[i]->type.kind != TYPE_TENSOR || !node->outputs[i]->type.dtype)
            return false;
        results[i] = build_cast(&b, twin->outputs[i], node->outputs[i]->type.dtype);
    }
    return !replace_outputs(node, (Values){results, node->output_count});
}

/* Keeps the search from trying every type where the type is not the trouble. */
static bool is_progress(const Target *target, Node *node, Node *twin) {
    return effect_on(target, twin) < effect_on(target, node) ||
           find_obstacles(target, twin).count < find_obstacles(target, node).count;
}

static Node *build_twin_in(Node *node, int to) {
    int from = in_type(node, first_data_input(node))->dtype;
    if (!node->schema || from == to || !(dtype_is_integer(from) || from == DT_BOOL) ||
        !can_stand_in(node, from, to))
        return NULL;
    Builder b = dialect_at(node);
    Value **inputs = NEW_ARRAY(b.ir->space.scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = is_data(node, i) ? build_cast_or_source(&b, node_input(node, i), to)
                                     : node_input(node, i);
    return build_twin(node, inputs);
}

static bool compute_in_stand_in(Node *node, const Attempt *attempt) {
    Node *twin = build_twin_in(node, stand_ins[attempt->variant]);
    return twin && is_progress(attempt->target, node, twin) && replace_by_twin(node, twin);
}

static bool is_half(int dtype) {
    return dtype == DT_FLOAT16 || dtype == DT_BFLOAT16;
}

/* Whether a rounding of its inputs shows in its result as more than a rounding. */
static bool has_steps(const Node *node) {
    static const bool steps[OP_COUNT] = {[OP_Ceil] = true, [OP_Floor] = true, [OP_Hardmax] = true,
                                         [OP_Mod] = true,  [OP_Round] = true, [OP_Sign] = true,
                                         [OP_TopK] = true, [OP_Unique] = true};
    const Value *output = node_output(node, 0); /* a recurrent layer may omit it */
    return steps[node->op] || (output && !dtype_is_float(output->type.dtype));
}

/* Two neighbours that both move to float32 need no rounding between them. The model's own stays. */
static Value *build_unrounded(Builder *b, const Node *user, Value *x) {
    const Node *cast = value_made_by(x, OP_Cast);
    bool is_ours = cast && cast->is_new && cast->origin && cast->origin->op_type &&
                   !after_prefix(cast->origin->op_type, "Cast");
    if (is_ours && in_type(cast, 0)->dtype == DT_FLOAT && !has_steps(user))
        return node_input(cast, 0);
    return build_cast(b, x, DT_FLOAT);
}

static Node *build_twin_without_halves(Node *node) {
    if (!node->schema || node->op == OP_Cast || node->op == OP_CastLike || node->op == OP_BitCast ||
        node->op == OP_QuantizeLinear || node_has_flag(node, RULE_RANDOM))
        return NULL;
    Builder b = dialect_at(node);
    Value **inputs = NEW_ARRAY(b.ir->space.scratch, Value *, node->input_count);
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = node_input(node, i);
        if (inputs[i] && is_half(inputs[i]->type.dtype)) {
            inputs[i] = build_unrounded(&b, node, inputs[i]);
            changed = true;
        }
    }
    return changed ? build_twin(node, inputs) : NULL;
}

static bool compute_in_float32(Node *node, const Attempt *attempt) {
    Node *twin = build_twin_without_halves(node);
    return twin && is_progress(attempt->target, node, twin) && replace_by_twin(node, twin);
}

/* An operator that is missing altogether has more cures in float32. */
static bool detour_through_float32(Node *node, const Attempt *attempt) {
    if (target_has(attempt->target, node_op_text(node)))
        return false;
    Node *twin = build_twin_without_halves(node);
    twin = twin ? twin : build_twin_in(node, DT_FLOAT);
    return twin && replace_by_twin(node, twin);
}

static bool fill_in_stand_in(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Attr attr = node_attr(node, "value");
    int from = node->outputs[0]->type.dtype, to = stand_ins[attempt->variant];
    Tensor *given = attr ? tensor_from_proto(b.ir->space, attr->t) : NULL;
    if (!given || given->count != 1 || !tensor_is_loadable(given) || from == to ||
        (dtype_is_float(from) && to != DT_FLOAT))
        return false;
    Value *filler = build_constant(&b, tensor_load(b.ir->space, given));
    double number;
    if (!value_fits(filler, to) || !value_scalar(filler, &number) ||
        (to == DT_INT64 && !value_fits(filler, DT_DOUBLE)))
        return false;
    Tensor *wanted = tensor_new(b.ir->arena, to, 1, (int64_t[]){1});
    tensor_set_double(wanted, 0, number);
    Attrs attrs = ATTRS(attr_tensor(b.ir, "value", wanted));
    Node *twin = build_node(&b, node->op, VALUES(node_input(node, 0)), attrs, 1);
    return is_progress(attempt->target, node, twin) && replace_by_twin(node, twin);
}

/* A valid index is shorter than its axis, whatever is known of its value. */
static bool retype_indices(Node *node, const Attempt *attempt) {
    int from = in_type(node, 1)->dtype, to = from == DT_INT32 ? DT_INT64 : DT_INT32;
    int axis = axis_within(node_int(node, "axis", 0), in_rank(node, 0));
    bool is_short = node->op == OP_CumSum || (node->op != OP_Slice && axis >= 0 &&
                                              longest_length(in_dim(node, 0, axis)) <= INT32_MAX);
    if (!from)
        return false;
    Builder b = dialect_at(node);
    Value **inputs = NEW_ARRAY(b.ir->space.scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = node_input(node, i);
        if (!inputs[i] || (node->op == OP_Slice ? i == 0 : i != 1))
            continue;
        if (!is_short && !value_fits(inputs[i], to))
            return false;
        inputs[i] = as_constant_if_known(&b, build_cast_or_source(&b, inputs[i], to));
    }
    Node *twin = build_twin(node, inputs);
    return twin && is_progress(attempt->target, node, twin) && replace_by_twin(node, twin);
}

static bool cast_in_two_steps(Node *node, const Attempt *attempt) {
    Value *x = node_input(node, 0);
    int from = x->type.dtype, via = stand_ins[attempt->variant], to = node->outputs[0]->type.dtype;
    if (via == from || via == to || !dtype_is_arithmetic(from) || !dtype_is_arithmetic(to))
        return false;
    bool is_exact;
    if (via != DT_FLOAT && dtype_is_integer(to))
        /* Integers wrap around, and a float that is out of range has no defined result. */
        is_exact = dtype_is_float(from) ? dtype_fits_in(to, via)
                                        : dtype_bits(via) >= dtype_bits(to) || value_fits(x, via);
    else if (dtype_is_integer(from) && dtype_is_integer(to))
        is_exact = value_fits(x, via) && value_fits(x, to);
    else
        is_exact = value_fits(x, via) || (via == DT_FLOAT && to == DT_BOOL && from != DT_DOUBLE);
    Builder b = dialect_at(node);
    if (!is_exact)
        return false;
    Value *y = build_cast(&b, build_cast_or_source(&b, x, via), to);
    /* The second step may still be a cast to bool, which has a cure of its own. */
    return (to == DT_BOOL || effect_on(attempt->target, y->producer) == EFFECT_NONE) &&
           replace_node(node, y);
}

static bool cast_by_comparison(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *x = node_input(node, 0);
    if (node->outputs[0]->type.dtype != DT_BOOL || x->type.dtype == DT_BOOL ||
        !dtype_is_arithmetic(x->type.dtype))
        return false;
    Builder b = dialect_at(node);
    Value *zero = build_number_like(&b, x, 0);
    Interval interval = interval_of(x);
    if (interval.is_known && interval.low >= 0)
        return replace_node(node, BUILD(&b, Greater, x, zero));
    return replace_node(node, BUILD(&b, Not, BUILD(&b, Equal, x, zero)));
}

static bool cast_by_choice(Node *node, const Attempt *attempt) {
    (void)attempt;
    int to = node->outputs[0]->type.dtype;
    if (in_type(node, 0)->dtype != DT_BOOL || to == DT_BOOL || !dtype_is_arithmetic(to))
        return false;
    Builder b = dialect_at(node);
    Value *one = build_scalar(&b, to, 1), *zero = build_scalar(&b, to, 0);
    Value *chosen = BUILD(&b, Where, node_input(node, 0), one, zero);
    return effect_on(attempt->target, chosen->producer) == EFFECT_NONE &&
           replace_node(node, chosen);
}

/* What opset conversion does for types that an old schema lacks. Variant `i` is the operator's
 * row `i`. Floats are left out, since not every row keeps NaN. */
static bool use_retyping(Node *node, const Attempt *attempt) {
    int dtype = in_type(node, first_data_input(node))->dtype, skipped = 0;
    if (!dtype_is_arithmetic(dtype) ||
        (dtype_is_float(dtype) && node->op != OP_Equal && node->op != OP_IsNaN))
        return false;
    for (const Retyping *row = retypings; row->apply; row++)
        if (row->op == node->op && skipped++ == attempt->variant)
            return row->apply(node, attempt->goal);
    return false;
}

enum { STAND_INS = COUNT_OF(stand_ins), MOST_RETYPINGS = 2 };

const Cure types_cures[] = {
    {OP_CumSum, "change-index-type", retype_indices, 0},
    {OP_Gather, "change-index-type", retype_indices, 0},
    {OP_GatherElements, "change-index-type", retype_indices, 0},
    {OP_Scatter, "change-index-type", retype_indices, 0},
    {OP_ScatterElements, "change-index-type", retype_indices, 0},
    {OP_Slice, "change-index-type", retype_indices, 0},
    {OP_Cast, "cast-to-comparison", cast_by_comparison, 0},
    {OP_Cast, "cast-in-two-steps", cast_in_two_steps, STAND_INS},
    {OP_Cast, "cast-to-where", cast_by_choice, 0},
    {OP_ConstantOfShape, "change-type", fill_in_stand_in, STAND_INS},
    {ANY_CURED_OP, "change-type", compute_in_stand_in, STAND_INS},
    {ANY_CURED_OP, "change-type", compute_in_float32, 0},
    {0},
};

/* These come after all other cures. */
const Cure type_detours_cures[] = {
    {ANY_CURED_OP, "change-type", detour_through_float32, 0},
    {ANY_CURED_OP, "decompose", use_retyping, MOST_RETYPINGS},
    {0},
};
