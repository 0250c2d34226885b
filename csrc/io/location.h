/* Finding the file that a tensor's `location` names, which must not lie outside the model's folder.
 * No answer depends on what exists out there, because the asker may be a stranger who reads a log.
 */
#pragma once

#include "base/system.h"

typedef struct Located {
    const char *path;    /* without links; NULL if there is a problem */
    const char *problem; /* in the arena */
    bool is_direct;      /* it lies where a runtime looks, and no link leads there */
} Located;

/* `model` is the model's resolved folder and its own name, link or not. */
Located locate_data_file(Arena *arena, const char *model, const char *location);
