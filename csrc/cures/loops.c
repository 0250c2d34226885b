/* Loops with a fixed number of iterations, written out. */
#include "cures/control.h"

typedef struct Unrolling {
    Builder b;
    Node *node;
    int64_t trips;
    int carried;
    Value **results; /* for each output of the node */
    Value **parts;   /* for each output, its part from each iteration */
} Unrolling;

static bool can_unroll(Node *node, int64_t trips) {
    return trips > 0 && trips <= MAX_UNROLLED_NODES / max_int(node->output_count, 1) &&
           can_copy_graph(node_subgraph(node, "body"), trips) &&
           effect_on(node_ir(node)->target, node) > ON_CPU;
}

/* The carried values start at input `first`. */
static Unrolling begin(Node *node, int64_t trips, int first, int carried) {
    Arena *scratch = node_ir(node)->space.scratch;
    Unrolling loop = {builder_at(node),
                      node,
                      trips,
                      carried,
                      NEW_ARRAY(scratch, Value *, node->output_count),
                      NEW_ARRAY(scratch, Value *, (trips * node->output_count))};
    for (int i = 0; i < carried; i++)
        loop.results[i] = node_input(node, first + i);
    return loop;
}

static void keep_results(Unrolling *loop, Value *const *results, int64_t trip) {
    Ints axes = node_ints(loop->node, "scan_output_axes");
    Ints directions = node_ints(loop->node, "scan_output_directions");
    for (int i = 0; i < loop->node->output_count; i++) {
        int scanned = i - loop->carried;
        if (scanned < 0) {
            loop->results[i] = results[i];
            continue;
        }
        int64_t axis = ints_at(axes, scanned, 0);
        int64_t place = ints_at(directions, scanned, 0) ? loop->trips - 1 - trip : trip;
        axis += axis < 0 ? results[i]->type.rank + 1 : 0;
        loop->parts[i * loop->trips + place] = build_unsqueeze(&loop->b, results[i], INTS(axis));
    }
}

static bool finish(Unrolling *loop) {
    Ints axes = node_ints(loop->node, "scan_output_axes");
    for (int i = loop->carried; i < loop->node->output_count; i++) {
        Values parts = {loop->parts + i * loop->trips, (int)loop->trips};
        int axis = (int)ints_at(axes, i - loop->carried, 0);
        axis += axis < 0 ? parts.items[0]->type.rank : 0;
        loop->results[i] = build_concat(&loop->b, parts, axis);
    }
    return !replace_outputs(loop->node, (Values){loop->results, loop->node->output_count});
}

/* An optional may come back as a plain value, which only a loop can wrap again. */
static bool has_plain_inputs(const Node *node, int first) {
    for (int i = first; i < node->input_count; i++)
        if (!node_input(node, i) || in_type(node, i)->kind == TYPE_OPTIONAL)
            return false;
    return true;
}

/* A scalar, or one element in the rank that the body declares. */
static Value *build_like(Builder *b, const Value *formal, int dtype, int64_t number) {
    Value *scalar = build_scalar(b, dtype, (double)number);
    int rank = formal->type.dims ? formal->type.rank : 0;
    return rank ? build_unsqueeze(b, scalar, axes_between(b, 0, rank)) : scalar;
}

bool unroll_loop(Node *node) {
    enum { FIRST_CARRIED = 2 };
    const Graph *body = node_subgraph(node, "body");
    int64_t trips;
    if (!dim_value(loop_trip_count(node), &trips) || !has_plain_inputs(node, FIRST_CARRIED) ||
        !can_unroll(node, trips))
        return false;
    Unrolling loop = begin(node, trips, FIRST_CARRIED, node->input_count - FIRST_CARRIED);
    Value **inputs = NEW_ARRAY(loop.b.ir->space.scratch, Value *, node->input_count);
    inputs[1] = build_like(&loop.b, body->inputs.items[1], DT_BOOL, true);
    for (int64_t trip = 0; trip < trips; trip++) {
        inputs[0] = build_like(&loop.b, body->inputs.items[0], DT_INT64, trip);
        for (int i = 0; i < loop.carried; i++)
            inputs[FIRST_CARRIED + i] = loop.results[i];
        keep_results(&loop, copy_graph(&loop.b, body, inputs) + 1, trip);
    }
    return finish(&loop);
}

bool unroll_scan(Node *node) {
    enum { UNBATCHED_SINCE = 9 };
    const Graph *body = node_subgraph(node, "body");
    int carried = node->input_count - (int)node_int(node, "num_scan_inputs", 0);
    Ints axes = node_ints(node, "scan_input_axes");
    Ints directions = node_ints(node, "scan_input_directions");
    if (node->opset < UNBATCHED_SINCE || !has_plain_inputs(node, 0))
        return false;
    for (int i = carried; i < node->input_count; i++)
        if (in_rank(node, i) < 0)
            return false;
    for (int i = carried; i < node->output_count; i++)
        if (in_rank(body->exit, i) < 0)
            return false;
    int64_t trips = fixed_size(node_input(node, carried), (int)ints_at(axes, 0, 0));
    if (!can_unroll(node, trips))
        return false;
    Unrolling loop = begin(node, trips, 0, carried);
    Value **inputs = NEW_ARRAY(loop.b.ir->space.scratch, Value *, node->input_count);
    for (int64_t trip = 0; trip < trips; trip++) {
        for (int i = 0; i < carried; i++)
            inputs[i] = loop.results[i];
        for (int i = carried; i < node->input_count; i++) {
            int64_t axis = ints_at(axes, i - carried, 0);
            int64_t place = ints_at(directions, i - carried, 0) ? trips - 1 - trip : trip;
            axis += axis < 0 ? in_rank(node, i) : 0;
            Value *index = build_int(&loop.b, place);
            inputs[i] = build_gather(&loop.b, node_input(node, i), index, (int)axis);
        }
        keep_results(&loop, copy_graph(&loop.b, body, inputs), trip);
    }
    return finish(&loop);
}
