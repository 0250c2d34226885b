/* The operations behind Model.cut. */
#pragma once

#include "api/model.h"
#include "api/words.h"
#include "surgery/cut.h"

typedef struct CutCall {
    Words inputs, outputs;
    Words types; /* the three members of each SeenType */
    bool prune_inputs;
    const char *path;
    Arena *answers; /* the caller's, for `*answer` */
    Names *answer;
} CutCall;

/* Reduces the model, and answers with notes for the user. */
void run_cut(onnxfix_model *model, const void *call);
/* Writes the part to `path`, and answers with the inputs that it must be fed. The part takes the
 * place of `document.proto`, so the caller must put the old one back, whatever the outcome. */
void run_save_part(onnxfix_model *model, const void *call);
