#include "api/cutting.h"

#include "ir/export.h"

static Ir *open_part(onnxfix_model *model, const CutCall *call, Names *notes) {
    Arena *arena = &model->work;
    Names inputs = split_words(arena, call->inputs), outputs = split_words(arena, call->outputs);
    Names types = split_words(arena, call->types);
    CutRequest request = {.inputs = call->inputs.data ? &inputs : NULL,
                          .outputs = call->outputs.data ? &outputs : NULL,
                          .prune_inputs = call->prune_inputs};
    for (size_t i = 0; i + 2 < types.count; i += 3)
        VEC_PUSH(arena, request.types,
                 (SeenType){types.items[i], types.items[i + 1], types.items[i + 2]});
    return cut_model(model_open(model), &request, notes);
}

static void answer(const CutCall *call, const char *text) {
    VEC_PUSH(call->answers, *call->answer, arena_string(call->answers, text));
}

void run_cut(onnxfix_model *model, const void *call) {
    Names notes = {0};
    Ir *part = open_part(model, call, &notes);
    for (size_t i = 0; i < notes.count; i++)
        answer(call, notes.items[i]);
    model_commit(model, part, ir_export(part));
}

void run_save_part(onnxfix_model *model, const void *call) {
    Ir *part = open_part(model, call, &(Names){0});
    for (size_t i = 0; i < part->graph->inputs.count; i++) {
        const Value *input = part->graph->inputs.items[i];
        if (!input->initializer && !input->sparse)
            answer(call, input->name);
    }
    model->document.proto = ir_export(part);
    document_save(&model->document, &model->unfinished, ((const CutCall *)call)->path,
                  ONNXFIX_LAYOUT_INLINE);
}
