/* What the files on TensorRT share. */
#pragma once

#include "targets/description.h"

extern const Limit tensorrt_limits[];
extern const Fact tensorrt_facts[];
