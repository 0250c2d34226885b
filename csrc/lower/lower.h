/* Bringing every node to one opset. */
#pragma once

#include "ops/builder.h"

/* How to write GridSample where the opset lacks it. */
typedef enum Spelling {
    SPELLING_ANY, /* a custom one stays as it is; a standard one becomes com.microsoft */
    SPELLING_MICROSOFT,
    SPELLING_MMDEPLOY,
    SPELLING_MMCV
} Spelling;

typedef struct Goal {
    int opset;
    Spelling grid_sample;
} Goal;

/* Returns whether anything changed. Fails with ONNXFIX_CANNOT_CONVERT, listing every node that
 * cannot be expressed. */
bool lower_model(Ir *ir, Goal goal);

bool is_grid_sample(const Node *node);
/* Returns why it cannot, or NULL. */
const char *lower_grid_sample(Node *node, Goal goal);
