/* Recognising a value whose channels are the pixels of each block of an image, however written. */
#pragma once

#include "cures/pieces.h"

enum { MAX_SPATIAL = 3 };

typedef struct Mosaic {
    Value *image;
    int spatial;
    int64_t block[MAX_SPATIAL], area;
    /* The blocks cover this part of each axis. An end of -1 is that of the last whole block. */
    int64_t start[MAX_SPATIAL], end[MAX_SPATIAL];
    /* For each channel, the image's channel times `area`, plus the position in the block. */
    int64_t *places;
    int64_t channels;
    bool is_in_the_way; /* the target objects to a node that makes it */
} Mosaic;

/* From a Concat of Slices, a SpaceToDepth, or a Transpose between reshapes. */
bool read_mosaic(const Target *target, Value *value, Mosaic *mosaic);
/* The part of the image that the blocks cover. */
Value *build_covered_part(Builder *b, const Mosaic *mosaic);
