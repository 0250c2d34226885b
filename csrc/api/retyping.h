#pragma once

#include "api/model.h"
#include "surgery/retype.h"

typedef struct RetypeJob {
    TypeRequest *requests;
    size_t count;
    /* Results, which last until the model's next fix or check */
    Cautions cautions;
    bool changed;
} RetypeJob;

/* An Operation whose argument is a RetypeJob, which it fills in. */
void run_retype(onnxfix_model *model, const void *job);
