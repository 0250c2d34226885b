/* What fix and check do, in order. */
#include "api/steps.h"
#include "audit/audit.h"
#include "cures/scatters.h"
#include "ir/export.h"
#include "ir/import.h"
#include "passes/passes.h"

typedef struct Fix {
    onnxfix_model *model;
    Options options;
    bool is_rehearsal;  /* it shows what a fix would leave, and spares itself work on weights */
    Fuel *fuel;         /* or NULL */
    const Audit *audit; /* of the model as it is, or NULL if there is none yet */
} Fix;

static TensorSpace space_of(onnxfix_model *model) {
    return (TensorSpace){&model->work, &model->scratch, &model->document.store};
}

static bool is_not_ignored(const char *code, const void *choice) {
    return !(((const RuleChoice *)choice)->ignored & rule_bit(code));
}

/* Everything else works on the audit's model, in which the flaws with a certain cure are mended. */
static const Audit *audit_and_mend(onnxfix_model *model, const Options *options) {
    return audit_model(space_of(model), model->document.proto, is_not_ignored, &options->rules);
}

static Ir *equip(Ir *ir, const Options *options) {
    install_rules(ir);
    ir->target = options->target;
    return ir;
}

static Ir *open_ir(onnxfix_model *model, const Pb__Model *proto, const Options *options) {
    return equip(ir_import(space_of(model), proto), options);
}

Ir *model_open(onnxfix_model *model) {
    return open_ir(model, model->document.proto, &(Options){0});
}

static void improve(Ir *ir, const Fix *fix) {
    if (fix->options.simplify && !fix->is_rehearsal)
        simplify(ir);
    else if (fix->options.rules.ignored & rule_bit(resize_without_shape_rule.code))
        infer_model(ir, 0);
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

static Ir *open_with_allowance(const Fix *fix, const Pb__Model *proto) {
    Ir *ir = open_ir(fix->model, proto, &fix->options);
    open_allowance(ir, pb__model__get_packed_size(ir->proto) +
                           summarize(&fix->model->document).weight_bytes);
    return ir;
}

/* Reading and writing is a step too: it sorts the nodes and declares the inferred shapes. */
static void take_first_step(Ir *ir, Fuel *fuel) {
    fuel_attach(ir, fuel);
    if (fuel)
        VEC_PUSH(fuel->arena, fuel->steps, (Step){.stage = "read", .changes = "write-shapes"});
    step_end_whole(ir, "read");
}

static Ir *open_improved(const Fix *fix) {
    const Audit *audit = fix->audit ? fix->audit : audit_and_mend(fix->model, &fix->options);
    Ir *ir = open_with_allowance(fix, audit->model);
    for (size_t i = 0; i < audit->mends.count; i++)
        ir_note_change(ir, audit->mends.items[i]);
    if (fix->is_rehearsal)
        remove_dead_code(ir->graph);
    else
        set_input_shapes(ir, fix->options.input_shapes.items, fix->options.input_shapes.count);
    take_first_step(ir, fix->fuel);
    improve(ir, fix);
    return ir;
}

/* Only a conversion shows that an opset works. Each one starts afresh, in the same memory. */
static int find_working_opset(onnxfix_model *model, const void *settings, int opset) {
    while (opset && opset <= NEWEST_OPSET) {
        arena_reset(&model->work);
        Fix fix = {.model = model, .options = parse_options(&model->work, settings)};
        fix.options.goal.opset = opset;
        fix.options.goal.is_asked = true;
        Outcome outcome = lower_model(open_improved(&fix), fix.options.goal);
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

static Conversion open_converted(const Fix *fix) {
    for (bool may_change_opset = true;; may_change_opset = false) {
        forget_steps_after(fix->fuel, 0);
        Ir *ir = open_improved(fix);
        Goal goal = goal_for(ir, &fix->options, may_change_opset);
        if (ir->target)
            avoid_sorting_scatters(ir->graph, goal);
        Outcome outcome = lower_model(ir, goal);
        /* If the target's opset cannot express the model, the rest is still worth curing. */
        if (!outcome.refusals || goal.is_asked == fix->options.goal.is_asked)
            return (Conversion){ir, goal, outcome, !may_change_opset};
    }
}

/* Returns whether it changed anything. */
static bool cure(Ir *ir, Goal goal, const Fix *fix) {
    int rounds = 0;
    for (; rounds < MAX_CURE_ROUNDS && cure_model(ir, goal, fix->is_rehearsal); rounds++)
        improve(ir, fix);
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

/* Messages are about the file's nodes. An export adds nodes only in front of the others. */
static void inherit_origins(const Graph *graph, Graph *copy) {
    size_t added = 0;
    FOR_NODES (node, copy)
        added++;
    FOR_NODES (node, graph)
        added--;
    Node *twin = copy->first;
    for (; added; added--)
        twin = twin->next;
    FOR_NODES (node, graph) {
        twin->origin = node->origin;
        for (int i = 0; i < node->subgraph_count && i < twin->subgraph_count; i++)
            inherit_origins(node->subgraphs[i].graph, twin->subgraphs[i].graph);
        twin = twin->next;
    }
}

/* A cure may have removed what the target's opset could not express. A conversion that fails
 * leaves its graph half done, so this one works on a copy. */
static Ir *convert_cured(Ir *cured, const Fix *fix) {
    Ir *ir = open_with_allowance(fix, finish(cured));
    inherit_origins(cured->graph, ir->graph);
    ir->changes = cured->changes;
    ir->changes.items = COPY_ARRAY(ir->arena, Change, ir->changes.items, ir->changes.count);
    ir->changes.capacity = ir->changes.count;
    size_t steps = steps_taken(fix->fuel);
    fuel_attach(ir, fix->fuel);
    improve(ir, fix);
    Goal goal = goal_for(ir, &fix->options, true);
    if (lower_model(ir, goal).refusals) {
        forget_steps_after(fix->fuel, steps);
        return cured;
    }
    improve(ir, fix);
    cure(ir, goal, fix);
    return ir;
}

/* All that follows a conversion which succeeded. */
static Ir *adapt(Conversion conversion, const Fix *fix) {
    Ir *ir = conversion.ir;
    if (conversion.outcome.changed)
        improve(ir, fix);
    bool may_convert_now = ir->target && cure(ir, conversion.goal, fix) && conversion.fell_back;
    return may_convert_now ? convert_cured(ir, fix) : ir;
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

static void fix_model(onnxfix_model *model, const void *settings, Fuel *fuel) {
    Fix fix = {.model = model, .options = parse_options(&model->work, settings), .fuel = fuel};
    Conversion conversion = open_converted(&fix);
    if (conversion.outcome.refusals)
        refuse(model, settings, conversion.goal.opset, conversion.outcome);
    Ir *ir = adapt(conversion, &fix);

    cure_in_graph(ir, fix.options.rules);
    Pb__Model *result = finish(ir);
    cure_in_message(ir, result, fix.options.rules);
    if (ir->target && ir->target->trusts_first_import)
        put_standard_import_first(ir, result);
    if (fuel) {
        VEC_PUSH(fuel->arena, fuel->steps, (Step){.stage = "write", .changes = "write-shapes"});
    } else {
        ir->audit = audit_model(ir->space, result, NULL, NULL);
        check_model(ir, &model->findings, fix.options.rules, true, NULL);
    }
    model_commit(model, ir, result);
}

void run_fix(onnxfix_model *model, const void *settings) {
    fix_model(model, settings, NULL);
}

static void commit_unfinished(Ir *ir, void *model) {
    model_commit(model, ir, finish(ir));
}

void run_fix_in_steps(onnxfix_model *model, const void *fuelled_fix) {
    const FuelledFix *request = fuelled_fix;
    request->fuel->arena = &model->results;
    request->fuel->deliver = commit_unfinished;
    request->fuel->receiver = model;
    fix_model(model, (const void *)request->settings, request->fuel);
}

/* Only curing shows what can be cured. Simplification is left out, since it reads weights. */
static const Prognosis *rehearse_fix(onnxfix_model *model, const Options *options,
                                     const Ir *checked, int missed_opset) {
    Prognosis *prognosis = NEW(&model->work, Prognosis);
    prognosis->missed_opset = missed_opset;
    if (checked->damage->is_found)
        return prognosis;
    Fix fix = {.model = model, .options = *options, .is_rehearsal = true, .audit = checked->audit};
    Conversion conversion = open_converted(&fix);
    if (conversion.outcome.refusals)
        return prognosis;
    Ir *ir = adapt(conversion, &fix);
    infer_model(ir, 1);
    revisit_ir_version(ir);
    prognosis->opset = ir->opset;
    prognosis->ir_version = ir->ir_version;
    if (ir->target)
        note_leftovers(prognosis, ir->graph);
    return prognosis;
}

static bool has_obstacle(Graph *graph) {
    FOR_NODES (node, graph) {
        bool found = find_obstacles(graph->ir->target, node).count > 0;
        arena_reset(graph->ir->space.scratch);
        for (int i = 0; !found && i < node->subgraph_count; i++)
            found = has_obstacle(node->subgraphs[i].graph);
        if (found || (node->body && has_obstacle(node->body)))
            return true;
    }
    return false;
}

void run_check(onnxfix_model *model, const void *settings) {
    Options options = parse_options(&model->work, settings);
    const Audit *audit = audit_and_mend(model, &options);
    Damage damage = {0};
    Ir *ir = equip(ir_import_damaged(space_of(model), audit->model, &damage), &options);
    ir->audit = audit;
    infer_model(ir, 1);
    /* A model that imports only other domains has no opset to convert. */
    int missed_opset = ir->opset && options.goal.opset != ir->opset ? options.goal.opset : 0;
    bool needs_fixing =
        missed_opset ||
        (ir->target && (!fits_release(ir, &ir->target->release) || has_obstacle(ir->graph)));
    check_model(ir, &model->findings, options.rules, false,
                needs_fixing ? rehearse_fix(model, &options, ir, missed_opset) : NULL);
    /* Fix refuses such a graph. */
    for (size_t i = 0; damage.is_found && i < model->findings.list.count; i++)
        model->findings.list.items[i].fixable = false;
}

void run_adopt_export_opset(onnxfix_model *model, const void *settings) {
    Options options = parse_options(&model->work, settings);
    Ir *ir = open_ir(model, model->document.proto, &options);
    ir->opset =
        ir->target ? choose_export_opset(ir->target, options.goal.opset) : options.goal.opset;
    model_commit(model, ir, ir_export(ir));
}
