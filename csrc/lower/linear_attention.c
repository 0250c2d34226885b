/* LinearAttention's recurrence: written out for a few tokens, and otherwise as a Scan. The forms
 * without a loop are quadratic in the number of tokens. */
#include "lower/heads.h"

enum { QUERY, KEY, VALUE, STATE, DECAY, RATE, OPERAND_COUNT };
enum { NEXT_STATE, READING, SNAPSHOT, RESULT_COUNT };
enum { MOST_UNROLLED = 32 };

/* The state is [batch, heads, key size, value size]. Each other operand is, for one token, a matrix
 * for each head; over all tokens, it has one more axis in front. */
typedef struct Recurrence {
    Value *operands[OPERAND_COUNT], *results[RESULT_COUNT];
    int result_count;
} Recurrence;

static void advance(Builder *b, Value *const *token, Value **results) {
    Value *state = token[STATE], *update = token[VALUE];
    if (token[DECAY])
        state = BUILD(b, Mul, state, token[DECAY]);
    if (token[RATE])
        update =
            BUILD(b, Mul, token[RATE], BUILD(b, Sub, update, BUILD(b, MatMul, token[KEY], state)));
    Value *column = build_transpose(b, token[KEY], INTS(0, 1, 3, 2));
    state = BUILD(b, Add, state, BUILD(b, Mul, column, update));
    results[NEXT_STATE] = results[SNAPSHOT] = state;
    results[READING] = BUILD(b, MatMul, token[QUERY], state);
}

static void unroll(Builder *b, Recurrence *r, int length) {
    Value *token[OPERAND_COUNT] = {[STATE] = r->operands[STATE]};
    Value *history[RESULT_COUNT][MOST_UNROLLED];
    for (int t = 0; t < length; t++) {
        for (int i = 0; i < OPERAND_COUNT; i++)
            if (i != STATE && r->operands[i])
                token[i] = build_gather(b, r->operands[i], build_int(b, t), 0);
        advance(b, token, r->results);
        token[STATE] = r->results[NEXT_STATE];
        for (int i = READING; i < r->result_count; i++)
            history[i][t] = build_unsqueeze(b, r->results[i], INTS(0));
    }
    for (int i = READING; i < r->result_count; i++)
        r->results[i] = build_concat(b, (Values){history[i], length}, 0);
}

static Pb__ValueInfo *blank_declaration(Ir *ir) {
    return COPY_ARRAY(ir->arena, Pb__ValueInfo, &(Pb__ValueInfo)PB__VALUE_INFO__INIT, 1);
}

static Graph *add_body(Node *node, int output_count) {
    Ir *ir = node_ir(node);
    Pb__Graph *proto = COPY_ARRAY(ir->arena, Pb__Graph, &(Pb__Graph)PB__GRAPH__INIT, 1);
    proto->name = "token";
    proto->n_output = (size_t)output_count;
    proto->output = NEW_ARRAY(ir->arena, Pb__ValueInfo *, output_count);
    for (int i = 0; i < output_count; i++)
        proto->output[i] = blank_declaration(ir);
    Pb__Attribute attr = PB__ATTRIBUTE__INIT;
    attr.name = "body";
    attr.has_type = true;
    attr.type = ATTR_GRAPH;
    attr.g = proto;
    node_set_attr(node, COPY_ARRAY(ir->arena, Pb__Attribute, &attr, 1));
    Graph *body = graph_new(ir, node);
    body->proto = proto;
    node->subgraphs = NEW(ir->arena, Subgraph);
    node->subgraphs[node->subgraph_count++] = (Subgraph){"body", body};
    return body;
}

static void scan(Builder *b, Recurrence *r, Value *length) {
    static const int order[OPERAND_COUNT] = {STATE, QUERY, KEY, VALUE, DECAY, RATE};
    Value *inputs[OPERAND_COUNT], *token[OPERAND_COUNT] = {0}, *results[RESULT_COUNT];
    /* Runtimes cannot scan nothing, so then they get one token that changes nothing. */
    Value *zero = count_of(b, 0);
    Value *extra = build_cast(b, BUILD(b, Less, length, count_of(b, 1)), DT_INT64);
    int count = 0;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        Value *x = r->operands[order[i]];
        if (x)
            inputs[count++] = i ? pad_axis(b, x, 0, zero, extra, order[i] == DECAY) : x;
    }
    Node *node = build_node(b, OP_Scan, (Values){inputs, count},
                            ATTRS(attr_int(b->ir, "num_scan_inputs", count - 1)), r->result_count);
    Graph *body = add_body(node, r->result_count);
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (!r->operands[order[i]])
            continue;
        Value *input = token[order[i]] = value_new(body, i ? "token" : "state");
        input->is_input = true;
        input->declared = blank_declaration(b->ir);
        input->type = tensor_type(DT_FLOAT, 0, NULL);
        VEC_PUSH(b->ir->arena, body->inputs, input);
    }
    Builder inner = {b->ir, body->exit, b->opset};
    advance(&inner, token, results);
    if (r->result_count > SNAPSHOT)
        results[SNAPSHOT] = BUILD(&inner, Identity, results[SNAPSHOT]);
    for (int i = 0; i < r->result_count; i++)
        node_set_input(body->exit, i, results[i]);
    infer_node(node);
    r->results[NEXT_STATE] = node->outputs[NEXT_STATE];
    for (int i = READING; i < r->result_count; i++)
        r->results[i] = slice_between(b, node->outputs[i], 0, zero, length);
}

static const char *unfit_recurrence(const Node *node) {
    static const char *const rules[2][2] = {{"linear", "delta"}, {"gated", "gated_delta"}};
    const char *problem = unfit_for_formula(node, OPERAND_COUNT);
    if (problem)
        return problem;
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (node_input(node, i) && in_rank(node, i) != (i == STATE ? 4 : 3))
            return "an input has the wrong rank";
    const char *rule = rules[node_input(node, DECAY) != NULL][node_input(node, RATE) != NULL];
    if (!node_string_is(node, "update_rule", "gated_delta", rule))
        return "its update rule does not suit its inputs";
    int64_t queries = node_int(node, "q_num_heads", 0), keys = node_int(node, "kv_num_heads", 0);
    int64_t values = node_int(node, "v_num_heads", 0);
    if (queries < 1 || keys < 1 || values < 0 || queries % keys || values % keys ||
        (values && queries != keys))
        return "its numbers of heads do not go together";
    return NULL;
}

/* [tokens, batch, heads, size], with `stored` heads repeated until there are `heads`. */
static Value *by_token(Builder *b, Value *x, int64_t stored, int64_t heads) {
    x = split_heads(b, build_transpose(b, build_cast(b, x, DT_FLOAT), INTS(1, 0, 2)), stored);
    return stored == heads ? x : share_heads(b, x, 2, count_of(b, heads));
}

static void arrange_operands(Builder *b, const Node *node, Value **operands) {
    int64_t queries = node_int(node, "q_num_heads", 1), keys = node_int(node, "kv_num_heads", 1);
    int64_t heads = max_int(node_int(node, "v_num_heads", 0), keys);
    Value *key = by_token(b, node_input(node, KEY), keys, heads), *size = build_size(b, key, 3);
    Value *value = by_token(b, node_input(node, VALUE), heads, heads);
    Value *query = by_token(b, node_input(node, QUERY), keys, heads);
    query = regroup(b, query, 3, VALUES(count_of(b, queries / keys), size));
    double scale = node_float(node, "scale", 0);
    operands[QUERY] = scale != 0
                          ? times_number(b, query, scale)
                          : BUILD(b, Div, query, BUILD(b, Sqrt, build_cast(b, size, DT_FLOAT)));
    operands[KEY] = build_unsqueeze(b, key, INTS(3));
    operands[VALUE] = build_unsqueeze(b, value, INTS(3));
    if (node_input(node, DECAY)) {
        Value *decay = BUILD(b, Exp, by_token(b, node_input(node, DECAY), heads, heads));
        operands[DECAY] = build_unsqueeze(b, decay, INTS(4));
    }
    if (node_input(node, RATE)) {
        Value *rate = build_cast(b, node_input(node, RATE), DT_FLOAT);
        operands[RATE] = build_unsqueeze(b, build_transpose(b, rate, INTS(1, 0, 2)), INTS(3, 4));
    }
    if (node_input(node, STATE)) {
        operands[STATE] = build_cast(b, node_input(node, STATE), DT_FLOAT);
        return;
    }
    Value *batch = build_size(b, key, 1), *width = build_size(b, value, 3);
    Value *shape = build_concat(b, VALUES(batch, count_of(b, heads), size, width), 0);
    operands[STATE] = BUILD(b, ConstantOfShape, shape);
}

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_recurrence(node);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    Recurrence r = {.result_count = output_is_used(node, 2) ? RESULT_COUNT : SNAPSHOT};
    arrange_operands(b, node, r.operands);
    Value *length = build_size(b, node_input(node, QUERY), 1), *snapshots = NULL;
    if (fixed_count(length) >= 1 && fixed_count(length) <= MOST_UNROLLED)
        unroll(b, &r, (int)fixed_count(length));
    else
        scan(b, &r, length);
    int dtype = in_type(node, QUERY)->dtype;
    int state_type = node_input(node, STATE) ? in_type(node, STATE)->dtype : dtype;
    Value *y = build_transpose(b, r.results[READING], INTS(1, 0, 2, 3, 4));
    y = build_cast(b, regroup(b, y, 2, VALUES(count_along(b, y, 2, 5))), dtype);
    if (r.result_count > SNAPSHOT)
        snapshots =
            build_cast(b, build_transpose(b, r.results[SNAPSHOT], INTS(1, 0, 2, 3, 4)), state_type);
    return replace_outputs(node,
                           VALUES(y, build_cast(b, r.results[NEXT_STATE], state_type), snapshots));
}

static const char *value_heads_down(Node *node, Goal goal) {
    return node_int(node, "v_num_heads", 0) || output_is_used(node, 2) ? decompose(node, goal)
                                                                       : NULL;
}

const Lowering linear_attention_lowerings[] = {
    {OP_LinearAttention, 27, decompose, NULL, 9, "ranks must be known"},
    {OP_LinearAttention, 29, value_heads_down, NULL, 0, NULL},
    {0},
};
