#include "api/tracing.h"

#include "analysis/lookup.h"
#include "analysis/trace.h"

enum { MAX_CONFLICTS = 8 };

static const char *const KINDS[] = {
#define CAUSE(id, name) name,
#include "analysis/causes.def"
#undef CAUSE
};

static const char *const QUESTIONS[] = {[ASPECT_AXIS] = "axis",
                                        [ASPECT_ELEMENT] = "element",
                                        [ASPECT_RANK] = "rank",
                                        [ASPECT_DTYPE] = "dtype"};

/* A node of a function or a subgraph that has no origin of its own has that of its owner. */
static Place place_of(Arena *arena, const Node *node) {
    if (!node)
        return (Place){0};
    const char *module = NULL, *source = NULL;
    for (const Node *at = node; at; at = at->graph->owner) {
        module = module ? module : node_module(at);
        source = source ? source : node_source(at);
    }
    return (Place){arena_string(arena, node_label(node)), arena_string(arena, node_op_text(node)),
                   arena_string(arena, module), arena_string(arena, source)};
}

static const char *size_text(Arena *arena, Dim size) {
    return dim_is_resolved(size) ? arena_string(arena, dim_text(size)) : NULL;
}

static const char *answer_text(Arena *arena, Trait trait) {
    int dtype = item_type(trait.value)->dtype;
    if (trait.aspect == ASPECT_DTYPE)
        return dtype ? arena_string(arena, dtype_name(dtype)) : NULL;
    return size_text(arena, trait.leaf ? trait.leaf : trait_size(trait));
}

static void add_path(Arena *arena, Trail *trail, const Step *root) {
    const Node *last = NULL;
    for (const Step *step = root; step; step = step->later) {
        const Value *value = step->trait.value;
        const Node *node = value->producer;
        bool is_operand = step->trait.aspect == ASPECT_ELEMENT && step->later &&
                          step->later->trait.aspect != ASPECT_ELEMENT;
        if (is_operand && !trail->operand)
            trail->operand = arena_string(arena, value_label(value));
        if (node && node != last)
            VEC_PUSH(arena, trail->path,
                     (Hop){arena_string(arena, node_label(node)),
                           arena_string(arena, node_op_text(node))});
        last = node;
    }
}

static Trail trail_of(Arena *arena, Trait asked, Cause cause) {
    Trait root = cause.root->trait;
    Trail trail = {.kind = KINDS[cause.kind],
                   .value = arena_string(arena, value_label(asked.value)),
                   .question = QUESTIONS[asked.aspect],
                   .index = asked.index,
                   .size = answer_text(arena, asked),
                   .bound = dim_upper_bound(trait_size(asked)),
                   .root_value = arena_string(arena, value_label(root.value)),
                   .root_trait = trait_text(arena, root),
                   .root_size = answer_text(arena, root),
                   .detail =
                       arena_string(arena, cause.kind == CAUSE_CONFLICT ? cause.node->fault_message
                                                                        : cause.detail),
                   .place = place_of(arena, cause.node),
                   .via = place_of(arena, cause.via)};
    add_path(arena, &trail, cause.root);
    return trail;
}

static void add_sides(Arena *arena, Trail *conflict, const Node *node) {
    Traits sides = clashing_traits(node);
    for (size_t i = 0; i < sides.count; i++) {
        Causes causes = trace_trait(sides.items[i]);
        if (causes.count)
            VEC_PUSH(arena, conflict->sides, trail_of(arena, sides.items[i], causes.items[0]));
    }
}

typedef struct Writer {
    Arena *arena;
    Account account;
    Nodes conflicts; /* that the account has */
} Writer;

static bool is_new_conflict(Writer *writer, const Node *node) {
    for (size_t i = 0; i < writer->conflicts.count; i++)
        if (writer->conflicts.items[i] == node)
            return false;
    VEC_PUSH(writer->arena, writer->conflicts, node);
    return true;
}

static void add_causes(Writer *writer, Trait trait) {
    Causes causes = trace_trait(trait);
    for (size_t i = 0; i < causes.count; i++) {
        Cause cause = causes.items[i];
        Trail trail = trail_of(writer->arena, trait, cause);
        if (cause.kind == CAUSE_CONFLICT && is_new_conflict(writer, cause.node))
            add_sides(writer->arena, &trail, cause.node);
        VEC_PUSH(writer->arena, writer->account.causes, trail);
    }
}

/* A later node may have hidden a conflict, as a Reshape to a constant shape does. */
static void add_hidden_conflicts(Writer *writer, const Value *value) {
    Arena *arena = writer->arena;
    Nodes faults = faults_before(value);
    for (size_t i = faults.count; i-- > 0 && writer->conflicts.count < MAX_CONFLICTS;) {
        const Node *node = faults.items[i];
        if (!is_new_conflict(writer, node))
            continue;
        Trail trail = {.kind = KINDS[CAUSE_CONFLICT],
                       .value = writer->account.value,
                       .question = "conflict",
                       .index = -1,
                       .bound = -1,
                       .detail = arena_string(arena, node->fault_message),
                       .place = place_of(arena, node)};
        add_sides(arena, &trail, node);
        VEC_PUSH(arena, writer->account.causes, trail);
    }
}

static Account account_of(Arena *arena, const Value *value) {
    const Type *type = item_type(value);
    Writer writer = {.arena = arena};
    writer.account =
        (Account){.value = arena_string(arena, value_label(value)),
                  .type = type_text(arena, &value->type),
                  .dtype = answer_text(arena, (Trait){value, ASPECT_DTYPE, -1, NULL}),
                  .shape = type->dims ? NEW_ARRAY(arena, const char *, type->rank + 1) : NULL,
                  .rank = type->dims ? type->rank : 0,
                  .place = place_of(arena, value->producer),
                  .disagreement = (int)compare_declaration(value),
                  .declared = declaration_text(arena, value)};
    if (type->kind == TYPE_OTHER) {
        writer.account.type = "no tensor";
        return writer.account;
    }
    if (!type->dtype)
        add_causes(&writer, (Trait){value, ASPECT_DTYPE, -1, NULL});
    if (!type->dims)
        add_causes(&writer, (Trait){value, ASPECT_RANK, -1, NULL});
    for (int axis = 0; type->dims && axis < type->rank; axis++) {
        writer.account.shape[axis] = size_text(arena, type->dims[axis]);
        add_causes(&writer, (Trait){value, ASPECT_AXIS, axis, NULL});
    }
    add_hidden_conflicts(&writer, value);
    return writer.account;
}

/* Of a node's outputs, the first that is not fully known. */
static const Value *telling_output(const Node *node) {
    const Value *first = NULL;
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        if (output && !type_is_resolved(&output->type))
            return output;
        first = first ? first : output;
    }
    return first;
}

/* Unlike `find_value`, this looks into functions too. */
static const Value *output_by_label(const Graph *graph, const char *name) {
    const Value *found = NULL;
    for (const Node *node = graph->first; !found && node != graph->exit; node = node->next) {
        if (same_string(node_label(node), name))
            found = telling_output(node);
        for (int i = 0; !found && i < node->output_count; i++)
            if (node->outputs[i] && same_string(node->outputs[i]->name, name))
                found = node->outputs[i];
        if (!found && node->body)
            found = output_by_label(node->body, name);
        for (int i = 0; !found && i < node->subgraph_count; i++)
            found = output_by_label(node->subgraphs[i].graph, name);
    }
    return found;
}

void run_explain(onnxfix_model *model, const void *call) {
    const ExplainCall *asked = call;
    Ir *ir = model_open(model);
    Names names = split_words(ir->arena, asked->names);
    /* Inference adds the values of functions, which must not hide the graph's own. */
    VEC(const Value *) values = {0};
    for (size_t i = 0; i < names.count; i++)
        VEC_PUSH(ir->arena, values, find_value(ir, names.items[i]));
    infer_model(ir, 1);
    for (size_t i = 0; i < values.count; i++) {
        const char *name = names.items[i];
        const Value *value = values.items[i] ? values.items[i] : output_by_label(ir->graph, name);
        Account account = account_of(asked->arena, value ? value : require_value(ir, name));
        VEC_PUSH(asked->arena, *asked->accounts, account);
    }
}

static bool is_in_doubt(const Value *value) {
    const Type *type = item_type(value);
    if (type->kind == TYPE_OTHER)
        return false;
    if (!type->dtype || !type_is_resolved(type) || compare_declaration(value) >= FILE_IS_VAGUE)
        return true;
    for (int axis = 0; axis < type->rank; axis++) {
        Leaves leaves = dim_leaves(value->graph->ir->space.scratch, type->dims[axis]);
        for (size_t i = 0; i < leaves.count; i++)
            if (dim_is_unnamed(leaves.items[i]))
                return true;
    }
    return false;
}

void run_screen_outputs(onnxfix_model *model, const void *call) {
    const ScreenCall *asked = call;
    Ir *ir = model_open(model);
    infer_model(ir, 1);
    for (int i = 0; i < ir->graph->exit->input_count; i++)
        if (is_in_doubt(node_input(ir->graph->exit, i)))
            VEC_PUSH(asked->arena, *asked->names,
                     arena_string(asked->arena, ir->graph->proto->output[i]->name));
}
