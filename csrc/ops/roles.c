#include "ops/roles.h"

/* A bit for each operand. The last one also stands for all after it. */
enum { FIRST = 1, SECOND = 2, THIRD = 4, NINTH = 1 << 8, LAST_BIT = 15, ALL = 0xFFFF };

static const struct {
    Role role;
    uint16_t operands, indices;
} roles[OP_COUNT] = {
    [OP_Identity] = {ROLE_MOVES, FIRST, 0},
    [OP_Reshape] = {ROLE_MOVES, FIRST, 0},
    [OP_Flatten] = {ROLE_MOVES, FIRST, 0},
    [OP_Squeeze] = {ROLE_MOVES, FIRST, 0},
    [OP_Unsqueeze] = {ROLE_MOVES, FIRST, 0},
    [OP_Transpose] = {ROLE_MOVES, FIRST, 0},
    [OP_Expand] = {ROLE_MOVES, FIRST, 0},
    [OP_Tile] = {ROLE_MOVES, FIRST, 0},
    [OP_Slice] = {ROLE_MOVES, FIRST, 0},
    [OP_Split] = {ROLE_MOVES, FIRST, 0},
    [OP_Compress] = {ROLE_MOVES, FIRST, 0},
    [OP_ReverseSequence] = {ROLE_MOVES, FIRST, 0},
    [OP_DepthToSpace] = {ROLE_MOVES, FIRST, 0},
    [OP_SpaceToDepth] = {ROLE_MOVES, FIRST, 0},
    [OP_Trilu] = {ROLE_MOVES, FIRST, 0},
    [OP_Relu] = {ROLE_MOVES, FIRST, 0},
    [OP_ReduceMax] = {ROLE_MOVES, FIRST, 0},
    [OP_ReduceMin] = {ROLE_MOVES, FIRST, 0},
    [OP_Pad] = {ROLE_MOVES, FIRST | THIRD, 0},
    [OP_Where] = {ROLE_MOVES, SECOND | THIRD, 0},
    [OP_Concat] = {ROLE_MOVES, ALL, 0},
    [OP_Clip] = {ROLE_MOVES, ALL, 0},
    [OP_Min] = {ROLE_MOVES, ALL, 0},
    [OP_Max] = {ROLE_MOVES, ALL, 0},
    [OP_Gather] = {ROLE_MOVES, FIRST, SECOND},
    [OP_GatherElements] = {ROLE_MOVES, FIRST, SECOND},
    [OP_GatherND] = {ROLE_MOVES, FIRST, SECOND},
    [OP_Scatter] = {ROLE_MOVES, FIRST | THIRD, SECOND},
    [OP_ScatterElements] = {ROLE_MOVES, FIRST | THIRD, SECOND},
    [OP_ScatterND] = {ROLE_MOVES, FIRST | THIRD, SECOND},
    [OP_OneHot] = {ROLE_NONE, 0, FIRST},
    [OP_MsGatherBlockQuantized] = {ROLE_NONE, 0, SECOND},
    [OP_MsEmbedLayerNormalization] = {ROLE_NONE, 0, FIRST | SECOND | NINTH},
    [OP_MsQEmbedLayerNormalization] = {ROLE_NONE, 0, FIRST | SECOND},
    [OP_Cast] = {ROLE_CASTS, FIRST, 0},
    [OP_CastLike] = {ROLE_CASTS, FIRST, 0},
    [OP_Round] = {ROLE_ROUNDS, FIRST, 0},
    [OP_Floor] = {ROLE_ROUNDS, FIRST, 0},
    [OP_Ceil] = {ROLE_ROUNDS, FIRST, 0},
    [OP_Add] = {ROLE_OFFSETS, ALL, 0},
    [OP_Sub] = {ROLE_OFFSETS, ALL, 0},
    [OP_Mul] = {ROLE_SCALES, ALL, 0},
    [OP_Div] = {ROLE_SCALES, ALL, 0},
    [OP_Mod] = {ROLE_SCALES, ALL, 0},
    [OP_Neg] = {ROLE_SCALES, FIRST, 0},
    [OP_Abs] = {ROLE_SCALES, FIRST, 0},
    [OP_Equal] = {ROLE_COMPARES, ALL, 0},
    [OP_Less] = {ROLE_COMPARES, ALL, 0},
    [OP_LessOrEqual] = {ROLE_COMPARES, ALL, 0},
    [OP_Greater] = {ROLE_COMPARES, ALL, 0},
    [OP_GreaterOrEqual] = {ROLE_COMPARES, ALL, 0},
    [OP_ArgMax] = {ROLE_COMPARES, FIRST, 0},
    [OP_ArgMin] = {ROLE_COMPARES, FIRST, 0},
    [OP_NonZero] = {ROLE_COMPARES, FIRST, 0},
    [OP_Shape] = {ROLE_MEASURES, FIRST, 0},
    [OP_Size] = {ROLE_MEASURES, FIRST, 0},
};

Role operand_role(const Node *node, int index) {
    unsigned bit = 1U << min_int(index, LAST_BIT);
    if (!node_input(node, index))
        return ROLE_NONE;
    if (roles[node->op].indices & bit)
        return ROLE_INDEXES;
    bool reduces = roles[node->op].indices && !node_string_is(node, "reduction", "none", "none");
    return (roles[node->op].operands & bit) && !reduces ? roles[node->op].role : ROLE_NONE;
}

bool node_passes_values(const Node *node) {
    return !node->fault && (node->body || node->op == OP_If || node->op == OP_Loop ||
                            (node->op == OP_Scan && node->opset >= 9));
}

Graph *node_inner_graph(const Node *node, int index) {
    if (node->body)
        return index ? NULL : node->body;
    return index < node->subgraph_count ? node->subgraphs[index].graph : NULL;
}

double largest_exact_integer(int dtype) {
    static const double largest[] = {
        [DT_BFLOAT16] = 0x1p8, [DT_FLOAT16] = 0x1p11, [DT_FLOAT] = 0x1p24, [DT_DOUBLE] = 0x1p53};
    return dtype_is_float(dtype) ? largest[dtype] : 0;
}
