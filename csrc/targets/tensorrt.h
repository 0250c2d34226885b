/* What the files on TensorRT share. */
#pragma once

#include "targets/description.h"

/* The releases that read int64 as int32. */
#define TENSORRT_WITHOUT_INT64 "..8.6"

extern const Limit tensorrt_limits[];
extern const Fact tensorrt_facts[];
