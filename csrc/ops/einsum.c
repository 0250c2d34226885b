/* Einsum. */
#include "ops/einsum.h"

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static size_t term_length(const char *term) {
    return strcspn(term, ",-");
}

static int64_t letters_in(const char *term) {
    int64_t count = 0;
    for (size_t i = term_length(term); i > 0; i--)
        count += is_letter(term[i - 1]);
    return count;
}

static bool push_label(Labels *labels, int label) {
    if (labels->count == MAX_RANK)
        return false;
    labels->items[labels->count++] = (unsigned char)label;
    return true;
}

/* Places in the ellipsis are counted from its end, as broadcasting aligns them. */
static bool parse_term(const char *term, int64_t ellipsis_rank, Labels *labels) {
    bool sound = ellipsis_rank >= 0, seen = false;
    for (const char *end = term + term_length(term); sound && term < end; term++) {
        if (is_letter(*term)) {
            sound = push_label(labels, *term);
        } else if (!seen && after_prefix(term, "...")) {
            for (int64_t i = ellipsis_rank - 1; i >= 0; i--)
                sound &= push_label(labels, ELLIPSIS + (int)i);
            seen = true;
            term += 2;
        } else {
            sound = *term == ' ';
        }
    }
    return sound;
}

static bool parse_input(Node *node, int index, const char *term, Equation *equation) {
    int rank = in_rank(node, index);
    int64_t extra = rank < 0 ? 0 : rank - letters_in(term);
    Labels *labels = &equation->inputs[index];
    if (!parse_term(term, extra, labels) || (rank >= 0 && labels->count != rank))
        return false;
    equation->ellipsis_rank = (int)max_int(equation->ellipsis_rank, extra);
    for (int i = 0; i < labels->count; i++) {
        Dim size = in_dim(node, index, i), *known = &equation->sizes[labels->items[i]];
        if (dim_is_constant(size) && dim_is_constant(*known) && size != *known &&
            !dim_is(size, 1) && !dim_is(*known, 1))
            return false;
        *known = equation->uses[labels->items[i]]++ ? dim_broadcast(*known, size) : size;
    }
    return true;
}

static bool parse_output(const char *rest, Equation *equation) {
    Labels *output = &equation->output;
    if (!*rest) {
        bool sound = parse_term("...", equation->ellipsis_rank, output);
        for (int label = 0; label < ELLIPSIS; label++)
            sound &= equation->uses[label] != 1 || push_label(output, label);
        return sound;
    }
    rest = after_prefix(rest, "->");
    if (!rest || rest[term_length(rest)] || !parse_term(rest, equation->ellipsis_rank, output))
        return false;
    bool seen[LABEL_COUNT] = {0};
    for (int i = 0; i < output->count; seen[output->items[i++]] = true)
        if (seen[output->items[i]] || !equation->uses[output->items[i]])
            return false;
    return true;
}

Equation *parse_equation(Node *node) {
    Arena *scratch = node_ir(node)->space.scratch;
    const char *text = node_string(node, "equation", "");
    Equation *equation = NEW(scratch, Equation);
    equation->inputs = NEW_ARRAY(scratch, Labels, node->input_count);
    bool sound = true;
    for (int i = 0; sound && i < node->input_count; i++) {
        if (in_rank(node, i) < 0 && memchr(text, '.', term_length(text)))
            return NULL;
        sound = parse_input(node, i, text, equation);
        text += term_length(text);
        if (i + 1 < node->input_count)
            sound &= *text++ == ',';
    }
    if (sound && parse_output(text, equation))
        return equation;
    shape_conflict(node, "the equation does not suit the inputs");
    return NULL;
}

static void infer_einsum(Node *node) {
    const Equation *equation = parse_equation(node);
    Dim *dims = equation ? out_dims(node, 0, equation->output.count) : NULL;
    for (int i = 0; dims && i < equation->output.count; i++)
        dims[i] = equation->sizes[equation->output.items[i]];
}

static int64_t position_of(const Tensor *tensor, const Labels *labels, const int64_t *indices) {
    int64_t position = 0;
    for (int i = 0; i < tensor->rank; i++)
        position = position * tensor->dims[i] + indices[labels->items[i]] % tensor->dims[i];
    return position;
}

static bool evaluate_einsum(Eval *eval) {
    const Equation *equation = parse_equation(eval->node);
    Tensor *out = eval->out[0];
    int count = eval->node->input_count, used[LABEL_COUNT], used_count = 0;
    int64_t sizes[LABEL_COUNT], indices[LABEL_COUNT] = {0}, steps = 1;
    if (!equation || !dtype_is_float(out->dtype))
        return false;
    for (int label = 0; label < LABEL_COUNT; label++) {
        if (!equation->uses[label])
            continue;
        used[used_count++] = label;
        if (!dim_value(equation->sizes[label], &sizes[label]) ||
            !checked_mul(steps, sizes[label], &steps) || steps > MAX_FOLD_STEPS / 32 / count)
            return false;
    }
    eval->scratch->trap->work += (uint64_t)(32 * steps * count);
    double *totals = NEW_ARRAY(eval->scratch, double, out->count);
    for (; steps; steps--) {
        double product = 1;
        for (int i = 0; i < count; i++)
            product *=
                tensor_double(eval->in[i], position_of(eval->in[i], &equation->inputs[i], indices));
        totals[position_of(out, &equation->output, indices)] += product;
        for (int i = 0; i < used_count && ++indices[used[i]] == sizes[used[i]]; i++)
            indices[used[i]] = 0;
    }
    for (int64_t at = 0; at < out->count; at++)
        tensor_set_double(out, at, totals[at]);
    return true;
}

const OpRule einsum_rules[] = {
    {OP_Einsum, 0, infer_einsum, evaluate_einsum, NULL},
    {0},
};
