/* What fix and check do, in order. */
#include "api/model.h"
#include "cures/scatters.h"
#include "ir/export.h"
#include "ir/import.h"
#include "passes/passes.h"

typedef Ir *(*Opener)(onnxfix_model *model, const Pb__Model *proto, const Options *options);

static Ir *open_ir(onnxfix_model *model, const Pb__Model *proto, const Options *options) {
    Ir *ir = ir_import((TensorSpace){&model->work, &model->scratch, &model->document.store}, proto);
    install_rules(ir);
    ir->target = options->target;
    return ir;
}

Ir *model_open(onnxfix_model *model) {
    return open_ir(model, model->document.proto, &(Options){0});
}

static void improve(Ir *ir, const Options *options) {
    if (options->simplify)
        simplify(ir);
    else
        repair(ir);
}

void model_commit(onnxfix_model *model, Ir *ir, const Pb__Model *result) {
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

static Ir *open_with_allowance(onnxfix_model *model, const Pb__Model *proto,
                               const Options *options) {
    Ir *ir = open_ir(model, proto, options);
    open_allowance(ir, pb__model__get_packed_size(ir->proto) +
                           summarize(&model->document).weight_bytes);
    return ir;
}

static Ir *open_improved(onnxfix_model *model, const Pb__Model *proto, const Options *options) {
    Ir *ir = open_with_allowance(model, proto, options);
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
        Outcome outcome =
            lower_model(open_improved(model, model->document.proto, &options), options.goal);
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

/* What a target asks for, where the user does not. */
static Goal goal_for(Ir *ir, const Options *options, bool may_change_opset) {
    Goal goal = options->goal;
    if (goal.is_asked)
        return goal;
    bool has_choice = ir->target && may_change_opset;
    goal.opset = has_choice ? choose_opset(ir) : ir->opset;
    goal.is_asked =
        has_choice && (goal.opset != ir->opset || !fits_release(ir, &ir->target->release));
    return goal;
}

typedef struct Conversion {
    Ir *ir;
    Goal goal;
    Outcome outcome;
    bool fell_back; /* to the model's own opset */
} Conversion;

static Conversion open_converted(onnxfix_model *model, const Options *options, Opener open) {
    for (bool may_change_opset = true;; may_change_opset = false) {
        Ir *ir = open(model, model->document.proto, options);
        Goal goal = goal_for(ir, options, may_change_opset);
        if (ir->target)
            avoid_sorting_scatters(ir->graph, goal);
        Outcome outcome = lower_model(ir, goal);
        /* If the target's opset cannot express the model, the rest is still worth curing. */
        if (!outcome.refusals || goal.is_asked == options->goal.is_asked)
            return (Conversion){ir, goal, outcome, !may_change_opset};
    }
}

/* Returns whether it changed anything. */
static bool cure(Ir *ir, Goal goal, const Options *options) {
    int rounds = 0;
    for (; rounds < MAX_CURE_ROUNDS && cure_model(ir, goal, false); rounds++)
        improve(ir, options);
    return rounds > 0;
}

/* Whatever needed the higher version may have gone since the conversion. */
static void revisit_ir_version(Ir *ir) {
    int highest = ir->target ? ir->target->release.highest_ir : 0;
    if (highest && ir->ir_version > highest)
        set_ir_version(ir);
}

static Pb__Model *finish(Ir *ir) {
    remove_unused_constants(ir->graph, true);
    infer_model(ir, 1);
    revisit_ir_version(ir);
    Pb__Model *result = ir_export(ir);
    close_allowance(ir, result);
    return result;
}

/* A cure may have removed what the target's opset could not express. A conversion that fails
 * leaves its graph half done, so this one works on a copy. */
static Ir *convert_cured(onnxfix_model *model, Ir *cured, const Options *options) {
    Ir *ir = open_with_allowance(model, finish(cured), options);
    ir->changes = cured->changes;
    ir->changes.items = COPY_ARRAY(ir->arena, Change, ir->changes.items, ir->changes.count);
    ir->changes.capacity = ir->changes.count;
    improve(ir, options);
    Goal goal = goal_for(ir, options, true);
    if (lower_model(ir, goal).refusals)
        return cured;
    improve(ir, options);
    cure(ir, goal, options);
    return ir;
}

/* The list is the export's own. */
static void put_standard_import_first(Ir *ir, Pb__Model *model) {
    for (size_t i = 1; i < model->n_opset_import; i++) {
        Pb__OperatorSet *import = model->opset_import[i];
        if (is_standard_domain(import->domain) &&
            !is_standard_domain(model->opset_import[0]->domain)) {
            model->opset_import[i] = model->opset_import[0];
            model->opset_import[0] = import;
            ir_note_change(ir, "reorder-imports");
        }
    }
}

void run_fix(onnxfix_model *model, const void *settings) {
    Options options = parse_options(&model->work, settings);
    Conversion conversion = open_converted(model, &options, open_improved);
    Ir *ir = conversion.ir;
    if (conversion.outcome.refusals)
        refuse(model, settings, conversion.goal.opset, conversion.outcome);
    if (conversion.outcome.changed)
        improve(ir, &options);
    if (ir->target && cure(ir, conversion.goal, &options) && conversion.fell_back)
        ir = convert_cured(model, ir, &options);

    Pb__Model *result = finish(ir);
    if (ir->target && ir->target->trusts_first_import)
        put_standard_import_first(ir, result);
    check_model(ir, &model->findings, true, NULL);
    model_commit(model, ir, result);
}

static Ir *open_pruned(onnxfix_model *model, const Pb__Model *proto, const Options *options) {
    Ir *ir = open_with_allowance(model, proto, options);
    remove_dead_code(ir->graph);
    repair(ir);
    return ir;
}

/* Only curing shows what can be cured. Simplification is left out, since it reads weights. */
static const Prognosis *rehearse_fix(onnxfix_model *model, const Options *options) {
    Prognosis *prognosis = NEW(&model->work, Prognosis);
    Conversion conversion = open_converted(model, options, open_pruned);
    Ir *ir = conversion.ir;
    if (conversion.outcome.refusals)
        return prognosis;
    for (int round = 0; round < MAX_CURE_ROUNDS && cure_model(ir, conversion.goal, true); round++)
        repair(ir);
    infer_model(ir, 1);
    revisit_ir_version(ir);
    *prognosis = (Prognosis){.opset = ir->opset, .ir_version = ir->ir_version};
    note_leftovers(prognosis, ir->graph);
    return prognosis;
}

void run_check(onnxfix_model *model, const void *settings) {
    Options options = parse_options(&model->work, settings);
    Ir *ir = open_ir(model, model->document.proto, &options);
    infer_model(ir, 1);
    Prognosis unaided = {0};
    if (ir->target)
        note_leftovers(&unaided, ir->graph);
    bool has_obstacles =
        ir->target && (unaided.leftovers.count || !fits_release(ir, &ir->target->release));
    check_model(ir, &model->findings, false, has_obstacles ? rehearse_fix(model, &options) : NULL);
}

void run_adopt_export_opset(onnxfix_model *model, const void *settings) {
    Options options = parse_options(&model->work, settings);
    Ir *ir = open_ir(model, model->document.proto, &options);
    ir->opset =
        ir->target ? choose_export_opset(ir->target, options.goal.opset) : options.goal.opset;
    model_commit(model, ir, ir_export(ir));
}
