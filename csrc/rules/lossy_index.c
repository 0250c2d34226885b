/* An input reaches an index operand by way of a floating-point type that lacks some of the indices.
 * The model runs, and silently picks a neighbouring row. */
#include <math.h>

#include "ops/roles.h"
#include "rules/rules.h"

enum { MAX_VISITS = 200 }; /* for one operand, which also bounds the recursion */

/* A path from the operand back towards an input. */
typedef struct Trail {
    double highest; /* the greatest number that the value here must hold */
    double joined;  /* what that falls to in one part of a Concat, which may index a smaller axis */
    double exact;   /* up to which it would arrive as it is */
    int narrow;     /* the type that sets that limit */
} Trail;

typedef struct Search {
    int visits;
    const Value *input;
    int narrow;
} Search;

static void trace(Search *search, const Value *value, Trail trail);

static double greatest_element(const Tensor *tensor, double sign) {
    double greatest = -HUGE_VAL;
    for (int64_t i = 0; i < tensor->count; i++)
        greatest = fmax(greatest, sign * tensor_double(tensor, i));
    return greatest;
}

/* Only what is in memory already: a check reads no weights. */
static const Tensor *resident_numbers(const Value *value) {
    const Node *cast = value_made_by(value, OP_CastLike);
    const Tensor *tensor = value_elements(cast ? node_input(cast, 0) : value);
    return tensor && tensor->count && dtype_is_arithmetic(tensor->dtype) ? tensor : NULL;
}

static double upper_bound(const Node *node) {
    double bound = node->op == OP_Clip ? node_float(node, "max", HUGE_VAL) : HUGE_VAL;
    for (int i = 0; i < node->input_count; i++) {
        bool bounds = node->op == OP_Min || (node->op == OP_Clip && i == 2);
        const Tensor *limit = bounds ? resident_numbers(node_input(node, i)) : NULL;
        if (limit)
            bound = fmin(bound, greatest_element(limit, 1));
    }
    return bound;
}

/* A product with a mask of truth values keeps some of the numbers as they are. */
static bool is_masked(const Node *node, int index) {
    const Node *cast = node->op == OP_Mul && node_input(node, 1 - index)
                           ? node_input(node, 1 - index)->producer
                           : NULL;
    return cast && operand_role(cast, 0) == ROLE_CASTS && in_type(cast, 0)->dtype == DT_BOOL;
}

/* Any other arithmetic makes a coordinate, for which rounding is to be expected. */
static void trace_operands(Search *search, const Node *node, Trail trail) {
    trail.highest = fmin(trail.highest, node->op == OP_Concat ? trail.joined : upper_bound(node));
    for (int i = 0; i < node->input_count; i++) {
        Role role = operand_role(node, i);
        const Tensor *offset =
            role == ROLE_OFFSETS ? resident_numbers(node_input(node, 1 - i)) : NULL;
        if (offset && (node->op == OP_Add || i == 0)) {
            double shift = greatest_element(offset, node->op == OP_Add ? 1 : -1);
            trace(search, node_input(node, i),
                  (Trail){trail.highest - shift, trail.joined - shift, trail.exact - shift,
                          trail.narrow});
        } else if (role == ROLE_MOVES || role == ROLE_CASTS || node->op == OP_Round ||
                   is_masked(node, i)) {
            trace(search, node_input(node, i), trail);
        }
    }
}

static void trace_results(Search *search, const Value *value, Trail trail) {
    const Node *node = value->producer;
    for (int i = 0; i < node->output_count; i++)
        for (int j = 0; node->outputs[i] == value && node_inner_graph(node, j); j++)
            trace(search, node_input(node_inner_graph(node, j)->exit, first_result(node) + i),
                  trail);
}

static void trace_argument(Search *search, const Value *value, Trail trail) {
    const Graph *graph = value->graph;
    size_t first = graph->owner->op == OP_Loop ? 2 : 0; /* after the counter and the condition */
    for (size_t i = first; node_passes_values(graph->owner) && i < graph->inputs.count; i++)
        if (graph->inputs.items[i] == value)
            trace(search, node_input(graph->owner, (int)i), trail);
}

static void trace(Search *search, const Value *value, Trail trail) {
    if (!value || value->constant || search->input || ++search->visits > MAX_VISITS)
        return;
    int dtype = value->type.dtype;
    if (dtype == DT_BOOL)
        return;
    if (dtype_is_float(dtype) && largest_exact_integer(dtype) <= trail.exact) {
        trail.exact = largest_exact_integer(dtype);
        trail.narrow = dtype;
    } else if (dtype_is_integer(dtype)) {
        int digits = dtype_bits(dtype) - dtype_is_signed(dtype);
        trail.highest = fmin(trail.highest, ldexp(1, digits) - 1);
    }
    if (value->producer && node_passes_values(value->producer))
        trace_results(search, value, trail);
    else if (value->producer && !value->producer->fault)
        trace_operands(search, value->producer, trail);
    else if (value->is_input && value->graph->owner)
        trace_argument(search, value, trail);
    else if (value->is_input && trail.highest > trail.exact)
        *search = (Search){search->visits, value, trail.narrow};
}

/* 0 if it is not a known number. */
static double axis_size(const Node *node, int input, int64_t axis) {
    int64_t size;
    Dim dim = axis > -MAX_RANK && axis < MAX_RANK ? in_dim(node, input, (int)axis) : NULL;
    return dim && dim_value(dim, &size) ? (double)size : 0;
}

/* A trail that starts with the last index of the largest axis, and that of the smallest. */
static Trail indexed_axes(const Node *node, int operand) {
    double size = 0;
    if (node->op == OP_GatherND || node->op == OP_ScatterND) {
        Trail trail = {0, HUGE_VAL, HUGE_VAL, 0};
        int64_t first = min_int(node_int(node, "batch_dims", 0), MAX_RANK);
        for (int i = 0; i < MAX_RANK && i < axis_size(node, 1, -1); i++) {
            double last = axis_size(node, 0, first + i) - 1;
            trail.highest = fmax(trail.highest, last);
            trail.joined = fmin(trail.joined, last);
        }
        return trail;
    }
    if (node->op == OP_OneHot)
        value_scalar(node_input(node, 1), &size);
    else if (node->op == OP_MsEmbedLayerNormalization || node->op == OP_MsQEmbedLayerNormalization)
        size = axis_size(node, operand < 2 ? 2 + 2 * operand : 3, 0); /* word, segment, position */
    else
        size = axis_size(node, 0, node_int(node, node->schema ? "axis" : "gather_axis", 0));
    return (Trail){size - 1, size - 1, HUGE_VAL, 0};
}

static const char *shell_word(Arena *arena, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:";
    if (!word[strspn(word, plain)])
        return word;
    Text text = {.arena = arena};
    for (; *word; word++)
        if (*word == '\'')
            text_add(&text, "'\\''");
        else
            text_append(&text, word, 1);
    return arena_format(arena, "'%s'", text_string(&text));
}

static void report_path(Checker *checker, const Node *node, Search found, double highest) {
    int dtype = found.input->type.dtype, advised = highest > INT32_MAX ? DT_INT64 : DT_INT32;
    const char *name = value_label(found.input);
    REPORT(checker, node,
           "its indices go up to %.0f, but the input '%s' %s %s, which rounds those above %.0f; "
           "%s: onnxfix retype FILE -o OUT --input %s:%s",
           highest, name, dtype == found.narrow ? "is" : "passes through", dtype_name(found.narrow),
           largest_exact_integer(found.narrow),
           dtype_is_integer(dtype) ? "to bypass that cast" : "to feed integers",
           shell_word(node_ir(node)->space.scratch, name),
           dtype_name(dtype_is_integer(dtype) ? dtype : advised));
}

static void check(Checker *checker, Node *node) {
    for (int i = 0; !node->fault && i < node->input_count; i++) {
        if (operand_role(node, i) != ROLE_INDEXES)
            continue;
        Trail trail = indexed_axes(node, i);
        Search search = {0};
        if (trail.highest > largest_exact_integer(DT_BFLOAT16))
            trace(&search, node_input(node, i), trail);
        if (search.input)
            report_path(checker, node, search, trail.highest);
    }
}

const Rule lossy_index_rule = {
    .code = "lossy-index",
    .severity = ONNXFIX_WARNING,
    .check_node = check,
    .explanation =
        "An input reaches the indices of a Gather, a Scatter, a OneHot or an embedding operator "
        "through a floating-point type that lacks some of them. Whole numbers are exact up to 256 "
        "in bfloat16, 2048 in float16 and 16777216 in float32. A larger token id silently selects "
        "a neighbouring row. The message gives the [`retype`](retype.md) command that cures it; "
        "`fix` never changes an input's type. Coordinates that the model computes, and axes of "
        "unknown size, are not reported.",
};
