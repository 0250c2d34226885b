/* What fix and check do, in order. */
#include "api/model.h"
#include "ir/export.h"
#include "ir/import.h"
#include "passes/passes.h"

static Ir *open_ir(onnxfix_model *model) {
    Ir *ir = ir_import((TensorSpace){&model->work, &model->scratch, &model->document.store},
                       model->document.proto);
    install_rules(ir);
    return ir;
}

static void improve(Ir *ir, const Options *options) {
    if (options->simplify)
        simplify(ir);
    else
        repair(ir);
}

static void commit(onnxfix_model *model, Ir *ir, const Pb__Model *result) {
    /* The report names what a user would see in the file, so a file that stays has no changes. */
    if (models_equal(&model->scratch, model->document.proto, result))
        return;
    if (!ir->changes.count)
        ir_note_change(ir, "write-shapes");
    for (size_t i = 0; i < ir->changes.count; i++)
        VEC_PUSH(&model->results, model->changes,
                 (onnxfix_change){ir->changes.items[i].name, ir->changes.items[i].count});
    model->document.proto = result;
    arena_adopt(&model->arena, &model->work);
}

static Ir *open_improved(onnxfix_model *model, const Options *options) {
    Ir *ir = open_ir(model);
    open_allowance(ir, pb__model__get_packed_size(ir->proto) +
                           summarize(&model->document).weight_bytes);
    set_input_shapes(ir, options->input_shapes.items, options->input_shapes.count);
    improve(ir, options);
    return ir;
}

/* Only a conversion shows that an opset works. Each one starts afresh, in the same memory. */
static int find_working_opset(onnxfix_model *model, const void *settings, int opset) {
    while (opset && opset <= NEWEST_OPSET) {
        arena_reset(&model->work);
        Options options = parse_options(&model->work, settings);
        options.goal.opset = opset;
        options.goal.is_asked = true;
        Outcome outcome = lower_model(open_improved(model, &options), options.goal);
        if (!outcome.refusals)
            return opset;
        opset = outcome.next_opset;
    }
    return 0;
}

_Noreturn static void refuse(onnxfix_model *model, const void *settings, int goal,
                             Outcome outcome) {
    Arena *lasting = model->document.store.arena;
    const char *message =
        arena_format(lasting, "cannot convert to opset %d:%s", goal, outcome.refusals);
    int working = find_working_opset(model, settings, outcome.next_opset);
    if (working)
        message =
            arena_format(lasting, "%s\nThe lowest opset that would work is %d.", message, working);
    trap_fail_with(lasting->trap, ONNXFIX_CANNOT_CONVERT, message);
}

void run_fix(onnxfix_model *model, const void *settings) {
    Options options = parse_options(&model->work, settings);
    Ir *ir = open_improved(model, &options);
    if (!options.goal.opset)
        options.goal.opset = ir->opset;
    Outcome outcome = lower_model(ir, options.goal);
    if (outcome.refusals)
        refuse(model, settings, options.goal.opset, outcome);
    if (outcome.changed)
        improve(ir, &options);
    remove_unused_constants(ir->graph, true);
    infer_model(ir, 1);

    Pb__Model *result = ir_export(ir);
    close_allowance(ir, result);
    check_model(ir, &model->findings, true);
    commit(model, ir, result);
}

void run_check(onnxfix_model *model, const void *settings) {
    parse_options(&model->work, settings);
    Ir *ir = open_ir(model);
    infer_model(ir, 1);
    check_model(ir, &model->findings, false);
}
