#include "rules/data_files.h"

#include "io/impostors.h"
#include "io/wire.h"

/* Some exporters write a file for each tensor. */
enum { MOST_LISTED = 10 };

/* The tensors that one file fails. */
typedef struct Group {
    const void *key;
    const Blob *blob;
    const Node *node;    /* of the first tensor, or NULL */
    const char *subject; /* likewise, in words */
    size_t count;
} Group;

typedef struct Survey {
    Arena *arena;
    const Ir *ir;
    bool *seen; /* by blob */
    Table by_key;
    VEC(Group *) groups;
} Survey;

bool lacks_data_file(const Ir *ir, const Pb__Tensor *tensor) {
    return tensor && tensor->has_blob && ir->space.store->blobs.items[tensor->blob]->problem;
}

static bool has_key(const void *group, const void *key) {
    return ((const Group *)group)->key == key;
}

static void note(Survey *survey, const Pb__Tensor *tensor, const Node *node, const char *kind,
                 const char *name) {
    if (!lacks_data_file(survey->ir, tensor) || survey->seen[tensor->blob])
        return;
    survey->seen[tensor->blob] = true;
    const Blob *blob = survey->ir->space.store->blobs.items[tensor->blob];
    /* The tensors of a file that could not be opened share one message. */
    const void *key = blob->source ? (const void *)blob->source : blob->problem;
    uint64_t hash = hash_mix(0, (uintptr_t)key);
    Group *group = table_find(&survey->by_key, hash, has_key, key);
    if (!group) {
        group = NEW(survey->arena, Group);
        *group = (Group){key, blob, node,
                         arena_format(survey->arena, "%s '%s'", kind, name ? name : ""), 0};
        table_add(survey->arena, &survey->by_key, hash, group);
        VEC_PUSH(survey->arena, survey->groups, group);
    }
    group->count++;
}

static void note_initializers(Survey *survey, const Graph *graph) {
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const Value *value = graph->initializers.items[i];
        if (value->initializer)
            note(survey, value->initializer->proto, NULL, "the initializer", value_label(value));
    }
}

static void note_node(Node *node, void *survey) {
    for (int i = 0; i < node->attr_count; i++)
        note(survey, node->attrs[i]->t, node, "its attribute", node->attrs[i]->name);
    for (int i = 0; i < node->subgraph_count; i++)
        note_initializers(survey, node->subgraphs[i].graph);
}

static void note_any(void *survey, Pb__Tensor *tensor) {
    note(survey, tensor, NULL, "the tensor", tensor->name);
}

static bool has_unusable_file(const Store *store) {
    for (size_t i = 0; i < store->blobs.count; i++)
        if (store->blobs.items[i]->problem)
            return true;
    return false;
}

void report_data_files(Checker *checker, Ir *ir, bool pointers) {
    Store *store = ir->space.store;
    if (!has_unusable_file(store))
        return;
    Survey survey = {.arena = ir->arena, .ir = ir};
    survey.seen = NEW_ARRAY(ir->arena, bool, store->blobs.count);
    note_initializers(&survey, ir->graph);
    visit_all_nodes(ir->graph, note_node, &survey);
    /* Sparse tensors, functions that nothing calls and the like. A fix has outdated the message. */
    if (!checker->is_fixed)
        visit_tensors(&ir->proto->base, note_any, &survey);

    size_t files = 0;
    for (size_t i = 0; i < survey.groups.count; i++) {
        const Group *group = survey.groups.items[i];
        Source *source = group->blob->source;
        if (pointers != (source && is_lfs_pointer(ir->arena, store, source)) ||
            ++files > MOST_LISTED)
            continue;
        const char *others = group->count == 1
                                 ? ""
                                 : arena_format(ir->arena, " and %zu more tensor%s",
                                                group->count - 1, group->count > 2 ? "s" : "");
        REPORT(checker, group->node, "%s%s cannot be read: %s", group->subject, others,
               group->blob->problem);
    }
    if (files > MOST_LISTED)
        REPORT(checker, NULL, "%zu data files in all cannot be used; the first %d are listed",
               files, MOST_LISTED);
}
