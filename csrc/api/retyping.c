#include "api/retyping.h"

void run_retype(onnxfix_model *model, const void *job) {
    RetypeJob *work = (RetypeJob *)job;
    Ir *ir = model_open(model);
    Cautions cautions = {0};
    const Pb__Model *result = retype(ir, work->requests, work->count, &cautions);
    for (size_t i = 0; i < cautions.count; i++)
        VEC_PUSH(&model->results, work->cautions, arena_string(&model->results, cautions.items[i]));
    work->changed = result != NULL;
    if (result)
        model_commit(model, ir, result);
}
