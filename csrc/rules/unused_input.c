#include "rules/rules.h"
#include "rules/usage.h"

static void report_inputs(Checker *checker, Arena *arena, Names inputs, const char *kind) {
    if (inputs.count)
        REPORT(checker, NULL, "no output depends on the %s%s %s", kind,
               inputs.count == 1 ? "" : "s", quote_names(arena, inputs, "and"));
}

static void check(Checker *checker, Graph *graph) {
    Usage usage;
    if (graph->owner || !find_usage(graph->ir, &usage))
        return;
    Arena *arena = graph->ir->space.scratch;
    Names required = {0}, optional = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Value *input = graph->inputs.items[i];
        Names *list = input->initializer || input->sparse ? &optional : &required;
        if (is_part_of_interface(input) && !usage.is_needed[input->id])
            VEC_PUSH(arena, *list, value_label(input));
    }
    report_inputs(checker, arena, required, "input");
    report_inputs(checker, arena, optional, "overridable weight");
}

const Rule unused_input_rule = {
    .code = "unused-input",
    .severity = ONNXFIX_NOTE,
    .check_graph = check,
    .explanation =
        "No output depends on an input. If it should matter, the exporter froze its value or traced"
        " a branch that ignores it. `fix` leaves it, because callers that feed it would fail. That "
        "holds too for a weight that is also listed as an input, which a caller may override. To "
        "drop it, export again without it.",
};
