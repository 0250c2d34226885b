/* Formulas that multiply by a mask turn Inf into NaN, so they keep away from it. */
#pragma once

#include "ops/ops.h"

bool is_finite_tensor(const Tensor *tensor);
/* Whether the steps since the last layer can make Inf or NaN from finite inputs, or look for them.
 * A model often has a Where or Max for the very purpose of discarding those. */
bool deals_in_infinities(const Value *value);
