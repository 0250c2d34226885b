/* Resize, from opset 11 on, as gathers and weighted sums along one axis at a time. */
#pragma once

#include "lower/coordinates.h"
#include "ops/resize.h"

static inline bool resize_transform_is(const Node *node, const char *transform) {
    return node_string_is(node, "coordinate_transformation_mode", "half_pixel", transform);
}

static inline bool resize_mode_is(const Node *node, const char *mode) {
    return node_string_is(node, "mode", "nearest", mode);
}

static inline bool resize_keeps_aspect_ratio(const Node *node) {
    return resize_sizes(node) &&
           !node_string_is(node, "keep_aspect_ratio_policy", "stretch", "stretch");
}

/* These need a sound node whose input has a known rank. */

/* Where an axis comes in the node's sizes or scales, or -1 if it does not. */
int resize_list_index(const Node *node, int axis);
bool leaves_alone(const Node *node, int axis);
/* The factor by which an axis is stretched, if it is known and gives a whole size. Otherwise 0. */
double exact_scale(const Node *node, int axis);
/* The float32 scale and the int64 output size of an axis that is listed, as scalars. */
typedef struct Stretch {
    Value *scale, *size;
} Stretch;
Stretch build_stretch(Builder *b, const Node *node, int axis);

const char *decompose_resize(Node *node);
