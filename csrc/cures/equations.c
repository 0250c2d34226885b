/* Einsum with the plainest equation: lower-case letters, no ellipsis, and an explicit output. */
#include "cures/cures.h"
#include "ops/einsum.h"

/* Gives each label a letter, which it keeps if that is in lower case. False if they run out. */
static bool assign_letters(const Equation *equation, char *letters) {
    int spare = 'a';
    for (int label = LABEL_COUNT - 1; label >= 0; label--) {
        if (!equation->uses[label])
            continue;
        bool keeps = label >= 'a' && label <= 'z';
        while (!keeps && spare <= 'z' && equation->uses[spare])
            spare++;
        if (!keeps && spare > 'z')
            return false;
        letters[label] = (char)(keeps ? label : spare++);
    }
    return true;
}

/* Writes the term of one input, which loses the axes that it broadcasts. Returns the end of the
 * text, or NULL if only the run tells whether an axis in the ellipsis is broadcast. */
static char *write_term(Node *node, int index, const Equation *equation, const char *letters,
                        char *text) {
    const Labels *labels = &equation->inputs[index];
    int64_t dropped[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < labels->count; axis++) {
        int label = labels->items[axis];
        Dim size = in_dim(node, index, axis);
        bool is_full = equation->uses[label] == 1 || dim_equal(size, equation->sizes[label]);
        if (!is_full && dim_is(size, 1))
            dropped[count++] = axis;
        else if (is_full || label < ELLIPSIS)
            *text++ = letters[label];
        else
            return NULL;
    }
    Builder b = dialect_at(node);
    if (count)
        node_set_input(node, index,
                       build_squeeze(&b, node_input(node, index), (Ints){dropped, count}));
    return text;
}

static bool spell_out(Node *node, const Attempt *attempt) {
    (void)attempt;
    Ir *ir = node_ir(node);
    const Equation *equation = parse_equation(node);
    char letters[LABEL_COUNT];
    if (!equation || !assign_letters(equation, letters))
        return false;
    char *text = NEW_ARRAY(ir->space.scratch, char, (node->input_count + 1L) * (MAX_RANK + 2));
    char *end = text;
    for (int i = 0; i < node->input_count; i++) {
        if (!(end = write_term(node, i, equation, letters, end)))
            return false;
        *end++ = i + 1 < node->input_count ? ',' : '-';
    }
    *end++ = '>';
    for (int i = 0; i < equation->output.count; i++)
        *end++ = letters[equation->output.items[i]];
    if (node_string_is(node, "equation", "", text))
        return false;
    node_set_attr(node, attr_string(ir, "equation", arena_string(ir->arena, text)));
    return true;
}

const Cure equations_cures[] = {
    {OP_Einsum, "spell-out-einsum", spell_out, 0},
    {0},
};
