/* Repairs a model through the C API.
 *
 *   make lib
 *   cc examples/fix.c -Ibuild/c/include build/c/lib/libonnxfix.a -lm -o build/fix
 *   build/fix model.onnx out.onnx opset=13 target=tensorrt:8.6
 *
 * It exits with 0 if the result is clean, 1 if errors or warnings remain, and 2 if it could not
 * run.
 */
#include <signal.h>
#include <stdio.h>

#include "onnxfix.h"

enum { CLEAN, FINDINGS_REMAIN, CANNOT_RUN };

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number) {
    (void)number;
    is_interrupted = 1;
}

/* A call that is cancelled fails, and leaves the files as they were. */
static int should_cancel(void *user, const char *stage, size_t done, size_t total) {
    (void)user, (void)stage, (void)done, (void)total;
    return is_interrupted;
}

static int report(const onnxfix_model *model) {
    static const char *const severities[] = {"error", "warning", "note"};
    const onnxfix_change *change;
    for (size_t i = 0; (change = onnxfix_change_at(model, i)); i++)
        printf("%s: %zu\n", change->name, change->count);

    int status = CLEAN;
    const onnxfix_finding *finding;
    for (size_t i = 0; (finding = onnxfix_finding_at(model, i)); i++) {
        printf("%s[%s]: %s\n", severities[finding->severity], finding->code, finding->message);
        if (finding->severity != ONNXFIX_NOTE)
            status = FINDINGS_REMAIN;
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        (void)fputs("usage: fix MODEL OUTPUT [KEY=VALUE...]\n", stderr);
        return CANNOT_RUN;
    }
    onnxfix_model *model = onnxfix_new();
    if (!model) {
        (void)fputs("fix: out of memory\n", stderr);
        return CANNOT_RUN;
    }
    (void)signal(SIGINT, interrupt);
    onnxfix_set_progress(model, should_cancel, NULL);

    /* argv ends with NULL, as a list of options must. */
    const char *const *options = (const char *const *)argv + 3;
    int status = CANNOT_RUN;
    if (onnxfix_load(model, argv[1]) == ONNXFIX_OK && onnxfix_fix(model, options) == ONNXFIX_OK &&
        onnxfix_save(model, argv[2], ONNXFIX_LAYOUT_AUTO) == ONNXFIX_OK)
        status = report(model);
    else
        (void)fprintf(stderr, "fix: %s\n", onnxfix_error(model));
    onnxfix_free(model);
    return status;
}
