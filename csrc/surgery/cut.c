/* Choosing the nodes of a part, and saying why it is not closed. */
#include "ir/import.h"
#include "surgery/cut_internal.h"

/* Adds the main graph's values that a node reads, those in its subgraphs included. */
static void add_reads(const Cut *cut, const Node *node, ValueList *reads) {
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && node_input(node, i)->graph == cut->ir->graph)
            VEC_PUSH(cut->arena, *reads, node_input(node, i));
    for (int i = 0; i < node->subgraph_count; i++)
        for (const Node *inner = node->subgraphs[i].graph->first; inner; inner = inner->next)
            add_reads(cut, inner, reads);
}

static void list_reads(const Cut *cut, const Node *node, ValueList *reads) {
    reads->count = 0;
    add_reads(cut, node, reads);
}

static Value *require_main_value(const Cut *cut, const char *name) {
    Ir *ir = cut->ir;
    size_t first = strcspn(name, ",");
    if (name[first] && !find_value(ir, name) &&
        find_value(ir, arena_substring(cut->arena, name, first)))
        REFUSE(cut, "no value is named '%s'; give each name separately, without commas", name);
    Value *value = require_value(ir, name);
    const Node *owner = value->graph->owner;
    while (owner && owner->graph->owner)
        owner = owner->graph->owner;
    if (owner)
        REFUSE(cut,
               "'%s' is inside a subgraph of node '%s' (%s), and only the main graph can be cut; "
               "use that node's inputs or outputs",
               name, node_label(owner), node_op_text(owner));
    return value;
}

static bool has_default(const Value *value) {
    return value->initializer || value->sparse;
}

static void read_inputs(Cut *cut) {
    const Names *names = cut->request->inputs;
    const Graph *graph = cut->ir->graph;
    for (size_t i = 0; i < (names ? names->count : graph->inputs.count); i++) {
        Value *value = names ? require_main_value(cut, names->items[i]) : graph->inputs.items[i];
        Role *role = role_of(cut, value);
        if (role->is_given || (!names && has_default(value)))
            continue;
        role->is_given = role->is_downstream = true;
        VEC_PUSH(cut->arena, cut->inputs, value);
    }
}

static void read_outputs(Cut *cut) {
    const Names *names = cut->request->outputs;
    const Node *exit = cut->ir->graph->exit;
    for (size_t i = 0; i < (names ? names->count : (size_t)exit->input_count); i++) {
        Value *value = names ? require_main_value(cut, names->items[i]) : node_input(exit, (int)i);
        if (!role_of(cut, value)->is_result)
            VEC_PUSH(cut->arena, cut->outputs, value);
        role_of(cut, value)->is_result = true;
    }
    if (!cut->outputs.count)
        REFUSE(cut, "a cut needs at least one output");
}

/* With `sizes`, the first values that can do without their producers are unblocked. What is known
 * of a value downstream holds only for the model's own inputs, so that is never used. */
static void spread_forward(const Cut *cut, const Table *sizes) {
    const Graph *graph = cut->ir->graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Role *role = role_of(cut, graph->inputs.items[i]);
        role->is_blocked = !role->is_given && !has_default(graph->inputs.items[i]);
    }
    ValueList reads = {0};
    FOR_NODES (node, graph) {
        bool is_blocked = false, is_downstream = false;
        list_reads(cut, node, &reads);
        for (size_t i = 0; i < reads.count; i++) {
            is_blocked |= role_of(cut, reads.items[i])->is_blocked;
            is_downstream |= role_of(cut, reads.items[i])->is_downstream;
        }
        for (int i = 0; i < node->output_count; i++) {
            Role *role = node->outputs[i] ? role_of(cut, node->outputs[i]) : NULL;
            if (!role || role->is_given)
                continue;
            if (sizes && is_blocked && !is_downstream)
                role->stand_in = find_stand_in(cut, sizes, node->outputs[i]);
            role->is_blocked = is_blocked && !role->stand_in;
            role->is_downstream = is_downstream;
        }
    }
}

static const Value *first_blocked_output(const Cut *cut) {
    for (size_t i = 0; i < cut->outputs.count; i++)
        if (role_of(cut, cut->outputs.items[i])->is_blocked)
            return cut->outputs.items[i];
    return NULL;
}

static void need_all(const Cut *cut, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Role *role = role_of(cut, values[i]);
        if (role->stand_in && !role->is_needed)
            need_stand_in(cut, role->stand_in);
        role->is_needed = true;
    }
}

/* Returns whether every node is needed. */
static bool collect_nodes(Cut *cut) {
    bool is_whole = true;
    ValueList reads = {0};
    need_all(cut, cut->outputs.items, cut->outputs.count);
    for (Node *node = cut->ir->graph->exit->previous; node; node = node->previous) {
        bool is_needed = false;
        for (int i = 0; i < node->output_count; i++)
            is_needed |= node->outputs[i] && is_carried_over(cut, node->outputs[i]);
        is_whole &= is_needed;
        if (!is_needed)
            continue;
        VEC_PUSH(cut->arena, cut->nodes, node);
        list_reads(cut, node, &reads);
        need_all(cut, reads.items, reads.count);
    }
    return is_whole;
}

/* Where the part reaches around its inputs, as a residual branch does. */
typedef struct Leaks {
    Names values;
    const Node *reader; /* of the first */
} Leaks;

static Leaks find_leaks(const Cut *cut, bool only_at_the_cut) {
    Leaks leaks = {0};
    ValueList reads = {0};
    for (size_t at = cut->nodes.count; at--;) {
        bool is_downstream = false;
        list_reads(cut, cut->nodes.items[at], &reads);
        for (size_t i = 0; i < reads.count; i++)
            is_downstream |= role_of(cut, reads.items[i])->is_downstream;
        for (size_t i = 0; i < reads.count; i++) {
            Role *role = role_of(cut, reads.items[i]);
            bool is_edge = only_at_the_cut ? is_downstream : reads.items[i]->is_input;
            if (!is_edge || !role->is_blocked || role->is_downstream || role->is_offered)
                continue;
            role->is_offered = true;
            leaks.reader = leaks.reader ? leaks.reader : cut->nodes.items[at];
            VEC_PUSH(cut->arena, leaks.values, reads.items[i]->name);
        }
    }
    return leaks;
}

_Noreturn static void refuse_open_cut(const Cut *cut) {
    const Graph *graph = cut->ir->graph;
    Names missing = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Role *role = role_of(cut, graph->inputs.items[i]);
        if (role->is_needed && role->is_blocked)
            VEC_PUSH(cut->arena, missing, graph->inputs.items[i]->name);
    }
    const Value *apart = NULL; /* an output that the given values do not lead to */
    for (size_t i = cut->outputs.count; i--;) {
        const Role *role = role_of(cut, cut->outputs.items[i]);
        apart = role->is_blocked && !role->is_downstream ? cut->outputs.items[i] : apart;
    }
    Leaks leaks = find_leaks(cut, !apart);
    const char *names = quote_names(cut->arena, missing, "and");
    Text text = {.arena = cut->arena};
    TEXT_FORMAT(&text, "the cut lacks the input%s %s", missing.count > 1 ? "s" : "", names);
    if (leaks.reader) {
        const Value *read = find_value(cut->ir, leaks.values.items[0]);
        TEXT_FORMAT(&text, ": node '%s' (%s) reads '%s'%s", node_label(leaks.reader),
                    node_op_text(leaks.reader), read->name,
                    read->is_input ? "" : ", which comes from before the cut");
    }
    if (apart)
        REFUSE(cut, "%s; the output '%s' does not depend on the inputs that were named", text.data,
               apart->name);
    REFUSE(cut, "%s; adding %s to the inputs would close it", text.data,
           quote_names(cut->arena, leaks.values, "and"));
}

/* A training graph continues the main graph, and may use or update anything in it. */
static bool is_still_trainable(const Cut *cut) {
    const Graph *graph = cut->ir->graph;
    bool is_same = true;
    for (size_t i = 0; i < cut->inputs.count; i++)
        is_same &= cut->inputs.items[i]->is_input && !has_default(cut->inputs.items[i]);
    for (size_t i = 0; i < graph->inputs.count; i++)
        is_same &= !role_of(cut, graph->inputs.items[i])->is_blocked;
    for (int i = 0; i < graph->exit->input_count; i++)
        is_same &= role_of(cut, node_input(graph->exit, i))->is_result;
    return is_same;
}

static void settle_training(Cut *cut, bool has_all_nodes) {
    const Graph *graph = cut->ir->graph;
    cut->keeps_training = has_all_nodes && is_still_trainable(cut);
    if (!cut->keeps_training) {
        NOTE(cut, "the training information needs the whole model, and is left out");
        return;
    }
    need_all(cut, graph->inputs.items, graph->inputs.count);
    need_all(cut, graph->initializers.items, graph->initializers.count);
}

static void settle_inputs(Cut *cut) {
    bool prunes = cut->request->prune_inputs || !cut->request->inputs;
    size_t kept = 0;
    for (size_t i = 0; i < cut->inputs.count; i++) {
        Value *value = cut->inputs.items[i];
        if (!role_of(cut, value)->is_needed && prunes)
            continue;
        if (!role_of(cut, value)->is_needed)
            NOTE(cut, "no output depends on the input '%s'", value->name);
        role_of(cut, value)->is_needed = true;
        cut->inputs.items[kept++] = value;
    }
    cut->inputs.count = kept;
}

Ir *cut_model(Ir *whole, const CutRequest *request, Names *notes) {
    Cut cut = {.ir = whole, .arena = whole->arena, .request = request, .notes = notes};
    cut.roles = NEW_ARRAY(cut.arena, Role, (size_t)whole->next_id + 1);
    read_inputs(&cut);
    read_outputs(&cut);
    spread_forward(&cut, NULL);
    if (first_blocked_output(&cut)) {
        infer_model(whole, 0); /* A stand-in is a rewrite, so it must hold for empty inputs too. */
        Table sizes = locate_sizes(&cut);
        spread_forward(&cut, &sizes);
    }
    bool has_all_nodes = collect_nodes(&cut);
    if (first_blocked_output(&cut))
        refuse_open_cut(&cut);
    if (whole->proto->n_training_info)
        settle_training(&cut, has_all_nodes);
    settle_inputs(&cut);

    infer_model(whole, 1);
    Ir *part = ir_import(whole->space, write_part(&cut));
    install_rules(part);
    infer_part(&cut, part);
    return part;
}
