/* What the descriptions of Rockchip's two toolkits share. */
#pragma once

#include "targets/description.h"

/* settled(v)    whether the value is a constant once the model's inputs have fixed sizes
 * pattern()     'gelu', 'mish' or 'norm' for a node that the toolkit fuses into one, or else ''
 * cpu_kernel()  whether the chip's runtime can run the node's operator on the CPU */
extern const Fact rknn_facts[];

#define NEEDS_FIXED_SIZES                                                                          \
    "it compiles only for fixed sizes; give them with --input-shape, as in x:1,3,640,640"
