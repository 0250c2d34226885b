/* Reading an image between its pixels, with standard operators of opset 11. */
#pragma once

#include "lower/coordinates.h"

/* MMDeploy and MMCV number these in the same order. */
enum { SAMPLE_LINEAR, SAMPLE_NEAREST, SAMPLE_CUBIC };
enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION };

typedef struct Sampling {
    int64_t mode, padding, align_corners;
} Sampling;

/* Whether `interpolate` can unroll the pixels that one point mixes. */
bool can_interpolate(Sampling sampling, int spatial_rank);

/* `image` is [N, C, spatial...], and `places` has an [N, 1, P] value, in pixels, for each spatial
 * axis. They have the image's type unless the mode is nearest. The result is [N, C, P]. */
Value *interpolate(Builder *b, Value *image, Values places, Sampling sampling);

/* [N, ...] as [N, 1, P]. */
Value *as_points(Builder *b, Value *x);

const char *decompose_grid_sample(Node *node, Sampling sampling);
