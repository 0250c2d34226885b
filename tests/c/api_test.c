/* The public C API, used as a program would. `make test-c` runs this with leak detection, in a
 * scratch folder, on the models that write_models.py makes. The linker wraps the allocator. */
#define _POSIX_C_SOURCE 200809L /* NOLINT: the C library's own switch */

#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "onnxfix.h"

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OUTPUT "output"
#define OUTPUT_DATA "output.data"

static const char *current = "";
static size_t allocations, first_failure; /* counted from 1; 0 is never */
static bool stays_failing;

_Noreturn static void fail(int line, const char *condition) {
    (void)fprintf(stderr, "%s:%d: %s is false (%s, failing allocation %zu)\n", __FILE__, line,
                  condition, current, first_failure);
    _Exit(1);
}

static bool may_allocate(void) {
    allocations++;
    return !first_failure || allocations < first_failure ||
           (allocations > first_failure && !stays_failing);
}

/* NOLINTBEGIN: the linker chooses these names */
void *__real_calloc(size_t count, size_t size);
void *__real_malloc(size_t size);

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_malloc(size_t size) {
    return may_allocate() ? __real_malloc(size) : NULL;
}
/* NOLINTEND */

typedef struct Contents {
    size_t size;
    char bytes[1 << 14];
} Contents;

/* A missing file is empty. */
static Contents contents_of(const char *path) {
    Contents contents = {0};
    FILE *file = fopen(path, "rb");
    if (file) {
        contents.size = fread(contents.bytes, 1, sizeof contents.bytes, file);
        EXPECT(contents.size < sizeof contents.bytes);
        EXPECT(fclose(file) == 0);
    }
    return contents;
}

static bool holds(const char *path, const Contents *expected) {
    Contents actual = contents_of(path);
    return actual.size == expected->size && memcmp(actual.bytes, expected->bytes, actual.size) == 0;
}

static size_t count_entries(const char *path) {
    DIR *folder = opendir(path);
    EXPECT(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    EXPECT(closedir(folder) == 0);
    return count;
}

static void remove_output(void) {
    (void)unlink(OUTPUT);
    (void)unlink(OUTPUT_DATA);
}

static onnxfix_status load(onnxfix_model *model) {
    return onnxfix_load(model, current);
}

static const char *const *target_options(void) {
    static const char *const options[] = {"target=tensorrt:7.2", NULL};
    return strstr(current, "obstacles") ? options : NULL;
}

static onnxfix_status check(onnxfix_model *model) {
    return onnxfix_check(model, target_options());
}

static onnxfix_status fix(onnxfix_model *model) {
    static const char *const older[] = {"opset=13", "grid_sample=mmdeploy", NULL};
    return onnxfix_fix(model, strstr(current, "sampling") ? older : target_options());
}

static onnxfix_status save(onnxfix_model *model) {
    return onnxfix_save(model, OUTPUT, ONNXFIX_LAYOUT_EXTERNAL);
}

/* A step that runs out of memory must change nothing, and so must work when it is tried again. */
static void run_steps(void) {
    static onnxfix_status (*const steps[])(onnxfix_model *) = {load, check, fix, save, save};
    allocations = 0;
    onnxfix_model *model = onnxfix_new();
    if (!model) {
        EXPECT(load(model) == ONNXFIX_NO_MEMORY);
        stays_failing = false;
        model = onnxfix_new();
    }
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        size_t entries = count_entries(".");
        onnxfix_status status = steps[i](model);
        if (status == ONNXFIX_OK)
            continue;
        EXPECT(status == ONNXFIX_NO_MEMORY);
        EXPECT(strcmp(onnxfix_error(model), "out of memory") == 0);
        EXPECT(count_entries(".") == entries);
        stays_failing = false;
        EXPECT(steps[i](model) == ONNXFIX_OK);
    }
    onnxfix_free(model);
}

static void test_each_allocation_failing(void) {
    size_t open_files = count_entries("/dev/fd");
    run_steps();
    size_t total = allocations;
    Contents model = contents_of(OUTPUT), data = contents_of(OUTPUT_DATA);
    EXPECT(total > 100 && model.size);
    /* The work grows with the square of the count. An odd step meets both kinds of failure. */
    size_t step = getenv("ONNXFIX_EVERY_CASE") ? 1 : total / 2000 * 2 + 1;
    for (first_failure = 1; first_failure <= total; first_failure += step) {
        remove_output();
        stays_failing = first_failure % 2;
        run_steps();
        EXPECT(holds(OUTPUT, &model) && holds(OUTPUT_DATA, &data));
    }
    first_failure = 0;
    remove_output();
    EXPECT(count_entries("/dev/fd") == open_files);
    printf("%s: one in %zu of %zu allocations failed, each cleanly\n", current, step, total);
}

static void test_misuse(void) {
    onnxfix_model *model = onnxfix_new();
    EXPECT(onnxfix_fix(model, NULL) == ONNXFIX_BAD_OPTION);
    EXPECT(onnxfix_save(model, OUTPUT, ONNXFIX_LAYOUT_AUTO) == ONNXFIX_BAD_OPTION);
    EXPECT(onnxfix_load(model, NULL) == ONNXFIX_CANNOT_READ);
    EXPECT(onnxfix_load_memory(model, NULL, 5) == ONNXFIX_CANNOT_READ);
    EXPECT(onnxfix_load(model, "missing") == ONNXFIX_CANNOT_READ);
    EXPECT(strstr(onnxfix_error(model), "missing"));
    EXPECT(onnxfix_load(model, "inline.onnx") == ONNXFIX_OK);
    EXPECT(!*onnxfix_error(model));
    EXPECT(onnxfix_load(model, "inline.onnx") == ONNXFIX_BAD_OPTION);
    EXPECT(onnxfix_fix(model, (const char *[]){"colour=red", NULL}) == ONNXFIX_BAD_OPTION);
    EXPECT(strstr(onnxfix_error(model), "colour"));
    EXPECT(onnxfix_save(model, NULL, ONNXFIX_LAYOUT_AUTO) == ONNXFIX_CANNOT_WRITE);
    EXPECT(onnxfix_save(model, OUTPUT, (onnxfix_layout)7) == ONNXFIX_BAD_OPTION);
    onnxfix_free(model);
    onnxfix_free(NULL);
    EXPECT(!onnxfix_finding_at(NULL, 0) && !onnxfix_change_at(NULL, 0));
}

static void test_results(void) {
    Contents file = contents_of("sampling.onnx");
    onnxfix_model *model = onnxfix_new();
    EXPECT(onnxfix_load_memory(model, file.bytes, file.size) == ONNXFIX_OK);
    EXPECT(onnxfix_check(model, NULL) == ONNXFIX_OK);
    const onnxfix_finding *finding = onnxfix_finding_at(model, 0);
    EXPECT(finding && strcmp(finding->code, "resize-without-shape") == 0);
    EXPECT(finding->severity == ONNXFIX_WARNING && finding->fixable);
    EXPECT(strcmp(finding->op, "Resize") == 0 && !finding->source);
    EXPECT(!onnxfix_finding_at(model, 1) && !onnxfix_change_at(model, 0));

    EXPECT(onnxfix_fix(model, NULL) == ONNXFIX_OK);
    const onnxfix_change *change = onnxfix_change_at(model, 0);
    EXPECT(change && *change->name && change->count && !onnxfix_finding_at(model, 0));
    EXPECT(onnxfix_fix(model, NULL) == ONNXFIX_OK);
    EXPECT(!onnxfix_change_at(model, 0));
    onnxfix_free(model);
}

int main(int count, char **words) {
    EXPECT(count > 1);
    test_misuse();
    test_results();
    for (int i = 1; i < count; i++) {
        current = words[i];
        test_each_allocation_failing();
    }
    return 0;
}
