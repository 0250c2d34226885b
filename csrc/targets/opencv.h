/* What the conditions on OpenCV need to know beyond the common facts. */
#pragma once

#include "targets/condition.h"

extern const Fact opencv_facts[];

/* Whether a float value is known to hold whole numbers only. */
bool is_whole_value(const Value *value);
