/* The input sizes at which a dynamic model's cost is counted. */
#include "analysis/cost.h"
#include "analysis/ranges.h"
#include "analysis/trace.h"
#include "base/checked.h"

enum { MAX_CORRECTIONS = 24 }; /* that are tried, each at the price of an inference */

/* For the axes of images, and for others. A later row serves a model that cannot take an earlier.
 */
typedef struct Guess {
    int64_t image, length;
} Guess;

static const Guess guesses[] = {{224, 128}, {256, 256}, {512, 512}, {64, 64}, {1, 1}};

static const Pb__Shape *shape_of(const Pb__ValueInfo *info) {
    return info->type && info->type->tensor_type ? info->type->tensor_type->shape : NULL;
}

/* The file's own declarations, which are all there is after a plugin, then follow too. */
static void bind_name(Ir *ir, const char *name, int64_t size) {
    if (!is_blank(name) && !same_string(name, "?") && !same_string(name, "-1"))
        *map_slot(ir->arena, &ir->dims->symbols, name) = (void *)dim_constant(ir->dims, size);
}

static void start_inference(Ir *ir) {
    ir->dims = dim_pool(ir->arena, 1);
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        const Pb__Shape *before = shape_of(ir->proto->graph->input[i]);
        const Pb__Shape *after = shape_of(ir->graph->inputs.items[i]->declared);
        for (size_t j = 0; before && after && j < before->n_dim; j++)
            if (after->dim[j]->has_dim_value && after->dim[j]->dim_value >= 0)
                bind_name(ir, before->dim[j]->dim_param, after->dim[j]->dim_value);
    }
    infer_inputs(ir);
}

void infer_pinned(Ir *ir) {
    start_inference(ir);
    infer_graph(ir->graph);
}

static int64_t typical_size(const char *name, int axis, int rank, Guess guess) {
    if (strstr(name, "batch"))
        return 1;
    /* With an empty cache, the mask is as long as the tokens. */
    if (strstr(name, "past") && !strchr(name, '+'))
        return 0;
    if (strstr(name, "seq") || strstr(name, "len"))
        return guess.length;
    if (axis == 0 && rank > 1)
        return 1;
    return rank >= 4 || strstr(name, "height") || strstr(name, "width") ? guess.image
                                                                        : guess.length;
}

static AssumedSizes guess_sizes(Ir *ir, Guess guess) {
    AssumedSizes assumed = {0};
    Map seen = {0};
    start_inference(ir);
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        const Type *type = &ir->graph->inputs.items[i]->type;
        for (int axis = 0; type->dims && axis < type->rank; axis++) {
            const char *name = dim_text(type->dims[axis]);
            if (dim_is_constant(type->dims[axis]) || map_get(&seen, name))
                continue;
            *map_slot(ir->arena, &seen, name) = ir;
            VEC_PUSH(ir->arena, assumed,
                     (AssumedSize){name, typical_size(name, axis, type->rank, guess)});
        }
    }
    return assumed;
}

typedef struct Search {
    Ir *ir;
    bool were_stale;
    int corrections; /* that may still be tried */
    AssumedSizes assumed;
} Search;

static void infer_assumed(const Search *search) {
    Ir *ir = search->ir;
    Map chosen = {0};
    ir->sizes_are_stale = search->were_stale;
    start_inference(ir);
    for (size_t i = 0; i < search->assumed.count; i++) {
        AssumedSize assumed = search->assumed.items[i];
        *map_slot(ir->arena, &chosen, assumed.name) = (void *)dim_constant(ir->dims, assumed.size);
    }
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        const Type *type = &ir->graph->inputs.items[i]->type;
        for (int axis = 0; type->dims && axis < type->rank; axis++)
            if (!dim_is_constant(type->dims[axis]))
                ((Dim *)type->dims)[axis] = map_get(&chosen, dim_text(type->dims[axis]));
    }
    for (size_t i = 0; i < search->assumed.count; i++)
        bind_name(ir, search->assumed.items[i].name, search->assumed.items[i].size);
    infer_graph(ir->graph);
}

/* The first node that objects to the sizes. */
typedef struct Clash {
    const Node *node;
    int64_t progress; /* the nodes before it */
    Traits sides;
} Clash;

static Clash first_clash(Ir *ir) {
    Verdict verdict = judge_trial(ir);
    return (Clash){verdict.node, (int64_t)verdict.progress,
                   verdict.node ? clashing_traits(verdict.node) : (Traits){0}};
}

/* Keeps the size if inference then gets further, or the same node has less to object to. */
static bool try_size(Search *search, AssumedSize *assumed, int64_t size, Clash before) {
    int64_t old = assumed->size;
    if (size == old || size < 2 || search->corrections-- <= 0)
        return false;
    assumed->size = size;
    infer_assumed(search);
    Clash now = first_clash(search->ir);
    if (now.progress > before.progress ||
        (now.node == before.node && now.sides.count && now.sides.count < before.sides.count))
        return true;
    assumed->size = old;
    return false;
}

/* Exporters leave axes dynamic that a weight fixes, such as the channels of an image. Where an
 * assumed size is one side of the first conflict, the other side is tried in its place. */
static bool correct_a_size(Search *search) {
    Clash clash = first_clash(search->ir);
    Traits sides = clash.sides;
    int64_t *sizes = NEW_ARRAY(search->ir->arena, int64_t, sides.count);
    for (size_t i = 0; i < sides.count; i++) {
        dim_value(trait_size(sides.items[i]), &sizes[i]);
        if (clash.node->op == OP_Conv && sides.items[i].value == node_input(clash.node, 1) &&
            !checked_mul(sizes[i], node_int(clash.node, "group", 1), &sizes[i]))
            sizes[i] = 0;
    }
    for (size_t at = 0; at < search->assumed.count; at++) {
        AssumedSize *assumed = &search->assumed.items[at];
        bool clashes = false;
        for (size_t i = 0; i < sides.count; i++)
            clashes |= sizes[i] == assumed->size;
        for (size_t i = 0; clashes && i < sides.count; i++)
            if (try_size(search, assumed, sizes[i], clash))
                return true;
    }
    return false;
}

static size_t count_faults(const Graph *graph) {
    size_t count = 0;
    FOR_NODES (node, graph)
        count += (node->fault != FAULT_NONE) + (node->body ? count_faults(node->body) : 0);
    return count;
}

static bool try_guess(Search *search, Guess guess, size_t inevitable) {
    search->assumed = guess_sizes(search->ir, guess);
    search->corrections = MAX_CORRECTIONS;
    infer_assumed(search);
    while (count_faults(search->ir->graph) > inevitable)
        if (!correct_a_size(search))
            return false;
    return true;
}

AssumedSizes infer_at_typical_sizes(Ir *ir) {
    size_t inevitable = count_faults(ir->graph);
    Search search = {.ir = ir, .were_stale = ir->sizes_are_stale};
    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        if (try_guess(&search, guesses[i], inevitable))
            return search.assumed;
    try_guess(&search, guesses[0], inevitable);
    infer_assumed(&search); /* to undo the last correction that failed */
    return search.assumed;
}
