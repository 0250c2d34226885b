/* What the conditions on OpenCV need to know beyond the common facts. */
#pragma once

#include "targets/condition.h"

extern const Fact opencv_facts[];
