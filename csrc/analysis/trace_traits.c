/* Reading a trait off its value. */
#include "analysis/trace_internal.h"
#include "ops/symbolic.h"

const Type *item_type(const Value *value) {
    const Type *type = &value->type;
    while (type->element)
        type = type->element;
    return type;
}

int output_index(const Value *value) {
    int index = 0;
    while (value->producer->outputs[index] != value)
        index++;
    return index;
}

int tracked_count(const Value *value) {
    int64_t count = type_count(&value->type);
    return count <= MAX_TRACKED_ELEMENTS && dtype_is_arithmetic(value->type.dtype) ? (int)count
                                                                                   : -1;
}

static Sym element_of(const Value *value, int index) {
    const Tensor *elements = value_elements(value);
    if (!elements || index < 0 || index >= elements->count)
        return (Sym){0};
    if (elements->dtype == DT_SYMBOLIC)
        return ((const Sym *)elements->data)[index];
    return sym_of_element(value->graph->ir->dims, elements, index);
}

bool is_unknown_element(const Value *value, int index) {
    const Tensor *elements = value_elements(value);
    return !value->constant &&
           (!elements || (elements->dtype == DT_SYMBOLIC && !element_of(value, index).value));
}

Dim trait_size(Trait trait) {
    const Type *type = item_type(trait.value);
    if (trait.aspect == ASPECT_ELEMENT)
        return element_of(trait.value, trait.index).value;
    bool is_axis = trait.aspect == ASPECT_AXIS && trait.index >= 0 && trait.index < type->rank;
    return is_axis && type->dims ? type->dims[trait.index] : NULL;
}

const char *trait_text(Arena *arena, Trait trait) {
    static const char *const nouns[] = {"axis", "element", "the rank", "the element type"};
    if (trait.aspect >= ASPECT_RANK)
        return arena_format(arena, "%s of '%s'", nouns[trait.aspect], value_label(trait.value));
    if (trait.index < 0 || type_has_rank(&trait.value->type, 0))
        return arena_format(arena, "'%s'", value_label(trait.value));
    return arena_format(arena, "%s %d of '%s'", nouns[trait.aspect], trait.index,
                        value_label(trait.value));
}

static int axis_with_leaf(const Type *type, Dim leaf) {
    for (int i = 0; type->dims && i < type->rank; i++)
        if (dim_mentions(type->dims[i], leaf))
            return i;
    return -1;
}

static bool sequence_holds(const Type *type, Dim leaf) {
    int64_t length = 0;
    if (type->items)
        dim_value(type->length, &length);
    for (int64_t i = 0; i < length; i++)
        if (axis_with_leaf(&type->items[i], leaf) >= 0)
            return true;
    return dim_mentions(type->length, leaf);
}

Trait find_leaf(const Value *value, Trait trait) {
    if (!value || !trait.leaf)
        return (Trait){0};
    Trait same = {value, trait.aspect, trait.index, trait.leaf};
    if (dim_mentions(trait_size(same), trait.leaf))
        return same;
    int axis = axis_with_leaf(item_type(value), trait.leaf);
    if (axis >= 0 || sequence_holds(&value->type, trait.leaf))
        return (Trait){value, ASPECT_AXIS, axis, trait.leaf};
    for (int i = 0; value->known && i < value->known->count; i++) {
        Sym element = element_of(value, i);
        if (dim_mentions(element.value, trait.leaf) || dim_mentions(element.divisor, trait.leaf))
            return (Trait){value, ASPECT_ELEMENT, i, trait.leaf};
    }
    return (Trait){0};
}

bool follow_leaf(Tracer *tracer, const Node *node, Trait trait) {
    Trait best = {0};
    Dim size = trait_size(trait);
    for (int i = 0; i < node->input_count; i++) {
        Trait found = find_leaf(node_input(node, i), trait);
        /* An input with the very same size is the likelier source. */
        if (found.value && (!best.value || (trait_size(found) == size && trait_size(best) != size)))
            best = found;
    }
    if (best.value)
        follow(tracer, best);
    return best.value != NULL;
}
