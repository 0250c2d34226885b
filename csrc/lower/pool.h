/* The windows of a pool, or of a Conv whose kernel_shape is written out. */
#pragma once

#include "lower/coordinates.h"

enum { MAX_UNROLLED_TAPS = 256 };

/* One spatial axis of a pool. */
typedef struct Window {
    int64_t kernel, stride, dilation, extent, before, after;
    /* The padding at the end with which rounding down gives the same windows. */
    int64_t reach;
    /* Whether rounding up may start a window in the padding at the end. Opset 22 and PyTorch drop
     * that window; older runtimes keep it. */
    bool may_drop;
} Window;

typedef struct Pool {
    Window axes[MAX_RANK];
    int count;
    bool is_dilated, may_drop, overhangs;
} Pool;

static inline bool pads_to_same(const Node *node) {
    return after_prefix(node_string(node, "auto_pad", ""), "SAME") != NULL;
}

const char *read_pool(const Node *node, Pool *pool);
/* False if the padding depends on a size that is not known. */
bool read_padding(const Node *node, int axis, int count, Window *window);

/* As strided slices. */
const char *decompose_pool(Node *node, const Pool *pool);
/* Trades ceil_mode for padding, which all runtimes treat alike. */
const char *round_pool_down(Node *node, Pool *pool);
