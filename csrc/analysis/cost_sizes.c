/* The input sizes at which a dynamic model's cost is counted. */
#include "analysis/cost.h"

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

static AssumedSizes infer_at(Ir *ir, Guess guess) {
    AssumedSizes assumed = {0};
    Map chosen = {0};
    start_inference(ir);
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        const Type *type = &ir->graph->inputs.items[i]->type;
        for (int axis = 0; type->dims && axis < type->rank; axis++) {
            if (dim_is_constant(type->dims[axis]))
                continue;
            const char *name = dim_text(type->dims[axis]);
            void **size = map_slot(ir->arena, &chosen, name);
            if (!*size) {
                int64_t number = typical_size(name, axis, type->rank, guess);
                *size = (void *)dim_constant(ir->dims, number);
                VEC_PUSH(ir->arena, assumed, (AssumedSize){name, number});
            }
            ((Dim *)type->dims)[axis] = *size;
        }
    }
    for (size_t i = 0; i < assumed.count; i++)
        bind_name(ir, assumed.items[i].name, assumed.items[i].size);
    infer_graph(ir->graph);
    return assumed;
}

static size_t count_faults(const Graph *graph) {
    size_t count = 0;
    FOR_NODES (node, graph)
        count += (node->fault != FAULT_NONE) + (node->body ? count_faults(node->body) : 0);
    return count;
}

AssumedSizes infer_at_typical_sizes(Ir *ir) {
    size_t inevitable = count_faults(ir->graph);
    bool were_stale = ir->sizes_are_stale;
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        AssumedSizes assumed = infer_at(ir, guesses[i]);
        if (count_faults(ir->graph) <= inevitable)
            return assumed;
        ir->sizes_are_stale = were_stale;
    }
    return infer_at(ir, guesses[0]);
}
