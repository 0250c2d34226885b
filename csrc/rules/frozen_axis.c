/* A tracer writes the example's sizes into Reshape, though the input is declared dynamic. */
#include <inttypes.h>

#include "base/checked.h"
#include "ir/dim_leaves.h"
#include "ops/ops.h"
#include "rules/rules.h"

enum { LARGEST_SIZE = 1 << 24, MAX_FOLLOWED_NODES = 300, MOST_STACKED_FRAMES = 8 };
/* Each Reshape looks through the inputs and follows its users, which many may share. */
enum { MAX_SEARCH_STEPS = 100000000, STEPS_PER_AXIS = 8 };

typedef struct Frozen {
    Dim axis;
    const Node *node;
    const char *message;
    size_t count;
} Frozen;

typedef struct Search {
    Ir *ir;
    VEC(Frozen) found; /* the first for each axis */
    uint64_t steps, input_axes;
} Search;

typedef struct Reshape {
    Node *node;
    const Type *in, *out;
    DimList shape;
    int wildcard; /* where the shape holds -1, or -1 */
} Reshape;

/* Input axes */

typedef struct Place {
    const Value *input; /* NULL if no input has the axis */
    int axis;
} Place;

static Place place_of(const Ir *ir, Dim axis) {
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        const Value *input = ir->graph->inputs.items[i];
        for (int j = 0; input->type.dims && j < input->type.rank; j++)
            if (input->type.dims[j] == axis)
                return (Place){input, j};
    }
    return (Place){0};
}

static const char *axis_text(const Ir *ir, Dim axis) {
    Place place = place_of(ir, axis);
    const char *where = arena_format(ir->arena, "axis %d of '%s'", place.axis,
                                     place.input ? value_label(place.input) : "");
    return dim_is_unnamed(axis) ? where
                                : arena_format(ir->arena, "'%s' (%s)", dim_text(axis), where);
}

/* By its name, or by its place if the name is an exporter's. */
static bool is_batch(const Ir *ir, Dim dim) {
    static const char *const stems[] = {
        "n", "N", "b", "B", "bs", "s", "unk__", "None", "DynamicDimension."};
    Place place = dim_is_constant(dim) ? (Place){0} : place_of(ir, dim);
    if (!place.input)
        return false;
    const char *name = dim_text(dim);
    if (strstr(name, "batch") || strstr(name, "Batch") || strstr(name, "BATCH"))
        return true;
    bool is_plain = dim_is_unnamed(dim) || strstr(name, "_dynamic_axes_");
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        const char *rest = after_prefix(name, stems[i]);
        is_plain |= rest && !rest[strspn(rest, "0123456789")] && !same_string(name, "s");
    }
    return is_plain && !place.axis && place.input->type.rank > 1;
}

/* The smallest size of all its axes at which `dim` reaches `goal`, or else LARGEST_SIZE. */
static int64_t size_to_reach(Dim dim, double goal) {
    int64_t low = 0, high = LARGEST_SIZE;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (dim_evaluate(dim, (double)middle) >= goal)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* What it takes for `dim` to be `goal`. NULL if large sizes all do, as with min(n, 100). */
static const char *condition_text(Ir *ir, Dim dim, int64_t goal) {
    Leaves axes = dim_leaves(ir->space.scratch, dim);
    if (!(dim_evaluate(dim, LARGEST_SIZE) > (double)goal))
        return NULL;
    int64_t lowest = size_to_reach(dim, (double)goal),
            highest = size_to_reach(dim, (double)goal + 1) - 1;
    bool is_solved = axes.count == 1 && lowest <= highest &&
                     dim_evaluate(dim, (double)lowest) == (double)goal &&
                     dim_evaluate(dim, (double)highest) == (double)goal;
    Text text = {.arena = ir->arena};
    for (size_t i = 0; i < axes.count; i++)
        TEXT_FORMAT(&text, "%s%s",
                    !i                    ? ""
                    : i + 1 == axes.count ? " and "
                                          : ", ",
                    axis_text(ir, axes.items[i]));
    text_add(&text, axes.count == 1 ? " is dynamic" : " are dynamic");
    text_add(&text, ", but the constant shape fits only ");
    if (!is_solved)
        TEXT_FORMAT(&text, "where %s is %" PRId64, dim_text(dim), goal);
    else if (lowest == highest)
        TEXT_FORMAT(&text, "the size %" PRId64, lowest);
    else
        TEXT_FORMAT(&text, "the sizes %" PRId64 " to %" PRId64, lowest, highest);
    return text.data;
}

static void add_finding(Search *search, const Node *node, Dim axis, const char *message) {
    for (size_t i = 0; i < search->found.count; i++)
        if (search->found.items[i].axis == axis) {
            search->found.items[i].count++;
            return;
        }
    VEC_PUSH(search->ir->arena, search->found, (Frozen){axis, node, message, 1});
}

/* `dim` must be `goal`. The constant factors are taken out first, to keep the message short. */
static void require_size(Search *search, const Node *node, const Dim *dims, int count,
                         int64_t goal) {
    Ir *ir = search->ir;
    Dim product = dim_constant(ir->dims, 1);
    for (int i = 0; i < count; i++) {
        int64_t size;
        if (dim_value(dims[i], &size) && size > 0 && goal % size == 0)
            goal /= size;
        else
            product = dim_mul(product, dims[i]);
    }
    if (!dim_is_resolved(product) || dim_is_constant(product))
        return;
    const char *message = condition_text(ir, product, goal);
    if (message)
        add_finding(search, node, dim_leaves(ir->space.scratch, product).items[0], message);
}

/* A shape without -1, whose numbers must make up for a dynamic size */

static void check_count(Search *search, const Reshape *reshape) {
    Dim rest[MAX_RANK], divisor = dim_of(reshape->node, 1);
    int count = reshape->in->rank;
    int64_t goal = 1, size;
    memcpy((void *)rest, (const void *)reshape->in->dims, (size_t)count * sizeof(Dim));
    for (int i = 0; i < reshape->out->rank; i++) {
        Dim dim = reshape->out->dims[i];
        int at = 0;
        while (at < count && rest[at] != dim)
            at++;
        if (at < count)
            rest[at] = rest[--count];
        else if (!dim_value(dim, &size))
            divisor = dim_mul(divisor, dim);
        else if (!size || !checked_mul(goal, size, &goal))
            return;
    }
    if (!dim_is(divisor, 1)) {
        Dim total = dim_product(search->ir->dims, rest, count);
        rest[0] = dim_div(total, divisor);
        count = 1;
        /* Two computed sizes that we cannot prove equal are no sign of a constant. */
        if (!rest[0] || dim_mul(rest[0], divisor) != total || goal == 1)
            return;
        Leaves axes = dim_leaves(search->ir->space.scratch, divisor);
        for (size_t i = 0; i < axes.count; i++)
            if (dim_mentions(rest[0], axes.items[i]))
                return;
    }
    require_size(search, reshape->node, rest, count, goal);
}

/* x.view(-1, 512 * 7 * 7), where larger images turn into more samples */

static bool applies_weights(const Node *node) {
    return (node->op == OP_Gemm || node->op == OP_MatMul) && node_input(node, 1) &&
           node_input(node, 1)->constant;
}

static void check_features(Search *search, const Reshape *reshape) {
    const Type *in = reshape->in;
    const Node *user = value_sole_user(reshape->node->outputs[0]);
    int64_t features, channels = 1, size;
    if (in->rank < 4 || reshape->shape.count != 2 ||
        !dim_value(reshape->shape.items[1], &features) || !user || !applies_weights(user) ||
        !(dim_is(in->dims[0], 1) || is_batch(search->ir, in->dims[0])))
        return;
    int dynamic = 0;
    for (int i = 1; i < in->rank; i++) {
        if (!dim_value(in->dims[i], &size))
            dynamic++;
        else if (!size || !checked_mul(channels, size, &channels))
            return;
    }
    /* With just the channels in a row, each pixel is meant to be a sample. */
    if (dynamic >= 2 && features > channels && features % channels == 0)
        require_size(search, reshape->node, in->dims + 1, in->rank - 1, features);
}

/* An axis that a -1 has merged with others */

typedef struct Trail {
    Dim axis;
    const Node *seen[MAX_FOLLOWED_NODES];
    int count;
    uint64_t steps;
    bool is_undone; /* a later Reshape gives it a place of its own again */
    bool does_harm; /* the merged axis reaches an output, or weights of a fixed size */
} Trail;

static bool has_axis(const Type *type, Dim axis, bool or_merged) {
    for (int i = 0; type->dims && i < type->rank; i++)
        if (type->dims[i] == axis || (or_merged && dim_mentions(type->dims[i], axis)))
            return true;
    return false;
}

static void add_users(Trail *trail, const Value *value) {
    FOR_USES (use, value) {
        int at = 0;
        while (at < trail->count && trail->seen[at] != use->node)
            at++;
        trail->steps += (uint64_t)at + 1;
        if (at == MAX_FOLLOWED_NODES)
            return;
        if (at == trail->count)
            trail->seen[trail->count++] = use->node;
    }
}

static void follow_node(Trail *trail, const Node *node) {
    const Node *owner = node->graph->owner;
    const Node *maker = owner && node == node->graph->exit ? owner : node;
    trail->steps += STEPS_PER_AXIS * (uint64_t)maker->output_count;
    if (node == node->graph->exit) {
        trail->does_harm |= !owner;
        for (int i = 0; owner && i < owner->output_count; i++)
            if (owner->outputs[i] && has_axis(&owner->outputs[i]->type, trail->axis, true))
                add_users(trail, owner->outputs[i]);
        return;
    }
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        if (!output)
            continue;
        if (node->op == OP_Reshape && has_axis(&output->type, trail->axis, false))
            trail->is_undone = true;
        else if (has_axis(&output->type, trail->axis, true))
            add_users(trail, output);
        else
            trail->does_harm |= applies_weights(node);
    }
}

static bool stays_merged(Search *search, const Reshape *reshape, Dim axis) {
    /* A new axis in front, or one that merely moves, mixes nothing. */
    if (has_axis(reshape->out, axis, false) ||
        !dim_mentions(reshape->out->dims[reshape->wildcard], axis))
        return false;
    Trail trail = {.axis = axis};
    add_users(&trail, reshape->node->outputs[0]);
    for (int i = 0; i < trail.count; i++)
        follow_node(&trail, trail.seen[i]);
    search->steps += trail.steps;
    /* A trail too long to follow has not been undone in all that time. */
    return !trail.is_undone && (trail.does_harm || trail.count == MAX_FOLLOWED_NODES);
}

/* x.view(-1, 128, heads, 64), where a longer sequence turns into more samples */

static void check_samples(Search *search, const Reshape *reshape) {
    const Type *in = reshape->in, *out = reshape->out;
    int64_t sample, known = 1, size;
    if (in->rank < 2 || !is_batch(search->ir, in->dims[0]) ||
        !dim_value(dim_product(search->ir->dims, out->dims + 1, out->rank - 1), &sample))
        return;
    for (int i = 1; i < in->rank; i++)
        if (dim_value(in->dims[i], &size) && (!size || !checked_mul(known, size, &known)))
            return;
    /* If the static axes fill a row, each token or frame is meant to be a sample. The rows of a
     * matrix may also be a few stacked frames, or pieces of a signal. */
    bool is_meant = sample <= known ||
                    (out->rank == 2 && (known == 1 || sample / known <= MOST_STACKED_FRAMES));
    if (!is_meant && sample % known == 0 && stays_merged(search, reshape, in->dims[0]))
        require_size(search, reshape->node, in->dims + 1, in->rank - 1, sample);
}

/* x.view(1, -1) or x.view(n, 128, heads, -1), where samples or tokens turn into more features */

/* The length of a sequence, before or after the batch, whose features end up in the -1. */
static bool is_length(const Ir *ir, const Reshape *reshape, int at) {
    const Type *in = reshape->in;
    if (in->rank < 3 || at > 1 || !place_of(ir, in->dims[at]).input ||
        dim_is_constant(in->dims[at]) || dim_is(reshape->out->dims[at], 1))
        return false;
    for (int i = 2; i < in->rank; i++)
        if (!dim_is_constant(in->dims[i]))
            return false;
    return dim_is(in->dims[1 - at], 1) || is_batch(ir, in->dims[1 - at]);
}

static void check_mixing(Search *search, const Reshape *reshape) {
    const Type *in = reshape->in, *out = reshape->out;
    int at = 0;
    while (at < in->rank && at < reshape->wildcard && in->dims[at] == out->dims[at])
        at++;
    int64_t size;
    if (at == in->rank || at == reshape->wildcard || !dim_value(out->dims[at], &size))
        return;
    Dim axis = in->dims[at];
    const char *mixed = is_batch(search->ir, axis)           ? "the samples"
                        : is_length(search->ir, reshape, at) ? "its positions"
                                                             : NULL;
    if (mixed && stays_merged(search, reshape, axis))
        add_finding(search, reshape->node, axis,
                    arena_format(search->ir->arena,
                                 "%s is dynamic, but the constant shape has %" PRId64
                                 " in that place, and at any other size the -1 mixes %s",
                                 axis_text(search->ir, axis), size, mixed));
}

static void check_node(Node *node, void *user) {
    Search *search = user;
    if (search->steps > MAX_SEARCH_STEPS)
        return;
    /* A branch may be there for just that size. */
    if (node->op != OP_Reshape || node->fault || !node->outputs[0]->uses || is_in_branch(node))
        return;
    Reshape reshape = {node, in_type(node, 0), &node->outputs[0]->type,
                       value_list(node_input(node, 1)), -1};
    if (!reshape.shape.items || !reshape.in->dims || reshape.in->rank > MAX_RANK ||
        type_is_static(reshape.in, NULL) || !type_has_rank(reshape.out, reshape.shape.count) ||
        !type_is_resolved(reshape.in) || !type_is_resolved(reshape.out))
        return;
    for (int i = 0; i < reshape.shape.count; i++) {
        if (dim_is(reshape.shape.items[i], -1))
            reshape.wildcard = i;
        else if (!dim_at_least(reshape.shape.items[i], 0))
            return;
    }
    search->steps += STEPS_PER_AXIS * search->input_axes;
    if (reshape.wildcard < 0)
        check_count(search, &reshape);
    else if (reshape.wildcard == 0 && (reshape.shape.count > 2 || reshape.in->rank < 4))
        check_samples(search, &reshape);
    else if (reshape.wildcard == 0)
        check_features(search, &reshape);
    else
        check_mixing(search, &reshape);
    arena_reset(node_ir(node)->space.scratch);
}

static void check(Checker *checker, Graph *graph) {
    if (graph->owner || checker->has_static_inputs)
        return;
    Search search = {.ir = graph->ir};
    for (size_t i = 0; i < graph->inputs.count; i++)
        search.input_axes += (uint64_t)max_int(graph->inputs.items[i]->type.rank, 1);
    visit_all_nodes(graph, check_node, &search);
    for (size_t i = 0; i < search.found.count; i++) {
        const Frozen *frozen = &search.found.items[i];
        if (frozen->count == 1)
            report(checker, frozen->node, frozen->message);
        else
            REPORT(checker, frozen->node, "%s (the first of %zu such nodes)", frozen->message,
                   frozen->count);
    }
}

const Rule frozen_axis_rule = {
    .code = "frozen-axis",
    .severity = ONNXFIX_WARNING,
    .check_graph = check,
    .explanation =
        "An input's axis is dynamic, but a Reshape holds the size that it had in the export's "
        "example. At other sizes the model fails, or a -1 takes up the difference and the results "
        "are wrong without an error. The usual cause is a size that became a plain number while the"
        " model was traced, as in `x.view(len(x), -1)`, or a file whose inputs were made dynamic "
        "afterwards. Use `x.shape[0]` or `flatten(1)` and export again, or declare the one size "
        "that works with `onnxfix fix --input-shape`. A Reshape in a branch of an If is not "
        "listed, nor is one that merges two axes until a later Reshape parts them.",
};
