/* Counts that need no IR, so that they work on invalid graphs too. */
#include "api/model.h"
#include "io/wire.h"

typedef struct Counter {
    Document *document;
    Summary summary;
    Table operators;
} Counter;

static bool is_same_operator(const void *entry, const void *key) {
    const OpCount *a = entry, *b = key;
    return same_string(a->name, b->name) && same_string(a->domain, b->domain);
}

static void count_operator(Counter *counter, const Pb__Node *node) {
    Arena *arena = counter->document->scratch;
    OpCount key = {is_standard_domain(node->domain) ? "" : node->domain,
                   node->op_type ? node->op_type : "", 0};
    uint64_t hash = hash_mix(hash_string(key.name), hash_string(key.domain));
    OpCount *found = table_find(&counter->operators, hash, is_same_operator, &key);
    if (!found) {
        found = COPY_ARRAY(arena, OpCount, &key, 1);
        table_add(arena, &counter->operators, hash, found);
        VEC_PUSH(arena, counter->summary.operators, found);
    }
    found->count++;
}

static void count_blob(void *user, Pb__Tensor *tensor) {
    Counter *counter = user;
    if (tensor->has_blob)
        counter->summary.weight_bytes += counter->document->store.blobs.items[tensor->blob]->size;
}

static void count_graph(Counter *counter, const Pb__Graph *graph) {
    for (size_t i = 0; i < graph->n_node; i++) {
        const Pb__Node *node = graph->node[i];
        count_operator(counter, node);
        for (size_t j = 0; j < node->n_attribute; j++) {
            if (node->attribute[j]->g)
                count_graph(counter, node->attribute[j]->g);
            for (size_t k = 0; k < node->attribute[j]->n_graphs; k++)
                count_graph(counter, node->attribute[j]->graphs[k]);
        }
    }
}

Summary summarize(Document *document) {
    Counter counter = {.document = document};
    count_graph(&counter, document->proto->graph);
    visit_tensors(&document->proto->base, count_blob, &counter);
    return counter.summary;
}
