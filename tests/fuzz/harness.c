/* What libFuzzer does with one input. docs/fuzzing.md describes the method. */
#define _POSIX_C_SOURCE 200809L /* NOLINT: the C library's own switch */

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/cost.h"
#include "analysis/ranges.h"
#include "analysis/weights.h"
#include "api/cutting.h"
#include "api/retyping.h"
#include "api/tracing.h"
#include "harness.h"
#include "passes/passes.h"

#define EXPECT(condition, model) ((condition) ? (void)0 : fail(#condition, model))
#define MODEL_FILE "model.onnx"

/* Results are copied twice, which for a larger one would pass for a fault. */
enum { MAX_RESULT_BYTES = 64 << 20 };

static Trap trap;
static Arena arena = {.trap = &trap}; /* lasts for one input */
static char folder[4096];
static volatile size_t characters;

_Noreturn static void fail(const char *condition, const onnxfix_model *model) {
    (void)fprintf(stderr, "harness: %s is false: %s\n", condition,
                  model ? onnxfix_error(model) : "");
    abort();
}

/* The model's folder */

static const char *in_folder(const char *name) {
    return arena_format(&arena, "%s/%s", folder, name);
}

static void write_file(const char *name, const void *data, size_t size) {
    FILE *file = fopen(in_folder(name), "wb");
    EXPECT(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, NULL);
}

static void make_folder(const void *model, size_t size) {
    const char *parent = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/onnxfix-fuzz-XXXXXX", parent ? parent : "/tmp");
    EXPECT(mkdtemp(folder), NULL);
    /* Small numbers, so that the data can serve as shapes and indices. */
    int64_t numbers[DATA_FILE_BYTES / sizeof(int64_t)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = (int64_t)(i % 5);
    write_file(DATA_FILE, numbers, sizeof numbers);
    write_file(MODEL_FILE, model, size);
}

static void remove_folder(void) {
    DIR *entries = opendir(folder);
    EXPECT(entries, NULL);
    for (const struct dirent *entry; (entry = readdir(entries));)
        (void)unlink(in_folder(entry->d_name));
    EXPECT(closedir(entries) == 0 && rmdir(folder) == 0, NULL);
}

/* The requests */

/* Followed by a NULL, as settings are. */
static Names values_of(const Pb__Model *proto, const char *key) {
    Names values = {0};
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Pb__Entry *entry = proto->metadata_props[i];
        if (same_string(entry->key, key))
            VEC_PUSH(&arena, values, arena_substring(&arena, entry->value.data, entry->value.len));
    }
    VEC_PUSH(&arena, values, NULL);
    values.count--;
    return values;
}

static Words words_of(const Pb__Model *proto, const char *key) {
    Names values = values_of(proto, key);
    Text text = {.arena = &arena};
    for (size_t i = 0; i < values.count; i++)
        text_append(&text, values.items[i], strlen(values.items[i]) + 1);
    return (Words){text.data, text.length};
}

/* The operations */

/* A string that outlives its arena shows only if it is read. */
static void read_text(const char *text) {
    characters += text ? strlen(text) : 0;
}

static onnxfix_status read_results(const onnxfix_model *model, onnxfix_status status) {
    EXPECT(status != ONNXFIX_NO_MEMORY, model);
    EXPECT((status == ONNXFIX_OK) == is_blank(onnxfix_error(model)), model);
    read_text(onnxfix_error(model));
    const onnxfix_finding *finding;
    for (size_t i = 0; (finding = onnxfix_finding_at(model, i)); i++) {
        const char *texts[] = {finding->code, finding->message, finding->node, finding->op,
                               finding->source};
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            read_text(texts[j]);
    }
    const onnxfix_change *change;
    for (size_t i = 0; (change = onnxfix_change_at(model, i)); i++)
        read_text(change->name);
    return status;
}

static onnxfix_status run(onnxfix_model *model, Operation operation, const void *argument) {
    return read_results(model, model_run(model, operation, argument));
}

static void run_info(onnxfix_model *model, const void *unused) {
    (void)unused;
    summarize(&model->document);
    list_weights(&model->document);
    external_bytes(&model->document);
    Ir *ir = model_open(model);
    infer_pinned(ir);
    graph_costs(ir->graph);
    infer_at_typical_sizes(ir);
    graph_costs(ir->graph);

    ir = model_open(model);
    infer_trial(ir, NULL, 0);
    judge_trial(ir);
    for (size_t i = 0; i < ir->graph->inputs.count; i++)
        input_range(ir->graph->inputs.items[i]);
}

static void explain(onnxfix_model *model, Words names) {
    run(model, run_screen_outputs, &(ScreenCall){&arena, &(Names){0}});
    run(model, run_explain, &(ExplainCall){names, &arena, &(Accounts){0}});
}

static void cut(onnxfix_model *model, Words inputs, Words outputs) {
    CutCall call = {.inputs = inputs, .outputs = outputs, .answers = &arena, .answer = &(Names){0}};
    run(model, run_cut, &call);
}

static void retype_named(onnxfix_model *model, const char *request) {
    for (int dtype = 1; dtype < DT_COUNT; dtype++) {
        const char *name = after_prefix(request, arena_format(&arena, "%s ", dtype_name(dtype)));
        if (name && dtype_is_arithmetic(dtype))
            run(model, run_retype,
                &(RetypeJob){.requests = &(TypeRequest){.name = name, .dtype = dtype}, .count = 1});
    }
}

static void run_serialize(onnxfix_model *model, const void *result) {
    size_t size = document_size(&model->document);
    if (size <= MAX_RESULT_BYTES)
        document_serialize(&model->document, text_extend((Text *)result, size), size);
}

static void run_open(onnxfix_model *model, const void *unused) {
    (void)unused;
    model_open(model);
}

/* What we write must load again, and what we fixed must be a graph. */
static void reload(onnxfix_model *model, const char *layout, bool is_fixed) {
    onnxfix_model *copy = onnxfix_new();
    Text bytes = {.arena = &arena};
    const char *path = in_folder(MODEL_FILE);
    if (layout && read_results(model, onnxfix_save(model, path, *layout & 3)) == ONNXFIX_OK)
        EXPECT(onnxfix_load(copy, path) == ONNXFIX_OK, copy);
    else if (run(model, run_serialize, &bytes) == ONNXFIX_OK && bytes.length)
        EXPECT(onnxfix_load_memory(copy, bytes.data, bytes.length) == ONNXFIX_OK, copy);
    if (is_fixed && copy->document.proto)
        EXPECT(run(copy, run_open, NULL) == ONNXFIX_OK, copy);
    onnxfix_free(copy);
}

static void exercise(onnxfix_model *model, const char *layout) {
    const Pb__Model *proto = model->document.proto;
    const char *const *options = values_of(proto, KEY_OPTION).items;
    Words explained = words_of(proto, KEY_EXPLAIN);
    Words inputs = words_of(proto, KEY_CUT_INPUT), outputs = words_of(proto, KEY_CUT_OUTPUT);

    const char *const thorough[] = {"extra=non-finite-weight", NULL};
    read_results(model,
                 onnxfix_check(model, values_of(proto, KEY_REHEARSE).count ? options : thorough));
    if (values_of(proto, KEY_INFO).count)
        run(model, run_info, NULL);
    if (explained.data)
        explain(model, explained);
    if (inputs.data || outputs.data)
        cut(model, inputs, outputs);
    for (const char **request = values_of(proto, KEY_RETYPE).items; *request; request++)
        retype_named(model, *request);
    reload(model, layout, read_results(model, onnxfix_fix(model, options)) == ONNXFIX_OK);
}

static void exercise_file(const uint8_t *data, size_t size, const char *layout) {
    make_folder(data, size);
    onnxfix_model *model = onnxfix_new();
    EXPECT(onnxfix_load(model, in_folder(MODEL_FILE)) == ONNXFIX_OK, model);
    exercise(model, layout);
    onnxfix_free(model);
    remove_folder();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (setjmp(trap.jump))
        fail("the harness has memory", NULL);
    onnxfix_model *model = onnxfix_new();
    if (read_results(model, onnxfix_load_memory(model, data, size)) == ONNXFIX_OK) {
        const char *layout = values_of(model->document.proto, KEY_FILE).items[0];
        if (layout)
            exercise_file(data, size, layout);
        else
            exercise(model, NULL);
    }
    onnxfix_free(model);
    arena_free(&arena);
    return 0;
}
