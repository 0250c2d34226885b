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
    NodeList queue;       /* of the main graph, to infer again */
    NodeList suspects;    /* to check when the transaction ends */
    VEC(size_t) marks;    /* the journal's length as each open transaction began */
    VEC(Value) snapshots; /* of the outputs of the node that is being inferred */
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
/* Whether a training graph or a quantization annotation may refer to it. */
bool is_named_elsewhere(const Value *value);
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

/* edit_infer.c */

Basis basis_of(const Node *node);
uint64_t hash_shape(const Type *type);
/* Has the node inferred again when the edit ends. */
void touch_node(Editor *editor, Node *node);
void touch_users(Editor *editor, const Value *value);
void infer_touched(Editor *editor);
/* Journals all that inferring the node would overwrite. */
void remember_inference(Node *node);
/* A declaration that keeps its rank, and perhaps the names of its dimensions, but no number. */
Pb__Type *without_sizes(Arena *arena, const Pb__Type *type, bool keeps_names);

/* edit_check.c */

/* Notes the faults that the model came with, which are not held against an edit. */
void tolerate_faults(Editor *editor, Node *node);
bool is_incomplete_output(const Value *value);
void check_edits(Editor *editor);

/* edit_nodes.c. Names are copied, and NULL asks for a new one. */

typedef struct NodePlan {
    const char *domain, *op, *name;
    int64_t version; /* of the domain, or 0 for the imported one */
    ValueList inputs;
    VEC(const char *) outputs; /* "" omits one */
} NodePlan;

Node *edit_add_node(Editor *editor, Graph *graph, const NodePlan *plan);
void edit_set_input(Editor *editor, Node *node, int index, Value *value);
/* NULL deletes it. */
void edit_set_attribute(Editor *editor, Node *node, const char *name, Attr attr);
/* Refuses if anything outside the list still uses one of their outputs. */
void edit_remove_nodes(Editor *editor, NodeList nodes);
void edit_remove_unused(Editor *editor, Graph *graph);

/* edit_values.c */

Value *edit_new_value(Editor *editor, Graph *graph, const char *name, const char *stem);
Value *edit_add_constant(Editor *editor, Graph *graph, const char *name, Tensor *tensor);
void edit_set_constant(Editor *editor, Value *value, Tensor *tensor);
Value *edit_add_input(Editor *editor, Graph *graph, const char *name, Pb__Type *type);
void edit_remove_input(Editor *editor, Value *value);
/* Takes an unused input or initializer out of its graph. */
void edit_drop_value(Editor *editor, Value *value);
void edit_declare(Editor *editor, Value *value, Pb__Type *type);
void edit_set_outputs(Editor *editor, Graph *graph, ValueList values);
/* All but the uses that `replacement` is computed from. The model's outputs keep their names. */
void edit_replace_uses(Editor *editor, Value *old, Value *replacement);
