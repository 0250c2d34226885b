#pragma once

#include "ops/ops.h"

enum { RESIZE_ROI = 1, RESIZE_SCALES = 2, RESIZE_SIZES = 3 };

/* Whichever of the two a Resize or Upsample goes by; the other is NULL. An empty tensor counts as
 * omitted, which is how opset 11 writes that. */
Value *resize_scales(const Node *node);
Value *resize_sizes(const Node *node);

/* Keys' kernel with coefficient `a`, for distances up to 2. */
double cubic_weight(double distance, double a);

bool evaluate_resize(Eval *eval);
