#include "rules/rules.h"

static void check(Checker *checker, Graph *graph) {
    const Prognosis *prognosis = checker->prognosis;
    const Ir *ir = graph->ir;
    if (!prognosis || !prognosis->missed_opset || graph != ir->graph)
        return;
    int wanted = prognosis->missed_opset;
    bool converts = prognosis->opset == wanted;
    const char *advice =
        converts ? ""
                 : arena_format(ir->space.scratch,
                                "; `onnxfix fix --opset %d` says what is in the way", wanted);
    REPORT(checker, NULL, "the model has opset %d, and should have %d%s", ir->opset, wanted, advice)
        ->fixable = converts;
}

const Rule wrong_opset_rule = {
    .code = "wrong-opset",
    .severity = ONNXFIX_WARNING,
    .fixable_when = "where the model converts",
    .check_graph = check,
    .explanation =
        "The model has another opset than the one that `--opset` or the [settings](settings.md) "
        "ask for. `fix` with the same opset converts it, or names the nodes that this opset "
        "cannot express.",
};
