/* The search: breadth first, and each trait once. */
#include "analysis/trace_internal.h"

/* Each cause has a path that may be as long as the graph. */
enum { MAX_CAUSES = 32 };

static bool is_step_for(const void *entry, const void *key) {
    const Trait *a = &((const Step *)entry)->trait, *b = key;
    return a->value == b->value && a->aspect == b->aspect && a->index == b->index &&
           a->leaf == b->leaf;
}

void follow(Tracer *tracer, Trait trait) {
    Arena *arena = tracer->ir->arena;
    uint64_t hash = hash_mix(hash_mix(0, (uintptr_t)trait.value), (uintptr_t)trait.leaf);
    hash = hash_mix(hash, ((uint64_t)trait.aspect << 32) | (uint32_t)trait.index);
    if (table_find(&tracer->seen, hash, is_step_for, &trait))
        return;
    Step *step = NEW(arena, Step);
    *step = (Step){trait, tracer->current};
    table_add(arena, &tracer->seen, hash, step);
    VEC_PUSH(arena, tracer->steps, step);
}

/* The step at which these elements become a part of a shape, or NULL. */
static const Step *sized_by(const Step *step) {
    while (step && step->trait.aspect == ASPECT_ELEMENT)
        step = step->later;
    return step;
}

/* The dynamic size that a Reshape has replaced by a number, or NULL. */
static Dim frozen_size(Trait trait) {
    const Node *reshape = value_made_by(trait.value, OP_Reshape);
    Dim before = reshape && trait.aspect == ASPECT_AXIS ? in_dim(reshape, 0, trait.index) : NULL;
    for (int i = 0; before && i < trait.value->type.rank; i++)
        if (trait.value->type.dims[i] == before)
            return NULL;
    return dim_is_resolved(before) && !dim_is_constant(before) ? before : NULL;
}

static bool stays_at_node(CauseKind kind) {
    return kind == CAUSE_CONFLICT || kind == CAUSE_COMPUTED || kind == CAUSE_OPERATOR;
}

void conclude(Tracer *tracer, CauseKind kind, const Node *node, const char *detail) {
    const Step *root = tracer->current;
    /* A size that is known in the end was not lost, even if a loop hides it on the way. */
    if (kind > CAUSE_DECLARED && kind != CAUSE_CONFLICT &&
        dim_is_constant(trait_size(tracer->steps.items[0]->trait))) {
        kind = CAUSE_OPERATOR;
        node = tracer->steps.items[0]->trait.value->producer;
    }
    Cause cause = {kind, root, node, NULL, detail};
    /* An unknown element is no loss until a node makes a size of it. */
    const Step *sized =
        root->trait.aspect == ASPECT_ELEMENT && !stays_at_node(kind) ? sized_by(root) : NULL;
    if (sized) {
        cause.node = sized->trait.value->producer;
        cause.via = node;
    }
    Dim frozen = sized && kind == CAUSE_CONSTANT ? frozen_size(sized->trait) : NULL;
    if (frozen) {
        cause.kind = CAUSE_FROZEN;
        cause.detail = dim_text(frozen);
    }
    for (size_t i = 0; i < tracer->causes.count; i++) {
        const Cause *old = &tracer->causes.items[i];
        if (old->kind == cause.kind && old->node == cause.node &&
            (cause.node || old->root->trait.leaf == root->trait.leaf))
            return;
    }
    VEC_PUSH(tracer->ir->arena, tracer->causes, cause);
}

static CauseKind cause_in_input(Trait trait) {
    if (trait.aspect == ASPECT_ELEMENT)
        return trait.value->initializer ? CAUSE_OVERRIDABLE : CAUSE_INPUT_DATA;
    if (dim_is_unnamed(trait.leaf))
        return CAUSE_UNNAMED_INPUT;
    bool is_known = trait.aspect == ASPECT_DTYPE ? item_type(trait.value)->dtype != 0
                                                 : trait_size(trait) != NULL;
    return is_known ? CAUSE_INPUT : CAUSE_UNTYPED_INPUT;
}

/* Where a size is partly unknown, only that part is of interest. */
static void follow_leaves(Tracer *tracer, Trait trait, Dim size) {
    Leaves leaves = dim_leaves(tracer->ir->space.scratch, size);
    for (size_t i = 0; i < leaves.count; i++) {
        trait.leaf = leaves.items[i];
        if (dim_is_resolved(trait.leaf) == dim_is_resolved(size))
            follow(tracer, trait);
    }
}

static void step_to_elements(Tracer *tracer, const Value *value) {
    const Node *shape = value_made_by(value, OP_Shape);
    int count = tracked_count(value);
    for (int i = 0; i < count; i++)
        if (is_unknown_element(value, i))
            follow(tracer, (Trait){value, ASPECT_ELEMENT, i, NULL});
    if (count < 0 && shape)
        follow(tracer, (Trait){node_input(shape, 0), ASPECT_RANK, -1, NULL});
    else if (count < 0)
        conclude(tracer, CAUSE_COMPUTED_DATA, value->producer, NULL);
}

static void step_over_unknown_operator(Tracer *tracer, const Node *node, Trait trait) {
    bool is_stated = trait.aspect == ASPECT_DTYPE ? item_type(trait.value)->dtype != 0
                                                  : dim_is_resolved(trait_size(trait));
    if (trait.aspect == ASPECT_ELEMENT)
        conclude(tracer, CAUSE_COMPUTED_DATA, node, NULL);
    else
        conclude(tracer, is_stated ? CAUSE_DECLARED : CAUSE_NO_RULE, node, NULL);
}

static void step_over_node(Tracer *tracer, const Node *node, Trait trait) {
    if (node->fault)
        conclude(tracer, CAUSE_CONFLICT, node, NULL);
    else if (!tracer->ir->rules[node->op] || (node->op == OP_Call && !node->body))
        step_over_unknown_operator(tracer, node, trait);
    else if (node != trait.value->producer)
        step_out_of_graph(tracer, node, trait);
    else if (node->body || node->op == OP_If || node->op == OP_Loop || node->op == OP_Scan ||
             node->op == OP_SequenceMap)
        step_into_graph(tracer, node, trait);
    else
        step_over_operator(tracer, node, trait);
}

static void take_step(Tracer *tracer, const Step *step) {
    Trait trait = step->trait;
    const Value *value = trait.value;
    const Node *node = value->producer ? value->producer : value->graph->owner;
    Dim size = trait_size(trait);
    tracer->current = step;
    if (!trait.leaf && size && !dim_is_constant(size))
        follow_leaves(tracer, trait, size);
    else if (value->constant || (!value->producer && !value->is_input))
        conclude(tracer,
                 trait.aspect == ASPECT_ELEMENT || value->producer ? CAUSE_CONSTANT : CAUSE_WEIGHT,
                 step->later ? step->later->trait.value->producer : NULL, NULL);
    else if (!node)
        conclude(tracer, cause_in_input(trait), NULL, NULL);
    else if (trait.aspect == ASPECT_ELEMENT && trait.index < 0)
        step_to_elements(tracer, value);
    else
        step_over_node(tracer, node, trait);
}

Causes trace_trait(Trait trait) {
    Tracer tracer = {.ir = trait.value->graph->ir};
    follow(&tracer, trait);
    for (size_t i = 0; i < tracer.steps.count && tracer.causes.count < MAX_CAUSES; i++) {
        take_step(&tracer, tracer.steps.items[i]);
        ir_tick(tracer.ir, "tracing");
        arena_reset(tracer.ir->space.scratch);
    }
    return tracer.causes;
}
