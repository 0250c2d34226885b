/* What the descriptions of Rockchip's two toolkits share. */
#pragma once

#include "targets/description.h"

/* attention_keys()  of a Softmax between two products, the second factor of the first
 * cpu_kernel()      whether the chip's runtime can run the node's operator on the CPU
 * pattern()         'gelu', 'mish' or 'norm' for a node that is fused into one of these, or ''
 * settled(v)        whether the value is a constant once the model's inputs have fixed sizes */
extern const Fact rknn_facts[];

#define NEEDS_FIXED_SIZES                                                                          \
    "it compiles only for fixed sizes; give them with --input-shape, as in x:1,3,640,640"
