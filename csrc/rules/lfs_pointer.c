/* A model that is itself a pointer cannot be loaded, so there the command makes the finding. */
#include "rules/data_files.h"

static void check(Checker *checker, Graph *graph) {
    if (graph == graph->ir->graph)
        report_data_files(checker, graph->ir, true);
}

const Rule lfs_pointer_rule = {
    .code = "lfs-pointer",
    .severity = ONNXFIX_NOTE,
    .check_graph = check,
    .explanation =
        "The model, or one of its data files, is a Git LFS pointer: the few lines of text that "
        "stand for a file which was not fetched. That is usual in CI and is no fault of the "
        "model, but what was not fetched was not checked. Run `git lfs pull`, or give "
        "`actions/checkout` the option `lfs: true`.",
};
