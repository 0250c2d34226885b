#include <stdlib.h>

#include "api/model.h"
#include "base/limits.h"
#include "surgery/edit.h"

onnxfix_model *onnxfix_new(void) {
    onnxfix_model *model = calloc(1, sizeof *model);
    if (!model)
        return NULL;
    model->arena = model->work = model->scratch = model->results = (Arena){.trap = &model->trap};
    model->document = (Document){.arena = &model->arena, .scratch = &model->scratch};
    model->document.store.arena = &model->arena;
    model->trap.message = "";
    return model;
}

static void close_editor(onnxfix_model *model) {
    Editor *editor = model->editor;
    if (!editor)
        return;
    if (editor->is_shared) {
        arena_adopt(&model->arena, &editor->arena);
        arena_adopt(&model->arena, &editor->exported);
    }
    arena_free(&editor->arena);
    free(editor);
    model->editor = NULL;
}

Editor *model_editor(onnxfix_model *model) {
    if (model->editor)
        return model->editor;
    Editor *editor = model->editor = calloc(1, sizeof *editor);
    if (!editor)
        trap_fail_with(&model->trap, ONNXFIX_NO_MEMORY, "out of memory");
    model->generation++;
    editor->arena = editor->exported = (Arena){.trap = &model->trap};
    editor_open(editor, (TensorSpace){NULL, &model->scratch, &model->document.store},
                model->document.proto);
    return editor;
}

void onnxfix_free(onnxfix_model *model) {
    if (!model)
        return;
    close_editor(model);
    store_close(&model->document.store);
    arena_free(&model->arena);
    arena_free(&model->results);
    free(model);
}

const char *onnxfix_error(const onnxfix_model *model) {
    return model ? model->trap.message : "out of memory";
}

void onnxfix_set_progress(onnxfix_model *model, onnxfix_progress callback, void *user) {
    if (!model)
        return;
    model->trap.progress = callback;
    model->trap.progress_user = user;
}

static onnxfix_status guard(onnxfix_model *model, bool needs_model, Operation operation,
                            const void *argument) {
    if (!model)
        return ONNXFIX_NO_MEMORY;
    model->trap.status = ONNXFIX_OK;
    model->trap.message = "";
    if (setjmp(model->trap.jump) == 0) {
        if (needs_model != (model->document.proto != NULL))
            trap_fail_with(&model->trap, ONNXFIX_BAD_OPTION,
                           needs_model ? "no model is loaded" : "a model is loaded already");
        operation(model, argument);
    }
    /* The operation rewrote the model, or the editor failed to open. */
    if (model->editor && model->editor->proto != model->document.proto)
        close_editor(model);
    model->trap.work_limit = model->trap.arena_limit = 0;
    unfinished_discard(&model->unfinished);
    arena_free(&model->work);
    arena_free(&model->scratch);
    return model->trap.status;
}

onnxfix_status model_run_behind(onnxfix_model *model, Operation operation, const void *argument) {
    return guard(model, true, operation, argument);
}

static void run_export_edits(onnxfix_model *model, const void *unused) {
    (void)unused;
    Editor *editor = model->editor;
    if (editor->marks.count)
        trap_fail_with(&model->trap, ONNXFIX_BAD_OPTION,
                       "inside a transaction, only the model's graph can be used");
    model->document.proto = editor->proto = editor_export(editor, &model->work);
    arena_free(&editor->exported);
    arena_adopt(&editor->exported, &model->work);
    editor->is_changed = false;
    editor->is_shared = true;
}

/* Each limit on one node or call leaves a file free to hold thousands of them. */
static void set_budgets(onnxfix_model *model) {
    uint64_t graph_bytes = model->arena.size + (model->editor ? model->editor->arena.size : 0);
    model->trap.work = 0;
    model->trap.work_limit =
        BASE_WORK + WORK_PER_WEIGHT_BYTE * model->weight_bytes + WORK_PER_GRAPH_BYTE * graph_bytes;
    model->trap.arena_limit = BASE_MEMORY + MEMORY_PER_WEIGHT_BYTE * model->weight_bytes +
                              MEMORY_PER_GRAPH_BYTE * graph_bytes;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* see docs/fuzzing.md */
    model->trap.work_limit /= 32;
    model->trap.arena_limit /= 4;
#endif
}

onnxfix_status model_run(onnxfix_model *model, Operation operation, const void *argument) {
    Editor *editor = model ? model->editor : NULL;
    if (editor && (editor->is_changed || editor->marks.count)) {
        size_t depth = editor->marks.count;
        onnxfix_status status = guard(model, true, run_export_edits, NULL);
        editor_recover(editor, depth);
        if (status != ONNXFIX_OK)
            return status;
    }
    if (model)
        set_budgets(model);
    return guard(model, true, operation, argument);
}

/* A file, if `size` is NULL. */
typedef struct Input {
    const void *data;
    const size_t *size;
} Input;

/* A data file counts once, since any number of tensors may name the same bytes of it. */
static uint64_t distinct_weight_bytes(const Store *store) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < store->blobs.count; i++)
        bytes += store->blobs.items[i]->external ? 0 : store->blobs.items[i]->size;
    for (size_t i = 1; i < store->sources.count; i++) /* the first is the model's own file */
        bytes += store->sources.items[i]->status.size;
    return bytes;
}

static void run_load(onnxfix_model *model, const void *argument) {
    const Input *input = argument;
    if (input->size)
        document_read_memory(&model->document, input->data, input->data ? *input->size : 0);
    else
        document_read_file(&model->document, input->data ? input->data : "");
    model->weight_bytes = distinct_weight_bytes(&model->document.store);
}

onnxfix_status onnxfix_load(onnxfix_model *model, const char *path) {
    return guard(model, false, run_load, &(Input){path, NULL});
}

onnxfix_status onnxfix_load_memory(onnxfix_model *model, const void *data, size_t size) {
    return guard(model, false, run_load, &(Input){data, &size});
}

static void forget_results(onnxfix_model *model) {
    if (!model)
        return;
    arena_free(&model->results);
    model->findings = (Findings){.arena = &model->results};
    memset(&model->changes, 0, sizeof model->changes);
}

onnxfix_status onnxfix_fix(onnxfix_model *model, const char *const *options) {
    forget_results(model);
    onnxfix_status status = model_run(model, run_fix, (const void *)options);
    if (status != ONNXFIX_OK)
        forget_results(model);
    return status;
}

static void run_report_invalid(onnxfix_model *model, const void *message) {
    report_invalid_graph(&model->findings, message);
}

onnxfix_status onnxfix_check(onnxfix_model *model, const char *const *options) {
    forget_results(model);
    onnxfix_status status = model_run(model, run_check, (const void *)options);
    if (status != ONNXFIX_OK)
        forget_results(model);
    if (status == ONNXFIX_INVALID_GRAPH)
        status = model_run(model, run_report_invalid, model->trap.message);
    return status;
}

typedef struct Destination {
    const char *path;
    onnxfix_layout layout;
} Destination;

static void run_save(onnxfix_model *model, const void *argument) {
    const Destination *to = argument;
    model->data_path = NULL;
    if ((unsigned)to->layout > ONNXFIX_LAYOUT_EXTERNAL)
        trap_fail_with(&model->trap, ONNXFIX_BAD_OPTION, "unknown layout");
    if (is_blank(to->path))
        trap_fail_with(&model->trap, ONNXFIX_CANNOT_WRITE, "cannot write to an empty path");
    model->data_path = document_save(&model->document, &model->unfinished, to->path, to->layout);
}

onnxfix_status onnxfix_save(onnxfix_model *model, const char *path, onnxfix_layout layout) {
    return model_run(model, run_save, &(Destination){path, layout});
}

const onnxfix_finding *onnxfix_finding_at(const onnxfix_model *model, size_t index) {
    return model && index < model->findings.list.count ? &model->findings.list.items[index] : NULL;
}

const onnxfix_change *onnxfix_change_at(const onnxfix_model *model, size_t index) {
    return model && index < model->changes.count ? &model->changes.items[index] : NULL;
}
