/* onnxfix: load, fix, check and save ONNX models.
 *
 * A model may be used by one thread at a time; different models are independent. No function
 * aborts or prints. A call that fails leaves the model and the files on disk as they were.
 */
#ifndef ONNXFIX_H
#define ONNXFIX_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define ONNXFIX_API __attribute__((visibility("default")))
#else
#define ONNXFIX_API
#endif

typedef enum onnxfix_status {
    ONNXFIX_OK = 0,
    ONNXFIX_NO_MEMORY = 1,
    ONNXFIX_CANNOT_READ = 2,   /* a file is missing, foreign, truncated or past a limit */
    ONNXFIX_CANNOT_WRITE = 3,  /* the destination cannot be written */
    ONNXFIX_INVALID_GRAPH = 4, /* a cycle, or a value that is undefined or defined twice */
    ONNXFIX_BAD_OPTION = 5,
    ONNXFIX_CANNOT_CONVERT = 6, /* the opset asked for cannot express the model */
    ONNXFIX_CANCELLED = 7,
    ONNXFIX_PAST_LIMIT = 8 /* the model demands far more work or memory than its size explains */
} onnxfix_status;

typedef enum onnxfix_severity {
    ONNXFIX_ERROR = 0,
    ONNXFIX_WARNING = 1,
    ONNXFIX_NOTE = 2
} onnxfix_severity;

typedef enum onnxfix_layout {
    /* External data if the source had any, or if the file would pass 2 GB. */
    ONNXFIX_LAYOUT_AUTO = 0,
    /* One file, unless it would pass 2 GB. */
    ONNXFIX_LAYOUT_INLINE = 1,
    /* Weights in "<path>.data", which is replaced if it exists. */
    ONNXFIX_LAYOUT_EXTERNAL = 2
} onnxfix_layout;

typedef struct onnxfix_model onnxfix_model;

/* The library allocates these two, and later versions may append members. */
typedef struct onnxfix_finding {
    const char *code; /* permanent, such as "unknown-shape" */
    onnxfix_severity severity;
    const char *message;
    const char *node;   /* NULL where no node is concerned, as is op */
    const char *op;     /* "Conv", or "domain::Name" outside ai.onnx */
    const char *source; /* "file.py:12" if the exporter recorded it, else NULL */
    int fixable;
} onnxfix_finding;

typedef struct onnxfix_change {
    const char *name; /* such as "fold-constant" */
    size_t count;
} onnxfix_change;

/* Returns nonzero to cancel. `total` is 0 where it is not known. */
typedef int (*onnxfix_progress)(void *user, const char *stage, size_t done, size_t total);

/* Returns NULL if memory runs out. */
ONNXFIX_API onnxfix_model *onnxfix_new(void);
ONNXFIX_API void onnxfix_free(onnxfix_model *model);

/* Why the last call failed. Valid until the next call on the model. */
ONNXFIX_API const char *onnxfix_error(const onnxfix_model *model);
ONNXFIX_API void onnxfix_set_progress(onnxfix_model *model, onnxfix_progress callback, void *user);

/* A model is loaded once. Weights stay in the file, which is held open, or in `data`, which must
 * outlive the model. */
ONNXFIX_API onnxfix_status onnxfix_load(onnxfix_model *model, const char *path);
ONNXFIX_API onnxfix_status onnxfix_load_memory(onnxfix_model *model, const void *data, size_t size);

/* `options` is NULL or a NULL-terminated list of "key=value" strings:
 *   simplify=0   input_shape=x:batch,3,224,224 (repeatable)
 * These are also for onnxfix_check, which reports another opset as "wrong-opset":
 *   opset=13   target=tensorrt:8.6   grid_sample=mmdeploy
 *   extra=non-finite-weight (repeatable) runs a rule that is off by default
 *   ignore=local-path (repeatable) neither lists a finding nor sets out to cure it */
ONNXFIX_API onnxfix_status onnxfix_fix(onnxfix_model *model, const char *const *options);
ONNXFIX_API onnxfix_status onnxfix_check(onnxfix_model *model, const char *const *options);
ONNXFIX_API onnxfix_status onnxfix_save(onnxfix_model *model, const char *path,
                                        onnxfix_layout layout);

/* Results of the last fix or check, valid until the next one. NULL past the end. */
ONNXFIX_API const onnxfix_finding *onnxfix_finding_at(const onnxfix_model *model, size_t index);
ONNXFIX_API const onnxfix_change *onnxfix_change_at(const onnxfix_model *model, size_t index);

#ifdef __cplusplus
}
#endif
#endif
