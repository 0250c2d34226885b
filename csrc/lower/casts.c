/* Conversions between element types. */
#include "lower/lower.h"

enum {
    FIRST_FLOAT8 = 17,
    FLOAT8_E4M3FNUZ = 18,
    LAST_FLOAT8 = 20,
    FLOAT8_E5M2FNUZ = 20,
    FLOAT8_E8M0 = 24
};

static const char *saturate_down(Node *node, Goal goal) {
    (void)goal;
    int dtype = node->outputs[0]->type.dtype;
    if (dtype && (dtype < FIRST_FLOAT8 || dtype > LAST_FLOAT8))
        node_remove_attr(node, "saturate");
    return NULL;
}

/* Before opset 24, saturating to a type without infinities may turn those into NaN. */
static const char *round_mode_down(Node *node, Goal goal) {
    (void)goal;
    enum { BEYOND_FLOAT8 = 61440 };
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int dtype = node->outputs[0]->type.dtype;
    if (dtype && dtype != FLOAT8_E8M0)
        node_remove_attr(node, "round_mode");
    if ((dtype == FLOAT8_E4M3FNUZ || dtype == FLOAT8_E5M2FNUZ) && dtype_is_float(x->type.dtype) &&
        node_int(node, "saturate", 1)) {
        Value *least = build_number_like(&b, x, -BEYOND_FLOAT8);
        node_set_input(node, 0, BUILD(&b, Clip, x, least, build_number_like(&b, x, BEYOND_FLOAT8)));
    }
    return NULL;
}

static const char *decompose_cast_like(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int dtype = in_type(node, 1)->dtype;
    if (!dtype)
        return "the type of its second input must be known";
    return replace_outputs(node, VALUES(build_cast(&b, node_input(node, 0), dtype)));
}

/* A Cast between integers of one width wraps around, which keeps the bits. */
static const char *decompose_bit_cast(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int from = in_type(node, 0)->dtype, to = node->outputs[0]->type.dtype;
    bool integers = dtype_is_integer(from) && dtype_is_integer(to);
    if (!from || (from != to && (!integers || dtype_bits(from) != dtype_bits(to))))
        return "before opset 26, only integers can be read as another type";
    return replace_outputs(node, VALUES(build_cast(&b, node_input(node, 0), to)));
}

const Lowering casts_lowerings[] = {
    {OP_BitCast, 26, decompose_bit_cast, NULL, 7, "between integer types only"},
    {OP_Cast, 19, saturate_down, NULL, 0, NULL},
    {OP_Cast, 24, round_mode_down, NULL, 0, NULL},
    {OP_CastLike, 15, decompose_cast_like, NULL, 7, "the target type must be known"},
    {OP_CastLike, 19, saturate_down, NULL, 0, NULL},
    {OP_CastLike, 24, round_mode_down, NULL, 0, NULL},
    {0},
};
