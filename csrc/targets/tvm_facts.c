/* What TVM's frontends know of a value as they import a model, for the conditions of its limits. */
#include "targets/tvm_facts.h"

#include <math.h>

#include "ops/resize.h"
#include "targets/target.h"
#include "targets/words.h"

#define FACT(name) static Datum name(const Subject *subject, Datum x)
#define IS_AMONG(op, ops) is_among(op, ops, COUNT_OF(ops))
#define ONLY(form) (1U << (form))

static const Datum unknown;

static bool is_among(Op op, const Op *ops, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ops[i] == op)
            return true;
    return false;
}

static bool has_known_numbers(const Value *value) {
    return value->known && value->known->dtype != DT_SYMBOLIC;
}

/* Up to 0.25, a list of one index gives a size too. */
static bool gathers_one_size(const Node *gather) {
    const Target *target = node_ir(gather)->target;
    Version version;
    return in_rank(gather, 1) == 0 ||
           (type_count(in_type(gather, 1)) == 1 && target && target->runtime == &tvm_runtime &&
            parse_version(target->known_release->version, &version) &&
            releases_include("..0.25", version));
}

/* `forms` has a bit for the form of each input. */
static RelaxForm form_from_inputs(const Node *node, RelaxForm first, unsigned forms) {
    const Value *result = node->outputs[0];
    bool all_constant = forms == ONLY(RELAX_CONSTANT);
    bool all_lists = !(forms & ~(ONLY(RELAX_CONSTANT) | ONLY(RELAX_SHAPE)));
    RelaxForm otherwise = all_constant ? RELAX_CONSTANT : RELAX_TENSOR;
    switch (node->op) {
    case OP_Identity:
        return first;
    case OP_Gather:
        return first == RELAX_SHAPE && all_lists && gathers_one_size(node) ? RELAX_SIZE : otherwise;
    case OP_Squeeze:
        return first == RELAX_SHAPE ? RELAX_SIZE : otherwise;
    case OP_Unsqueeze:
        return first == RELAX_SIZE ? RELAX_SHAPE : otherwise;
    case OP_Concat:
        return all_lists && result->type.dtype == DT_INT64 && type_has_rank(&result->type, 1)
                   ? RELAX_SHAPE
                   : otherwise;
    case OP_Slice:
        if (first != RELAX_SHAPE)
            return RELAX_TENSOR;
        return has_known_numbers(result) ? RELAX_CONSTANT : RELAX_SHAPE;
    case OP_Reshape:
        return first == RELAX_SHAPE && dim_is(in_scalar(node, 1), -1) ? RELAX_SHAPE : otherwise;
    case OP_Cast:
    case OP_CastLike:
        if (first == RELAX_SHAPE)
            return has_known_numbers(node_input(node, 0)) ? RELAX_CONSTANT : RELAX_TENSOR;
        return first;
    case OP_Equal:
        return all_lists ? RELAX_CONSTANT : RELAX_TENSOR;
    case OP_Where:
        return all_lists && !all_constant ? RELAX_SHAPE : otherwise;
    case OP_ConstantOfShape:
        return all_lists && type_has_rank(&result->type, 1) && type_count(&result->type) >= 0
                   ? RELAX_CONSTANT
                   : RELAX_TENSOR;
    case OP_Add:
    case OP_Sub:
    case OP_Mul:
    case OP_Div:
    case OP_Mod:
    case OP_Neg:
        return all_constant || (forms & (ONLY(RELAX_TENSOR) | ONLY(RELAX_SHAPE))) ? otherwise
                                                                                  : RELAX_SIZE;
    default:
        return otherwise;
    }
}

/* Those that it computes itself for constant inputs, or follows for sizes. */
static bool is_followed(Op op) {
    static const Op followed[] = {OP_Abs,
                                  OP_Add,
                                  OP_And,
                                  OP_Cast,
                                  OP_CastLike,
                                  OP_Concat,
                                  OP_ConstantOfShape,
                                  OP_Div,
                                  OP_Equal,
                                  OP_Gather,
                                  OP_Greater,
                                  OP_GreaterOrEqual,
                                  OP_Identity,
                                  OP_Less,
                                  OP_LessOrEqual,
                                  OP_Log,
                                  OP_Max,
                                  OP_Mean,
                                  OP_Min,
                                  OP_Mod,
                                  OP_Mul,
                                  OP_Neg,
                                  OP_Or,
                                  OP_Pow,
                                  OP_Range,
                                  OP_Reshape,
                                  OP_Slice,
                                  OP_Squeeze,
                                  OP_Sub,
                                  OP_Sum,
                                  OP_Transpose,
                                  OP_Unsqueeze,
                                  OP_Where,
                                  OP_Xor};
    return IS_AMONG(op, followed);
}

static RelaxForm form_within(const Value *value, int *steps_left) {
    const Node *node = value->producer;
    if (!node)
        return value->initializer ? RELAX_CONSTANT : RELAX_TENSOR;
    if (node->fault || --*steps_left < 0)
        return RELAX_UNKNOWN;
    if (node->op == OP_Constant || node->op == OP_SequenceLength)
        return RELAX_CONSTANT;
    if (node->op == OP_Shape)
        return RELAX_SHAPE;
    if (!is_followed(node->op))
        return RELAX_TENSOR;
    RelaxForm first = RELAX_UNKNOWN;
    unsigned forms = 0;
    for (int i = 0; i < (node->op == OP_CastLike ? 1 : node->input_count); i++) {
        if (!node_input(node, i))
            continue;
        RelaxForm form = form_within(node_input(node, i), steps_left);
        if (form == RELAX_TENSOR || form == RELAX_UNKNOWN)
            return form;
        first = i ? first : form;
        forms |= ONLY(form);
    }
    return form_from_inputs(node, first, forms);
}

RelaxForm relax_form(const Value *value) {
    int steps_left = MAX_RELAX_STEPS;
    return form_within(value, &steps_left);
}

FACT(form_of) {
    (void)subject;
    static const char *const words[] = {[RELAX_CONSTANT] = "constant",
                                        [RELAX_SIZE] = "size",
                                        [RELAX_SHAPE] = "shape",
                                        [RELAX_TENSOR] = "tensor"};
    RelaxForm form = relax_form(x.operand);
    return form == RELAX_UNKNOWN ? unknown : datum_word(words[form]);
}

static unsigned input_forms(const Node *node) {
    unsigned forms = 0;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i))
            forms |= ONLY(relax_form(node_input(node, i)));
    return forms;
}

static bool takes_shape_at(const Node *node, int index, unsigned forms) {
    static const Op anywhere[] = {OP_Cast,  OP_CastLike, OP_ConstantOfShape, OP_Gather, OP_Reshape,
                                  OP_Shape, OP_Where};
    switch (node->op) {
    case OP_Concat:
    case OP_Equal:
        return !(forms & ONLY(RELAX_TENSOR));
    case OP_Slice:
        return index > 0 || !(forms & ONLY(RELAX_TENSOR));
    case OP_Expand:
    case OP_Resize:
        return index > 0;
    case OP_Squeeze:
        return index == 0;
    default:
        return IS_AMONG(node->op, anywhere);
    }
}

static bool takes_size_at(const Node *node, int index, unsigned forms) {
    static const Op anywhere[] = {OP_Cast,  OP_CastLike,   OP_Identity, OP_Neg,
                                  OP_Range, OP_Reciprocal, OP_Unsqueeze};
    static const Op arithmetic[] = {OP_Add, OP_Div, OP_Mod, OP_Mul, OP_Sub};
    static const Op beside_tensor[] = {OP_Equal, OP_Greater,     OP_GreaterOrEqual,
                                       OP_Less,  OP_LessOrEqual, OP_Pow};
    bool has_tensor = forms & (ONLY(RELAX_TENSOR) | ONLY(RELAX_UNKNOWN));
    if (IS_AMONG(node->op, arithmetic))
        return has_tensor || type_count(&node->outputs[0]->type) == 1;
    if (IS_AMONG(node->op, beside_tensor))
        return has_tensor;
    return IS_AMONG(node->op, anywhere) ||
           (index && (node->op == OP_Slice || node->op == OP_Trilu));
}

bool needs_tensor_at(const Node *node, int index) {
    RelaxForm form = node_input(node, index) ? relax_form(node_input(node, index)) : RELAX_UNKNOWN;
    if (node->subgraph_count || !node_output(node, 0))
        return false;
    return (form == RELAX_SHAPE && !takes_shape_at(node, index, input_forms(node))) ||
           (form == RELAX_SIZE && !takes_size_at(node, index, input_forms(node)));
}

FACT(needs_tensor) {
    (void)x;
    for (int i = 0; i < subject->node->input_count; i++)
        if (needs_tensor_at(subject->node, i))
            return datum_number(1);
    return datum_number(0);
}

bool bound_is_outside(Dim bound, Dim size) {
    if (!dim_is_constant(bound))
        return dim_at_most(bound, 0);
    return dim_at_most(bound, -1) || dim_at_least(bound, INT32_MAX) ||
           (dim_is_constant(size) && dim_le(dim_add_int(size, 1), bound));
}

/* Of a Slice. Relax trusts all bounds to lie within the axes as soon as one is symbolic. */
FACT(overruns) {
    (void)x;
    const Node *node = subject->node;
    DimList bounds[] = {sizes_listed_in(node_input(node, 1)), sizes_listed_in(node_input(node, 2))};
    Ints axes = node_list(node, "axes", 3);
    bool is_symbolic = false, is_outside = false;
    for (size_t side = 0; side < COUNT_OF(bounds); side++)
        for (int i = 0; i < bounds[side].count; i++) {
            Dim bound = bounds[side].items[i];
            int64_t axis = ints_at(axes, i, i);
            is_symbolic |= !dim_is_constant(bound);
            is_outside |= axis > -MAX_RANK && axis < MAX_RANK &&
                          bound_is_outside(bound, in_dim(node, 0, (int)axis));
        }
    return datum_number(is_symbolic && is_outside);
}

/* Of an Expand: whether it leaves a size to the input, by a 1 or by a list that is too short. */
FACT(keeps_size) {
    (void)x;
    const Node *node = subject->node;
    DimList sizes = sizes_listed_in(node_input(node, 1));
    for (int from_end = 1; sizes.items && from_end <= in_rank(node, 0); from_end++)
        if (from_end > sizes.count || (dim_is(sizes.items[sizes.count - from_end], 1) &&
                                       !dim_is(in_dim(node, 0, -from_end), 1)))
            return datum_number(1);
    return datum_number(0);
}

FACT(measures_range) {
    (void)x;
    const Node *node = subject->node;
    return datum_number(node_input(node, 0) && node_output(node, 0) &&
                        type_count(&node->outputs[0]->type) == 1 &&
                        limit_behind(node_input(node, 0)));
}

FACT(sizes_clash) {
    (void)x;
    const Node *node = subject->node;
    for (int from_end = 1; from_end <= matched_rank(node); from_end++) {
        int leader = leading_input(node, from_end);
        for (int i = 0; i < node->input_count; i++)
            if (input_clashes(node, i, leader, from_end))
                return datum_number(1);
    }
    return datum_number(0);
}

static bool needs_shape_within(const Value *value, int *steps_left) {
    FOR_USES (use, value) {
        const Node *reader = use->node;
        if (reader == reader->graph->exit || reader->op == OP_Shape || --*steps_left < 0)
            continue;
        bool passes_on = reader->input_count == 1 && node_output(reader, 0) &&
                         node_has_flag(reader, RULE_ELEMENTWISE);
        if (!passes_on || needs_shape_within(reader->outputs[0], steps_left))
            return true;
    }
    return false;
}

/* Whether more than functions of single elements are applied to it. */
FACT(is_computed_on) {
    (void)subject;
    int steps_left = MAX_RELAX_STEPS;
    return datum_number(needs_shape_within(x.operand, &steps_left));
}

static bool reads_initializer(const Value *value, int *steps_left) {
    const Node *node = value->producer;
    if (!node)
        return value->initializer != NULL;
    for (int i = 0; node->op != OP_Shape && i < node->input_count && --*steps_left >= 0; i++)
        if (node_input(node, i) && reads_initializer(node_input(node, i), steps_left))
            return true;
    return false;
}

/* Whether Relay would fold the value, were it not for an initializer that it is computed from. */
FACT(from_initializer) {
    (void)subject;
    int steps_left = MAX_RELAX_STEPS;
    return datum_number((x.operand->initializer || is_fixed_value(x.operand)) &&
                        reads_initializer(x.operand, &steps_left));
}

/* Of a Resize: whether a scale gives an axis a size that has to be rounded. */
FACT(rounds_size) {
    (void)x;
    const Node *node = subject->node;
    const Tensor *scales = value_tensor(resize_scales(node));
    for (int i = 0; scales && scales->count == in_rank(node, 0) && i < scales->count; i++) {
        int64_t size;
        if (!dim_value(in_dim(node, 0, i), &size))
            continue;
        float scaled = (float)size * (float)tensor_double(scales, i);
        if (scaled != floorf(scaled))
            return datum_number(1);
    }
    return datum_number(0);
}

const Fact tvm_facts[] = {
    {"computed_on", OF_OPERAND, is_computed_on},
    {"held_as", OF_OPERAND, form_of},
    {"from_initializer", OF_OPERAND, from_initializer},
    {"keeps_size", OF_NODE, keeps_size},
    {"measures_range", OF_NODE, measures_range},
    {"needs_tensor", OF_NODE, needs_tensor},
    {"overruns", OF_NODE, overruns},
    {"rounds_size", OF_NODE, rounds_size},
    {"sizes_clash", OF_NODE, sizes_clash},
    {0},
};
