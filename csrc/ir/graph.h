/* The graph IR: sorted nodes, and values that know their uses.
 *
 * An Ir is built from a model's message for one operation and written back if that succeeds.
 * The message itself is never edited, so a failure loses nothing.
 */
#pragma once

#include "ir/schema.h"
#include "ir/tensor.h"
#include "ir/type.h"

typedef struct Ir Ir;
typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Value Value;
typedef const Pb__Attribute *Attr;

/* One input of a node, linked with the other uses of the same value. */
typedef struct Use {
    Value *value; /* NULL for an omitted input */
    Node *node;
    struct Use *previous, *next;
} Use;

struct Value {
    const char *name; /* NULL until export makes one from `hint` */
    const char *hint;
    Graph *graph;
    Node *producer; /* NULL for inputs and initializers */
    Use *uses;      /* subgraphs and graph outputs included */
    Type type;
    /* The elements, if the file holds them and no caller can override them. */
    Tensor *constant;
    /* The elements of a small value as inference found them; perhaps DT_SYMBOLIC. */
    Tensor *known;
    Tensor *initializer;
    const Pb__SparseTensor *sparse;
    const Pb__ValueInfo *declared;
    uint32_t id;
    int output_uses; /* how often its own graph lists it as an output */
    bool is_input;
    bool is_new; /* an initializer that we made */
};

typedef struct Subgraph {
    const char *attribute;
    Graph *graph;
} Subgraph;

typedef enum Fault { FAULT_NONE, FAULT_SIGNATURE, FAULT_TYPE, FAULT_SHAPE } Fault;

struct Node {
    Op op;
    /* The ai.onnx opset in which it is written. Until lowering, that may not be the model's. */
    int opset;
    const Schema *schema;   /* NULL outside ai.onnx */
    const Pb__Node *proto;  /* what it was read as, or what it stands in for; may be NULL */
    const Pb__Node *origin; /* the node in the file that led to it, for messages; may be NULL */
    Graph *graph;           /* NULL once removed */
    Node *previous, *next;
    Use *inputs;
    Value **outputs; /* NULL for an omitted output */
    Attr *attrs;
    Subgraph *subgraphs;
    int input_count, output_count, attr_count, subgraph_count;
    Graph *body; /* of a function call, instantiated for inference */
    Fault fault; /* what inference found wrong */
    const char *fault_message;
    uint32_t mark;     /* its position while it is imported */
    uint32_t swept;    /* the last sweep that passed it */
    int pins;          /* how many open trials it bounds */
    bool is_new;       /* its name may clash with another */
    bool is_recursive; /* a call within a call of the same function; it gets no body */
};

struct Graph {
    Ir *ir;
    const Pb__Graph *proto; /* NULL for a function's body */
    Node *owner;            /* NULL for the main graph */
    Node *first;
    Node *exit; /* ends the list of nodes; its inputs are the graph's outputs */
    VEC(Value *) inputs;
    VEC(Value *) initializers;
};

typedef struct Change {
    const char *name;
    size_t count;
} Change;

/* An entry of the journal that undoes a trial. */
typedef struct Overwritten {
    void *address;
    size_t size;
    char bytes[16];
} Overwritten;

struct Ir {
    Arena *arena;
    TensorSpace space;
    DimPool *dims;
    const Pb__Model *proto;
    Graph *graph;
    int opset; /* of ai.onnx; 0 if the model does not import it */
    int64_t ir_version;
    Map definitions; /* for each name the value that bears it, or the Ir if several do */
    Table functions;
    const struct OpRule *rules[OP_COUNT];
    const struct Target *target; /* the runtime that the model is meant for, or NULL */
    struct Fuel *fuel;           /* NULL unless the steps of a fix are being counted */
    struct Damage *damage;       /* NULL unless an invalid graph is tolerated; see import.h */
    const struct Audit *audit;   /* of the message, once findings are asked for */
    VEC(Overwritten) journal;
    int open_trials;
    VEC(Change) changes;
    size_t edits;      /* grows with every change, so that a pass can tell when it is done */
    int64_t room;      /* bytes by which folding may still grow the file */
    int64_t full_room; /* what that was at first */
    bool room_ran_out; /* and a new allowance might have paid for what was declined */
    size_t function_nodes, function_budget;
    size_t visited_nodes;
    uint32_t next_id, sweep_count;
    int speculation;      /* above 0 while inferring code that may never run */
    bool inputs_changed;  /* so declared names of dimensions may be out of date */
    bool sizes_are_stale; /* declared numbers are known to be out of date */
    bool functions_inlined;
    bool is_sweeping; /* so `swept` tells the nodes before the current one */
};

/* Safe against removal of the current node. A node inserted before it is not visited. */
#define FOR_NODES(node, graph)                                                                     \
    for (Node *node = (graph)->first; node != (graph)->exit; node = node_after(node))
#define FOR_USES(use, of) for (Use *use = (of)->uses; use; use = use->next)

Graph *graph_new(Ir *ir, Node *owner);
Value *value_new(Graph *graph, const char *hint);
/* An initializer of `graph`. The tensor must outlive the scratch arena. */
Value *graph_add_constant(Graph *graph, Tensor *tensor, const char *hint);
/* Whether `graph` is `outer`, or lies within it. */
bool graph_is_within(const Graph *graph, const Graph *outer);

/* A node without inputs or outputs that is in no list yet. */
Node *node_new(Graph *graph, Op op, int opset);
void node_insert_before(Node *node, Node *before);
/* Takes it out of the list only. */
void node_unlink(Node *node);
/* Also drops its uses, and those in its subgraphs. Its outputs must be unused. A node that bounds
 * an open trial stays, as dead code. */
void node_remove(Node *node);
Node *node_after(const Node *node);

void node_set_op(Node *node, Op op, int opset);
/* Grows the list of inputs if need be. NULL omits the input. */
void node_set_input(Node *node, int index, Value *value);
void node_set_input_count(Node *node, int count);
Graph *node_subgraph(const Node *node, const char *attribute);
bool node_is_unused(const Node *node);

/* Points the users of `old` at `replacement`, which must be computed before them. A graph output
 * keeps its name, through an Identity if there is no other way. */
void value_replace(Value *old, Value *replacement);
/* Whether `value_replace` would need that Identity. */
bool value_replace_needs_identity(const Value *old, const Value *replacement);
bool value_is_output(const Value *value);
/* The node that uses it, if there is exactly one use and it is in the same graph. */
Node *value_sole_user(const Value *value);

/* Moves the nodes and initializers of `inner` in front of `node`, and points the users of the
 * node's outputs at those of `inner`, whose inputs stand for the node's own.
 * The node is removed. */
void node_inline(Node *node, Graph *inner);

/* Counts a change for the report. */
void ir_note_change(Ir *ir, const char *name);
/* Call for each node of a long loop: it reports progress and lets the caller cancel. */
void ir_tick(Ir *ir, const char *stage);

static inline Ir *node_ir(const Node *node) {
    return node->graph->ir;
}

static inline Value *node_input(const Node *node, int index) {
    return index < node->input_count ? node->inputs[index].value : NULL;
}

static inline Value *node_output(const Node *node, int index) {
    return index < node->output_count ? node->outputs[index] : NULL;
}

/* The node that makes `value`, if it is a sound `op`. */
static inline Node *value_made_by(const Value *value, Op op) {
    Node *producer = value ? value->producer : NULL;
    return producer && producer->op == op && !producer->fault ? producer : NULL;
}

static inline const char *value_label(const Value *value) {
    return value->name ? value->name : value->hint;
}

/* "Conv", or "domain::Name" outside ai.onnx. */
const char *node_op_text(const Node *node);
/* Its name in the file, or else its first output's. */
const char *node_label(const Node *node);
/* "file.py:12" if the exporter recorded it, else NULL. */
const char *node_source(const Node *node);
/* The path of the torch module that made it, such as "layer1.0.conv1", else NULL. */
const char *node_module(const Node *node);
