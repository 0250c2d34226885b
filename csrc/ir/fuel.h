/* A fix as a list of steps, and a way to end it after one of them, so that a fault can be bisected.
 *
 * A pass names the node that it turns to, and says when it has finished with it. Where the graph
 * could be written as it is, it offers a stop. A run with the same model and options offers the
 * same stops, and ends at the one that it has fuel for. Without fuel, each call is one test. */
#pragma once

#include "ir/graph.h"

typedef struct Step {
    const char *stage;   /* "read", "simplify", "convert", "adapt" or "write" */
    const char *changes; /* as the report names them, joined by " + " */
    /* The node in the file that led to it, and a value that it computed. Each may be NULL. */
    const char *node, *op, *module, *source, *value;
    size_t stop; /* the number of the stop that follows it; 0 if the next step comes first */
    /* How many nodes at the end of the main graph are still of the old opset at that stop. */
    size_t unconverted;
} Step;

typedef struct Fuel {
    Arena *arena;     /* for the steps; it outlives the operation */
    size_t last_stop; /* 0 to run to the end */
    /* Takes the graph at the last stop. */
    void (*deliver)(Ir *ir, void *receiver);
    void *receiver;
    bool wants_tail; /* amid a conversion, the graph is delivered in the old opset */
    VEC(Step) steps;

    size_t stops;
    VEC(size_t) counted; /* for each of the Ir's changes, how many the steps account for */
    Node subject; /* a copy, since the step may remove it; without a graph if there is none */
    const char *subject_value;
} Fuel;

/* From now on the changes of `ir` are steps. `fuel` may be NULL. */
void fuel_attach(Ir *ir, Fuel *fuel);
void fuel_set_subject(Fuel *fuel, const Node *node);
void fuel_add_step(Ir *ir, const char *stage);
/* `next` is the first node that is still of `old_opset`, or NULL outside a conversion.
 * At the last stop the operation ends, with success. No trial is open. */
void fuel_offer_stop(Ir *ir, const Node *next, int old_opset);

static inline void step_begin(const Node *node) {
    if (node_ir(node)->fuel)
        fuel_set_subject(node_ir(node)->fuel, node);
}

/* Makes a step of the changes that were noted since the last one, if there are any. */
static inline void step_end(Ir *ir, const char *stage) {
    if (ir->fuel)
        fuel_add_step(ir, stage);
}

/* Likewise, for a step that leaves a graph which runs. */
static inline void step_end_whole(Ir *ir, const char *stage) {
    step_end(ir, stage);
    if (ir->fuel)
        fuel_offer_stop(ir, NULL, 0);
}

/* For forgetting the steps of an attempt that is given up. Their stops keep their numbers. */
static inline size_t steps_taken(const Fuel *fuel) {
    return fuel ? fuel->steps.count : 0;
}

static inline void forget_steps_after(Fuel *fuel, size_t count) {
    if (fuel)
        fuel->steps.count = count;
}
