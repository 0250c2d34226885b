/* The model behind the public handle. The Python binding reads it too. */
#pragma once

#include "cures/cures.h"
#include "io/document.h"
#include "rules/rules.h"

struct onnxfix_model {
    Trap trap;
    Arena arena; /* the document */
    Arena work;  /* one operation's IR, which a successful fix adds to the document */
    Arena scratch;
    Arena results; /* the findings and changes of the last fix or check */
    Document document;
    uint64_t weight_bytes; /* as loaded */
    Unfinished unfinished;
    Findings findings;
    VEC(onnxfix_change) changes;
    const char *data_path; /* of the data file that the last save wrote, or NULL */
    struct Editor *editor; /* the graph that is open for edits, or NULL */
    uint32_t generation;   /* counts the editors, so that what named a node of an old one fails */
};

typedef void (*Operation)(onnxfix_model *model, const void *argument);
/* Runs an operation on a loaded model, catches its failure, and releases what it used. */
onnxfix_status model_run(onnxfix_model *model, Operation operation, const void *argument);
/* Likewise, but the document may lack the editor's latest edits. */
onnxfix_status model_run_behind(onnxfix_model *model, Operation operation, const void *argument);
/* Opens the editor if need be. */
struct Editor *model_editor(onnxfix_model *model);

/* The model as a graph in the work arena, not yet inferred. */
Ir *model_open(onnxfix_model *model);
/* Makes `result`, which was exported from `ir`, the model's content. */
void model_commit(onnxfix_model *model, Ir *ir, const Pb__Model *result);

typedef struct Options {
    Goal goal; /* an opset of 0 keeps the model's */
    bool simplify;
    VEC(const char *) input_shapes;
    const Target *target; /* or NULL */
    RuleChoice rules;
} Options;

Options parse_options(Arena *arena, const char *const *settings);
/* False if the setting is no part of a target. */
bool parse_target_option(Arena *arena, TargetRequest *request, const char *setting);

void run_fix(onnxfix_model *model, const void *settings);
void run_check(onnxfix_model *model, const void *settings);
/* Gives a model without nodes the opset to export at, in place of the usual one in the settings. */
void run_adopt_export_opset(onnxfix_model *model, const void *settings);

typedef struct OpCount {
    const char *domain, *name;
    size_t count;
} OpCount;

typedef struct Summary {
    VEC(OpCount *) operators; /* subgraphs included */
    uint64_t weight_bytes;    /* in blobs */
} Summary;

Summary summarize(Document *document);
