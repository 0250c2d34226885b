#include "analysis/weights.h"

#include "base/checked.h"
#include "io/wire.h"
#include "ir/dtype.h"
#include "ir/schema.h"

typedef struct Lister {
    Arena *arena;
    Weights weights;
} Lister;

/* Dimensions that are negative or that overflow describe no data. */
static Weight weigh(const Pb__Tensor *tensor) {
    Weight weight = {.dtype = tensor->data_type, .elements = 1};
    int64_t bits = 0;
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (tensor->dims[i] < 0 || !checked_mul(weight.elements, tensor->dims[i], &weight.elements))
            weight.elements = 0;
    if (checked_mul(weight.elements, dtype_bits(weight.dtype), &bits))
        weight.bytes = bits / 8 + (bits % 8 > 0);
    for (size_t i = 0; weight.dtype == DT_STRING && i < tensor->n_string_data; i++)
        weight.bytes += (int64_t)tensor->string_data[i].len;
    return weight;
}

static void add_sparse(Lister *lister, const Pb__SparseTensor *sparse) {
    if (sparse->values)
        VEC_PUSH(lister->arena, lister->weights, weigh(sparse->values));
}

static void add_constant(Lister *lister, const Pb__Attribute *attribute) {
    Weight weight = {.dtype = DT_FLOAT,
                     .elements = (int64_t)attribute->n_floats,
                     .bytes = (int64_t)(attribute->n_floats * sizeof(float))};
    if (attribute->t)
        weight = weigh(attribute->t);
    if (attribute->sparse_tensor)
        add_sparse(lister, attribute->sparse_tensor);
    if (weight.elements > 1 && weight.dtype != DT_INT64 && weight.dtype != DT_BOOL)
        VEC_PUSH(lister->arena, lister->weights, weight);
}

static void add_graph(Lister *lister, const Pb__Graph *graph);

static void add_nodes(Lister *lister, Pb__Node *const *nodes, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < nodes[i]->n_attribute; j++) {
            const Pb__Attribute *attribute = nodes[i]->attribute[j];
            if (same_string(nodes[i]->op_type, "Constant") && is_standard_domain(nodes[i]->domain))
                add_constant(lister, attribute);
            for (size_t k = attribute->g ? 0 : 1; k <= attribute->n_graphs; k++)
                add_graph(lister, k ? attribute->graphs[k - 1] : attribute->g);
        }
}

static void add_graph(Lister *lister, const Pb__Graph *graph) {
    for (size_t i = 0; i < graph->n_initializer; i++)
        VEC_PUSH(lister->arena, lister->weights, weigh(graph->initializer[i]));
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        add_sparse(lister, graph->sparse_initializer[i]);
    add_nodes(lister, graph->node, graph->n_node);
}

Weights list_weights(Document *document) {
    Lister lister = {.arena = document->scratch};
    const Pb__Model *model = document->proto;
    add_graph(&lister, model->graph);
    for (size_t i = 0; i < model->n_functions; i++)
        add_nodes(&lister, model->functions[i]->node, model->functions[i]->n_node);
    return lister.weights;
}

typedef struct Tally {
    const Store *store;
    int64_t bytes;
} Tally;

static void add_if_external(void *user, Pb__Tensor *tensor) {
    Tally *tally = user;
    if (tensor->has_blob && tally->store->blobs.items[tensor->blob]->external &&
        !checked_add(tally->bytes, weigh(tensor).bytes, &tally->bytes))
        tally->bytes = INT64_MAX;
}

int64_t external_bytes(const Document *document) {
    Tally tally = {.store = &document->store};
    visit_tensors(&document->proto->base, add_if_external, &tally);
    return tally.bytes;
}

int64_t file_bytes(const Document *document) {
    for (size_t i = 0; document->path && i < document->store.sources.count; i++)
        if (document->store.sources.items[i]->path == document->path)
            return (int64_t)document->store.sources.items[i]->status.size;
    return -1;
}
