/* What TVM's frontends know of a value as they import a model, for the conditions of its limits. */
#include "targets/tvm_facts.h"

#include <math.h>

#include "ops/resize.h"

#define FACT(name) static Datum name(const Subject *subject, Datum x)
#define ONLY(form) (1U << (form))

enum { MAX_STEPS = 256 };

static const Datum unknown;

static bool has_known_numbers(const Value *value) {
    return value->known && value->known->dtype != DT_SYMBOLIC;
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
        return first == RELAX_SHAPE && all_lists && in_rank(node, 1) == 0 ? RELAX_SIZE : otherwise;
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
    static const Op followed[] = {
        OP_Abs, OP_Add, OP_And, OP_Cast, OP_CastLike, OP_Concat, OP_ConstantOfShape, OP_Div,
        OP_Equal, OP_Gather, OP_Greater, OP_GreaterOrEqual, OP_Identity, OP_Less, OP_LessOrEqual,
        OP_Log, OP_Max, OP_Mean, OP_Min, OP_Mod, OP_Mul, OP_Neg, OP_Or, OP_Pow, OP_Range,
        OP_Reshape, OP_Slice, OP_Squeeze, OP_Sub, OP_Sum, OP_Transpose, OP_Unsqueeze, OP_Where,
        OP_Xor};
    for (size_t i = 0; i < COUNT_OF(followed); i++)
        if (followed[i] == op)
            return true;
    return false;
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
    int steps_left = MAX_STEPS;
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

FACT(takes_shapes) {
    (void)x;
    switch (subject->node->op) {
    case OP_Cast:
    case OP_CastLike:
    case OP_Concat:
    case OP_ConstantOfShape:
    case OP_Equal:
    case OP_Expand:
    case OP_Gather:
    case OP_Reshape:
    case OP_Resize:
    case OP_Shape:
    case OP_Slice:
    case OP_Squeeze:
    case OP_Where:
        return datum_number(1);
    default:
        return datum_number(0);
    }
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
    int steps_left = MAX_STEPS;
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
    {"held_as", OF_OPERAND, form_of},
    {"from_initializer", OF_OPERAND, from_initializer},
    {"rounds_size", OF_NODE, rounds_size},
    {"takes_shapes", OF_NODE, takes_shapes},
    {0},
};
