/* NaN and infinity among the numbers that the file holds. The one rule that reads all weights. */
#include <inttypes.h>

#include "ir/attr.h"
#include "rules/rules.h"

enum { CHUNK_BYTES = 1 << 18, TENSORS_LISTED = 10, MAX_FOLLOWED_USES = 200 };

/* An encoding of floats, by the bits of a number without its sign. */
typedef struct Format {
    int dtype;
    size_t width;      /* in bytes; a complex element is two numbers */
    uint64_t largest;  /* of the finite numbers */
    bool has_infinity; /* which is then the next code, and those past it are NaN */
    uint64_t only_nan; /* if set, this code, with its sign, is the only one that is no number */
} Format;

/* float4 and float6 have no code for either. */
static const Format formats[] = {
    {DT_FLOAT, 4, 0x7F7FFFFF, true, 0},
    {DT_DOUBLE, 8, 0x7FEFFFFFFFFFFFFF, true, 0},
    {DT_FLOAT16, 2, 0x7BFF, true, 0},
    {DT_BFLOAT16, 2, 0x7F7F, true, 0},
    {14 /* complex64 */, 4, 0x7F7FFFFF, true, 0},
    {15 /* complex128 */, 8, 0x7FEFFFFFFFFFFFFF, true, 0},
    {17 /* float8e4m3fn */, 1, 0x7E, false, 0},
    {18 /* float8e4m3fnuz */, 1, 0, false, 0x80},
    {19 /* float8e5m2 */, 1, 0x7B, true, 0},
    {20 /* float8e5m2fnuz */, 1, 0, false, 0x80},
    {24 /* float8e8m0 */, 1, 0, false, 0xFF},
};

typedef struct Tally {
    int64_t numbers, zeros, nans, positive, negative; /* the last two count infinities */
} Tally;

typedef struct Search {
    Checker *checker;
    Ir *ir;
    uint8_t *chunk;
    Table seen;   /* attributes and tensors, which each call of a function shows anew */
    size_t found; /* tensors that were not excused */
} Search;

static const Format *format_of(int dtype) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].dtype == dtype)
            return &formats[i];
    return NULL;
}

/* Inlined for each width, so that the copy is one load. */
static inline void tally_width(Tally *tally, Format format, size_t width, const uint8_t *bytes,
                               size_t size) {
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    int64_t zeros = 0;
    for (size_t at = 0; at + width <= size; at += width) {
        uint64_t code = 0;
        memcpy(&code, bytes + at, width);
        uint64_t magnitude = code & (sign - 1);
        zeros += !magnitude;
        if (format.only_nan ? code != format.only_nan : magnitude <= format.largest)
            continue;
        if (!format.has_infinity || magnitude != format.largest + 1)
            tally->nans++;
        else if (code & sign)
            tally->negative++;
        else
            tally->positive++;
    }
    tally->zeros += zeros;
    tally->numbers += (int64_t)(size / width);
}

static void tally_bytes(Tally *tally, const Format *format, const void *bytes, size_t size) {
    if (format->width == 1)
        tally_width(tally, *format, 1, bytes, size);
    else if (format->width == 2)
        tally_width(tally, *format, 2, bytes, size);
    else if (format->width == 4)
        tally_width(tally, *format, 4, bytes, size);
    else
        tally_width(tally, *format, 8, bytes, size);
}

static void tally_blob(Search *search, Tally *tally, const Format *format, const Blob *blob) {
    for (uint64_t done = 0, size; done < blob->size; done += size) {
        size = blob->size - done < CHUNK_BYTES ? blob->size - done : CHUNK_BYTES;
        trap_progress(search->ir->arena->trap, "reading weights", (size_t)done, (size_t)blob->size);
        store_read(search->ir->space.store, blob->source, blob->offset + done, search->chunk,
                   (size_t)size);
        tally_bytes(tally, format, search->chunk, (size_t)size);
    }
}

/* Data that cannot be read is the matter of unreadable-tensor. */
static void tally_tensor(Search *search, Tally *tally, const Pb__Tensor *proto) {
    const Format *format = proto ? format_of(proto->data_type) : NULL;
    if (!format)
        return;
    if (proto->has_blob) {
        const Blob *blob = search->ir->space.store->blobs.items[proto->blob];
        if (!blob->problem)
            tally_blob(search, tally, format, blob);
    } else if (proto->raw_data.len) {
        tally_bytes(tally, format, proto->raw_data.data, proto->raw_data.len);
    } else if (format->width == sizeof(double)) {
        tally_bytes(tally, format, proto->double_data, proto->n_double_data * sizeof(double));
    } else if (format->width == sizeof(float)) {
        tally_bytes(tally, format, proto->float_data, proto->n_float_data * sizeof(float));
    } else {
        for (size_t i = 0; i < proto->n_int32_data; i++)
            tally_bytes(tally, format, &proto->int32_data[i], format->width);
    }
}

static bool is_among(Op op, const Op *ops, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ops[i] == op)
            return true;
    return false;
}

/* What becomes of a tensor's infinities, as far as they are passed on. */
typedef struct Fate {
    int steps;
    bool is_weighed;  /* a layer multiplies and sums them, which gives NaN */
    bool is_absorbed; /* a comparison takes them as a bound, or a softmax as a mask */
    bool is_other;
} Fate;

static void follow(const Value *value, bool may_mask, Fate *fate) {
    static const Op layers[] = {OP_Conv,
                                OP_ConvTranspose,
                                OP_DeformConv,
                                OP_Gemm,
                                OP_MatMul,
                                OP_Einsum,
                                OP_LSTM,
                                OP_GRU,
                                OP_RNN,
                                OP_BatchNormalization,
                                OP_InstanceNormalization,
                                OP_LayerNormalization,
                                OP_GroupNormalization,
                                OP_RMSNormalization,
                                OP_PRelu};
    static const Op carriers[] = {
        OP_Identity, OP_Cast,      OP_CastLike, OP_Reshape,          OP_Transpose,
        OP_Squeeze,  OP_Unsqueeze, OP_Flatten,  OP_Expand,           OP_Tile,
        OP_Slice,    OP_Gather,    OP_Concat,   OP_DequantizeLinear, OP_Add,
        OP_Mul};
    static const Op comparisons[] = {
        OP_Clip, OP_Min, OP_Max, OP_Less, OP_LessOrEqual, OP_Greater, OP_GreaterOrEqual, OP_Equal};
    static const Op choices[] = {OP_Softmax, OP_LogSoftmax, OP_Attention, OP_ArgMax, OP_TopK};
    FOR_USES (use, value) {
        Op op = use->node->op;
        const Value *output = node_output(use->node, 0);
        if (++fate->steps > MAX_FOLLOWED_USES)
            return;
        if (is_among(op, layers, COUNT_OF(layers)))
            fate->is_weighed = true;
        else if (output && is_among(op, carriers, COUNT_OF(carriers)))
            follow(output, may_mask, fate);
        else if (is_among(op, comparisons, COUNT_OF(comparisons)) ||
                 (may_mask && is_among(op, choices, COUNT_OF(choices))))
            fate->is_absorbed = true;
        else if (op != OP_Shape)
            fate->is_other = true;
    }
}

static const char *tally_text(Arena *arena, Tally tally) {
    const struct {
        int64_t count;
        const char *name;
    } kinds[] = {{tally.nans, "NaN"}, {tally.positive, "+inf"}, {tally.negative, "-inf"}};
    Text text = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].count)
            TEXT_FORMAT(&text, "%s%" PRId64 " %s", text.length ? " and " : "", kinds[i].count,
                        kinds[i].name);
    TEXT_FORMAT(&text, " among %" PRId64 " number%s", tally.numbers, tally.numbers == 1 ? "" : "s");
    return text.data;
}

/* One number that a node fills in or compares with, as in where(mask, nan, x). */
static bool is_marker(const Value *value, Tally tally) {
    static const Op takers[] = {OP_Where, OP_Pad,       OP_Expand,         OP_CastLike,
                                OP_Equal, OP_ScatterND, OP_ScatterElements};
    if (tally.numbers != 1)
        return false;
    FOR_USES (use, value)
        if (!is_among(use->node->op, takers, COUNT_OF(takers)))
            return false;
    return true;
}

static bool is_deliberate(const Value *value, Tally tally) {
    if (tally.nans)
        return is_marker(value, tally);
    Fate fate = {0};
    follow(value, !tally.positive, &fate);
    /* No training leaves a weight like that. */
    bool looks_like_mask = tally.numbers == 1 || tally.zeros + tally.negative == tally.numbers;
    return !fate.is_weighed && (looks_like_mask || (fate.is_absorbed && !fate.is_other));
}

static void judge(Search *search, const Node *node, const char *what, const char *name,
                  Tally tally) {
    if (++search->found <= TENSORS_LISTED)
        REPORT(search->checker, node, "%s '%s' holds %s", what, name ? name : "",
               tally_text(search->ir->space.scratch, tally));
}

static bool is_finite(Tally tally) {
    return !tally.nans && !tally.positive && !tally.negative;
}

static bool is_first_sight(Search *search, const void *item) {
    if (table_has_address(&search->seen, item))
        return false;
    table_add_address(search->ir->arena, &search->seen, item);
    return true;
}

static void search_initializers(Search *search, Graph *graph) {
    if (!graph->initializers.count || !is_first_sight(search, graph->proto))
        return;
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const Value *value = graph->initializers.items[i];
        Tally tally = {0};
        tally_tensor(search, &tally,
                     value->sparse ? value->sparse->values
                                   : tensor_to_proto(search->ir->space, value->initializer));
        if (!is_finite(tally) && !is_deliberate(value, tally))
            judge(search, NULL, "the weight", value_label(value), tally);
    }
}

static Tally tally_attribute(Search *search, const Node *node, Attr attr) {
    Tally tally = {0};
    tally_tensor(search, &tally, attr->t);
    tally_tensor(search, &tally, attr->sparse_tensor ? attr->sparse_tensor->values : NULL);
    for (size_t i = 0; i < attr->n_tensors; i++)
        tally_tensor(search, &tally, attr->tensors[i]);
    for (size_t i = 0; i < attr->n_sparse_tensors; i++)
        tally_tensor(search, &tally, attr->sparse_tensors[i]->values);
    tally_bytes(&tally, format_of(DT_FLOAT), attr->floats, attr->n_floats * sizeof(float));
    if (node->op == OP_Constant && attr->has_f)
        tally_bytes(&tally, format_of(DT_FLOAT), &attr->f, sizeof(float));
    return tally;
}

static void search_node(Node *node, void *user) {
    Search *search = user;
    for (int i = 0; i < node->subgraph_count; i++)
        search_initializers(search, node->subgraphs[i].graph);
    /* What a call passes on is judged where the function uses it. */
    if (node->op == OP_ConstantOfShape || node->body)
        return;
    for (int i = 0; i < node->attr_count; i++) {
        Attr attr = node->attrs[i];
        const void *content = attr->t ? (const void *)attr->t : attr;
        if (attr->t && !is_first_sight(search, content))
            continue;
        Tally tally = tally_attribute(search, node, attr);
        if (is_finite(tally) || (!attr->t && !is_first_sight(search, content)))
            continue;
        const Value *constant = node->op == OP_Constant ? node_output(node, 0) : NULL;
        /* Elsewhere infinity is a threshold, and a lone NaN the mark of a missing value. */
        if (constant ? !is_deliberate(constant, tally) : tally.nans && tally.numbers > 1)
            judge(search, node, "its attribute", attr->name, tally);
    }
}

static void check(Checker *checker, Graph *graph) {
    if (graph->owner)
        return;
    Search search = {.checker = checker, .ir = graph->ir};
    search.chunk = arena_alloc(graph->ir->arena, CHUNK_BYTES, 1);
    search_initializers(&search, graph);
    visit_all_nodes(graph, search_node, &search);
    if (search.found > TENSORS_LISTED)
        REPORT(checker, NULL, "NaN or infinity is in %zu tensors in all", search.found);
}

const Rule non_finite_weight_rule = {
    .code = "non-finite-weight",
    .severity = ONNXFIX_WARNING,
    .is_optional = true,
    .check_graph = check,
    .explanation =
        "A weight or a constant holds NaN or infinity, which spreads to the results. Training "
        "diverged, or a conversion to a narrower type overflowed: go back to an earlier "
        "checkpoint, or keep that weight in float32. This rule reads every weight, so it runs only "
        "on request: `--extend-select non-finite-weight`, or "
        "`check(extra=[\"non-finite-weight\"])`. Infinity is taken as meant in a bound, as of "
        "Clip, and in a mask for a Softmax. So is a single number, or a tensor of 0 and -inf, "
        "unless it goes into a convolution, a matrix product or a normalization. A single NaN is "
        "taken as meant if it is filled in, as by Where or Pad.",
};
