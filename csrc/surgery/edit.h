/* A graph that stays open while a user reads and edits it.
 *
 * Every edit belongs to a transaction, which is checked when the outermost one ends. All that an
 * edit overwrites goes through the journal of ir/trial.h, so it can be taken back. A refusal is
 * a failure with the status EDIT_REFUSED, after which the caller must call `editor_recover`.
 */
#pragma once

#include "ir/trial.h"
#include "ops/ops.h"

#define EDIT_REFUSED ONNXFIX_CANNOT_CONVERT
#define REFUSE(editor, ...) trap_fail((editor)->arena.trap, EDIT_REFUSED, __VA_ARGS__)
#define NODE_FORMAT "node '%s' (%s)"
#define NODE_WORDS(node) node_label(node), node_op_text(node)

/* Hashes of a node's operands. A declared type holds as far as these stay what they were. */
typedef struct Basis {
    uint64_t dtypes, ranks, details;
} Basis;

/* An output of a graph, as the file had it. */
typedef struct Port {
    const Pb__ValueInfo *info;
    const Value *value;
    uint64_t shape; /* a hash of what was inferred */
    bool was_incomplete;
} Port;

/* A node's `mark` is the index of its record. A graph is known by the record of its exit. */
typedef struct NodeRecord {
    Node *node;
    uint64_t order; /* grows along its graph; not journaled, but counted anew after an undo */
    uint64_t visit;
    Basis basis;
    Port *ports; /* of an exit, one for each input */
    Fault tolerated;
    bool exists;
    bool is_suspect; /* inferred again since the last check */
} NodeRecord;

typedef struct ValueRecord {
    Value *value;
    const Pb__ValueInfo *stated; /* by the file or the user; `declared` is what still holds of it */
    bool exists;
} ValueRecord;

typedef VEC(Node *) NodeList;
typedef VEC(Value *) ValueList;

typedef struct Editor {
    Arena arena;
    Arena exported; /* the message of the last export */
    Ir *ir;
    const Pb__Model *proto; /* the model's message when it was opened or last exported */
    VEC(NodeRecord *) nodes;
    VEC(ValueRecord *) values; /* by id; NULL for those of function bodies */
    Map node_names, value_names, counters;
    NodeList queue;    /* of the main graph, to infer again */
    NodeList suspects; /* to check when the transaction ends */
    VEC(size_t) marks; /* the journal's length as each open transaction began */
    uint64_t visit;
    bool is_changed; /* since `proto` */
    bool is_shared;  /* the model's message points into the arenas */
    bool was_reordered;
} Editor;

static inline NodeRecord *node_record(const Editor *editor, const Node *node) {
    return editor->nodes.items[node->mark];
}

static inline ValueRecord *value_record(const Editor *editor, const Value *value) {
    return editor->values.items[value->id];
}

static inline bool node_is_exit(const Node *node) {
    return node == node->graph->exit;
}

/* edit_session.c */

/* The editor is zeroed, but for the traps of its arenas. `space.arena` is ignored. */
void editor_open(Editor *editor, TensorSpace space, const Pb__Model *proto);
void editor_begin(Editor *editor);
/* Infers what the edits affect. The outermost transaction is also checked. */
void editor_commit(Editor *editor);
/* Undoes the transactions past the first `depth`. It cannot fail. */
void editor_recover(Editor *editor, size_t depth);
/* The model as it is now, in `arena`. It shares the rest with the editor's own arena. */
const Pb__Model *editor_export(Editor *editor, Arena *arena);

/* edit_names.c */

void register_node(Editor *editor, Node *node);
void register_value(Editor *editor, Value *value);
/* False once it, or a node around it, was removed or undone. */
bool node_exists(const Editor *editor, const Node *node);
bool value_exists(const Editor *editor, const Value *value);
/* Each prefers `graph` to the others, and fails with suggestions if there is none. */
Node *node_named(Editor *editor, const Graph *graph, const char *name);
Value *value_named(Editor *editor, const Graph *graph, const char *name);
const char *free_node_name(Editor *editor, const char *stem);
const char *free_value_name(Editor *editor, const char *stem);
void rename_node(Editor *editor, Node *node, const char *name);
void rename_value(Editor *editor, Value *value, const char *name);

/* edit_order.c */

void count_order(Editor *editor, const Graph *graph);
void place_node(Editor *editor, Node *node, Node *before);
/* The node of `graph` that is, or holds, `node`; NULL if there is none. */
Node *enclosing_node(Node *node, const Graph *graph);
/* Adds the values of the graphs around `node` that its subgraphs read, once for each use. */
void list_captures(const Node *node, ValueList *values);
/* The nodes of its graph that `value` is computed from, as far as they come after the position
 * `floor` or at it. Their records get a new `visit`. */
NodeList list_ancestors(Editor *editor, const Value *value, uint64_t floor);
void sort_by_order(const Editor *editor, NodeList nodes);
/* Moves nodes so that `user` may read `value`. Refuses a cycle, and a value out of scope. */
void make_available(Editor *editor, const Value *value, Node *user);
