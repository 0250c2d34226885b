#include "rules/rules.h"

static bool takes_opset(const Release *release, int opset) {
    return opset >= release->lowest_opset &&
           (!release->highest_opset || opset <= release->highest_opset);
}

static bool takes_ir_version(const Release *release, int64_t version) {
    return !release->highest_ir || version <= release->highest_ir;
}

bool fits_release(const Ir *ir, const Release *release) {
    return (!ir->opset || takes_opset(release, ir->opset)) &&
           takes_ir_version(release, ir->ir_version);
}

static const char *first_release_for(const Ir *ir) {
    for (const Target *target = newer_target(ir->target); target; target = newer_target(target))
        if (fits_release(ir, &target->release))
            return arena_format(ir->space.scratch, "; it works from %s %s", target->runtime->name,
                                target->release.version);
    return "";
}

static void check_opset(Checker *checker, const Ir *ir) {
    const Target *target = ir->target;
    const Release *release = &target->release;
    bool is_too_old = ir->opset < release->lowest_opset;
    onnxfix_finding *finding =
        REPORT(checker, NULL, "the model has opset %d, and %s %s %s %d%s", ir->opset, target->name,
               target->enforces_opsets ? "takes opsets" : "promises right results only for opsets",
               is_too_old ? "from" : "up to",
               is_too_old ? release->lowest_opset : release->highest_opset, first_release_for(ir));
    finding->severity = target->enforces_opsets ? ONNXFIX_ERROR : ONNXFIX_WARNING;
    finding->fixable = checker->prognosis && checker->prognosis->opset &&
                       takes_opset(release, checker->prognosis->opset);
}

static void check_import_order(Checker *checker, const Ir *ir) {
    const Pb__Model *model = ir->proto;
    if (!ir->target->trusts_first_import || checker->is_fixed || !ir->opset ||
        !model->n_opset_import || is_standard_domain(model->opset_import[0]->domain))
        return;
    REPORT(checker, NULL, "the first opset import is of '%s', and %s takes it for that of ai.onnx",
           model->opset_import[0]->domain, ir->target->name)
        ->fixable = true;
}

static void check(Checker *checker, Graph *graph) {
    const Ir *ir = graph->ir;
    const Target *target = ir->target;
    if (!target || graph != ir->graph)
        return;
    if (ir->opset && !takes_opset(&target->release, ir->opset))
        check_opset(checker, ir);
    check_import_order(checker, ir);
    if (takes_ir_version(&target->release, ir->ir_version))
        return;
    onnxfix_finding *finding = REPORT(
        checker, NULL, "the model has IR version %lld, and %s takes versions up to %d%s",
        (long long)ir->ir_version, target->name, target->release.highest_ir, first_release_for(ir));
    finding->fixable = checker->prognosis && checker->prognosis->opset &&
                       takes_ir_version(&target->release, checker->prognosis->ir_version);
}

const Rule target_opset_rule = {
    .code = "target-opset",
    .severity = ONNXFIX_ERROR,
    .severities = "error or warning",
    .fixable_when = "where the model converts",
    .check_graph = check,
    .explanation =
        "The model's opset or IR version lies outside the runtime's range, or the runtime would "
        "misread its list of opsets. It is only a warning for a runtime that tries any opset and "
        "promises less. `fix` with the target converts the model.",
};
