/* Keeping the nodes sorted, at a cost that follows the edit and not the graph. */
#include <stdlib.h>

#include "surgery/edit.h"

static const uint64_t SPACING = (uint64_t)1 << 32;

void count_order(Editor *editor, const Graph *graph) {
    uint64_t order = 0;
    FOR_NODES (node, graph) {
        node_record(editor, node)->order = order += SPACING;
        for (int i = 0; i < node->subgraph_count; i++)
            count_order(editor, node->subgraphs[i].graph);
    }
    node_record(editor, graph->exit)->order = UINT64_MAX;
}

void place_node(Editor *editor, Node *node, Node *before) {
    editor->was_reordered = true;
    node_insert_before(node, before);
    uint64_t low = node->previous ? node_record(editor, node->previous)->order : 0;
    uint64_t step = (node_record(editor, before)->order - low) / 2;
    node_record(editor, node)->order = low + (step < SPACING ? step : SPACING);
    if (!step)
        count_order(editor, node->graph);
}

Node *enclosing_node(Node *node, const Graph *graph) {
    while (node && node->graph != graph)
        node = node->graph->owner;
    return node;
}

static void list_outer_reads(const Node *node, const Graph *outer, ValueList *values) {
    for (int i = 0; i < node->subgraph_count; i++)
        for (const Node *inner = node->subgraphs[i].graph->first; inner; inner = inner->next) {
            for (int j = 0; j < inner->input_count; j++)
                if (node_input(inner, j) && graph_is_within(outer, node_input(inner, j)->graph))
                    VEC_PUSH(outer->ir->space.scratch, *values, node_input(inner, j));
            list_outer_reads(inner, outer, values);
        }
}

void list_captures(const Node *node, ValueList *values) {
    list_outer_reads(node, node->graph, values);
}

NodeList list_ancestors(Editor *editor, const Value *value, uint64_t floor) {
    Arena *scratch = editor->ir->space.scratch;
    NodeList found = {0};
    ValueList stack = {0};
    VEC_PUSH(scratch, stack, (Value *)value);
    editor->visit++;
    while (stack.count) {
        const Value *top = stack.items[--stack.count];
        Node *node = top && top->graph == value->graph ? top->producer : NULL;
        NodeRecord *record = node ? node_record(editor, node) : NULL;
        if (!record || record->order < floor || record->visit == editor->visit)
            continue;
        record->visit = editor->visit;
        VEC_PUSH(scratch, found, node);
        for (int i = 0; i < node->input_count; i++)
            VEC_PUSH(scratch, stack, node_input(node, i));
        list_captures(node, &stack);
    }
    return found;
}

static int compare_order(const void *a, const void *b) {
    uint64_t left = (*(NodeRecord *const *)a)->order, right = (*(NodeRecord *const *)b)->order;
    return (left > right) - (left < right);
}

void sort_by_order(const Editor *editor, NodeList nodes) {
    NodeRecord **records = NEW_ARRAY(editor->ir->space.scratch, NodeRecord *, nodes.count);
    for (size_t i = 0; i < nodes.count; i++)
        records[i] = node_record(editor, nodes.items[i]);
    qsort((void *)records, nodes.count, sizeof *records, compare_order);
    for (size_t i = 0; i < nodes.count; i++)
        nodes.items[i] = records[i]->node;
}

void make_available(Editor *editor, const Value *value, Node *user) {
    Node *reader = enclosing_node(user, value->graph);
    if (!reader && node_is_exit(user))
        REFUSE(editor, "'%s' cannot be an output outside its subgraph of " NODE_FORMAT,
               value_label(value), NODE_WORDS(value->graph->owner));
    if (!reader)
        REFUSE(editor, NODE_FORMAT " cannot read '%s', which is inside a subgraph of " NODE_FORMAT,
               NODE_WORDS(user), value_label(value), NODE_WORDS(value->graph->owner));
    const NodeRecord *record = node_record(editor, reader);
    NodeList late = list_ancestors(editor, value, record->order);
    if (record->visit == editor->visit)
        REFUSE(editor, NODE_FORMAT " cannot read '%s', which depends on it: that is a cycle",
               NODE_WORDS(reader), value_label(value));
    sort_by_order(editor, late);
    for (size_t i = 0; i < late.count; i++) {
        node_unlink(late.items[i]);
        place_node(editor, late.items[i], reader);
    }
}
