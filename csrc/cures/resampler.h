/* Where a Resize reads its input, worked out ahead of time. */
#pragma once

#include "cures/cures.h"
#include "lower/resample.h"

typedef enum Filter { NEAREST, LINEAR, CUBIC, FILTER_COUNT } Filter;
typedef enum Placement {
    HALF_PIXEL,
    ASYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    /* No cure turns a node to one of the rest. */
    HALF_PIXEL_SYMMETRIC,
    TF_HALF_PIXEL,
    CROP,
    PLACEMENT_COUNT
} Placement;
typedef enum Rounding { PREFER_FLOOR, FLOOR, PREFER_CEIL, CEIL, ROUNDING_COUNT } Rounding;

typedef struct Method {
    Filter filter;
    Placement placement;
    Rounding rounding;
    bool antialiases;
} Method;

typedef struct ResizedAxis {
    Dim from, to;
    int64_t before, after; /* the same, or 0 unless every source position can be worked out */
    float scale;           /* 0 if unknown */
    float start, end;      /* of the region of interest */
    bool is_kept;
    bool scale_is_ratio; /* of the two sizes */
} ResizedAxis;

typedef struct Resampler {
    Node *node;
    Method method;
    int rank;
    ResizedAxis axes[MAX_RANK];
} Resampler;

/* Replaces an Upsample, or a Resize of opset 10, by one of opset 11 and returns that, or NULL. */
Node *as_modern_resize(Node *node);
/* Does so too, so `node` in the result is the one to go on with. False if it is unfit, or keeps the
 * aspect ratio. */
bool read_resampler(Node *node, Resampler *r);
void write_method(Node *node, Method method);

/* Whether two resamplers between the same sizes give the same result. `same_scales` vouches for
 * scales that are known only at run time. */
bool samples_alike(const Resampler *a, const Resampler *b, bool same_scales);
/* How often the axis repeats each element, or 0 if it does anything else. */
int64_t repeat_count(const Resampler *r, int along);

/* For each position of the output, `count` positions of the input and their weights. */
typedef struct TapTable {
    int64_t count;
    int64_t *pixels;
    double *weights;
    bool *is_outside; /* for each position of the output: whether it is extrapolated */
} TapTable;
/* In the scratch arena. False if the axis is not static, or the table would be large. */
bool tabulate_taps(const Resampler *r, int along, TapTable *table);
