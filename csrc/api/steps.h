/* A fix that lists its steps, or ends early. It is no part of the public API. */
#pragma once

#include "api/model.h"
#include "ir/fuel.h"

typedef struct FuelledFix {
    const char *const *settings;
    Fuel *fuel; /* the caller sets `last_stop` and `wants_tail`, and reads `steps` */
} FuelledFix;

/* The steps last as long as the findings do. */
void run_fix_in_steps(onnxfix_model *model, const void *fuelled_fix);
