/* GridSample's spellings: the standard operator in two versions, and three custom ones. */
#include "lower/interpolation.h"

enum { STANDARD_SINCE = 16, NEW_WORDS_SINCE = 20, CHOICES = 3 };

static const char *const old_modes[CHOICES] = {"bilinear", "nearest", "bicubic"};
static const char *const new_modes[CHOICES] = {"linear", "nearest", "cubic"};
static const char *const paddings[CHOICES] = {"zeros", "border", "reflection"};

static bool has_numbered_attributes(Op op) {
    return op == OP_MmcvGridSampler || op == OP_MmdeployGridSampler;
}

bool is_grid_sample(const Node *node) {
    return node->op == OP_GridSample || node->op == OP_MsGridSample ||
           has_numbered_attributes(node->op);
}

static int64_t position_of(const char *word, const char *const *words) {
    for (int i = 0; i < CHOICES; i++)
        if (same_string(word, words[i]))
            return i;
    return -1;
}

static bool read_sampling(const Node *node, Sampling *sampling) {
    sampling->align_corners = node_int(node, "align_corners", 0) != 0;
    if (has_numbered_attributes(node->op)) {
        sampling->mode = node_int(node, "interpolation_mode", 0);
        sampling->padding = node_int(node, "padding_mode", 0);
    } else {
        const char *mode = node_string(node, "mode", "linear");
        sampling->mode = max_int(position_of(mode, old_modes), position_of(mode, new_modes));
        sampling->padding = position_of(node_string(node, "padding_mode", "zeros"), paddings);
    }
    return sampling->mode >= 0 && sampling->mode < CHOICES && sampling->padding >= 0 &&
           sampling->padding < CHOICES;
}

/* All three attributes are written, because the plugins have no defaults. */
static void respell(Node *node, Op op, int opset, Sampling sampling) {
    Ir *ir = node_ir(node);
    node->attr_count = 0;
    node_set_op(node, op, opset);
    node_set_attr(node, attr_int(ir, "align_corners", sampling.align_corners));
    if (has_numbered_attributes(op)) {
        node_set_attr(node, attr_int(ir, "interpolation_mode", sampling.mode));
        node_set_attr(node, attr_int(ir, "padding_mode", sampling.padding));
    } else {
        bool new_words = op == OP_GridSample && opset >= NEW_WORDS_SINCE;
        node_set_attr(node,
                      attr_string(ir, "mode", (new_words ? new_modes : old_modes)[sampling.mode]));
        node_set_attr(node, attr_string(ir, "padding_mode", paddings[sampling.padding]));
    }
    ir_note_change(ir, "respell-grid-sample");
}

static const Op spellings[] = {[SPELLING_ANY] = OP_MsGridSample,
                               [SPELLING_MICROSOFT] = OP_MsGridSample,
                               [SPELLING_MMDEPLOY] = OP_MmdeployGridSampler,
                               [SPELLING_MMCV] = OP_MmcvGridSampler,
                               [SPELLING_DECOMPOSE] = OP_Unknown};

static Op choose_operator(const Node *node, Goal goal) {
    bool is_custom = node->op != OP_GridSample, is_asked = goal.grid_sample != SPELLING_ANY;
    if (goal.opset >= STANDARD_SINCE && goal.grid_sample != SPELLING_DECOMPOSE)
        return is_custom && (!goal.is_asked || goal.opset > NEWEST_OPSET) ? node->op
                                                                          : OP_GridSample;
    return is_custom && !is_asked ? node->op : spellings[goal.grid_sample];
}

/* What is not known is left to the runtime. */
static bool can_serve(Op op, int opset, const Node *node, Sampling sampling) {
    if (op == OP_GridSample && opset >= NEW_WORDS_SINCE)
        return true;
    /* The TensorRT plugins run bicubic as bilinear, without a word. */
    if (op == OP_Unknown || (has_numbered_attributes(op) && sampling.mode == SAMPLE_CUBIC))
        return false;
    for (int i = 0; i < 2; i++) {
        int dtype = in_type(node, i)->dtype;
        bool is_taken = !dtype || dtype == DT_FLOAT ||
                        (dtype == DT_FLOAT16 && !has_numbered_attributes(op)) ||
                        (dtype != DT_DOUBLE && op == OP_GridSample);
        if (!is_taken || (in_rank(node, i) >= 0 && in_rank(node, i) != 4))
            return false;
    }
    return true;
}

bool respell_grid_sample(Node *node, Spelling spelling) {
    Op op = spellings[spelling];
    Sampling sampling;
    if (op == node->op || !read_sampling(node, &sampling))
        return false;
    if (spelling == SPELLING_DECOMPOSE)
        return !decompose_grid_sample(node, sampling);
    if (!can_serve(op, node->opset, node, sampling))
        return false;
    respell(node, op, node->opset, sampling);
    return true;
}

const char *lower_grid_sample(Node *node, Goal goal) {
    Op op = choose_operator(node, goal);
    if (op == node->op && (op != OP_GridSample || node->schema == schema_at(op, goal.opset))) {
        node_set_op(node, op, goal.opset);
        return NULL;
    }
    Sampling sampling;
    if (node->fault)
        return node->fault_message;
    if (!read_sampling(node, &sampling))
        return "its mode or padding is unknown";
    if (!can_serve(op, goal.opset, node, sampling))
        return decompose_grid_sample(node, sampling);
    respell(node, op, goal.opset, sampling);
    return op == OP_GridSample ? settle_types(node, goal) : NULL;
}
