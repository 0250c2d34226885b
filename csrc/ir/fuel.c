#include "ir/fuel.h"

void fuel_attach(Ir *ir, Fuel *fuel) {
    ir->fuel = fuel;
    if (!fuel)
        return;
    fuel->subject.graph = NULL;
    fuel->counted.count = 0;
    for (size_t i = 0; i < ir->changes.count; i++)
        VEC_PUSH(fuel->arena, fuel->counted, ir->changes.items[i].count);
}

void fuel_set_subject(Fuel *fuel, const Node *node) {
    fuel->subject = *node;
    fuel->subject_value = node_output(node, 0) ? value_label(node->outputs[0]) : NULL;
}

/* NULL if there are none. */
static const char *count_new_changes(const Ir *ir) {
    Fuel *fuel = ir->fuel;
    Text names = {.arena = fuel->arena};
    for (size_t i = 0; i < ir->changes.count; i++) {
        const Change *change = &ir->changes.items[i];
        if (i == fuel->counted.count)
            VEC_PUSH(fuel->arena, fuel->counted, 0);
        if (change->count == fuel->counted.items[i])
            continue;
        fuel->counted.items[i] = change->count;
        text_add(&names, names.length ? " + " : "");
        text_add(&names, change->name);
    }
    return names.data;
}

static void describe_subject(const Fuel *fuel, Step *step) {
    const Node *node = &fuel->subject;
    const Pb__Node *origin = node->origin;
    const char *value = origin && origin->n_output ? origin->output[0] : fuel->subject_value;
    step->node =
        arena_string(fuel->arena, origin && !is_blank(origin->name) ? origin->name : value);
    step->op = arena_string(fuel->arena, origin ? origin->op_type : node_op_text(node));
    step->module = arena_string(fuel->arena, node_module(node));
    step->source = arena_string(fuel->arena, node_source(node));
    step->value = arena_string(fuel->arena, value);
}

void fuel_add_step(Ir *ir, const char *stage) {
    Fuel *fuel = ir->fuel;
    Step step = {.stage = stage, .changes = count_new_changes(ir)};
    if (step.changes && fuel->subject.graph && !fuel->last_stop)
        describe_subject(fuel, &step);
    if (step.changes)
        VEC_PUSH(fuel->arena, fuel->steps, step);
    fuel->subject.graph = NULL;
}

/* False if one is of neither opset, as the parts of a decomposition are until they are converted.
 */
static bool count_unconverted(const Node *node, int opset, size_t *count) {
    for (; node && node != node->graph->exit; node = node->next, ++*count)
        if (node->schema && node->op != OP_Identity && node->schema != schema_at(node->op, opset))
            return false;
    return true;
}

void fuel_offer_stop(Ir *ir, const Node *next, int old_opset) {
    Fuel *fuel = ir->fuel;
    Step *step = fuel->steps.count ? &fuel->steps.items[fuel->steps.count - 1] : NULL;
    size_t unconverted = 0;
    if (!step || step->stop || !count_unconverted(next, old_opset, &unconverted))
        return;
    step->stop = ++fuel->stops;
    step->unconverted = unconverted;
    if (step->stop != fuel->last_stop)
        return;
    if (next && fuel->wants_tail)
        ir->opset = old_opset;
    ir->speculation = 0;
    ir->is_sweeping = false;
    fuel->deliver(ir, fuel->receiver);
    trap_fail_with(ir->arena->trap, ONNXFIX_OK, "");
}
