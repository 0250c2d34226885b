/* Stand-ins for shapes from before the cut.
 *
 * Exporters read a size once and use it all through the graph, so nearly every part would need
 * an early value for its shape alone. The numbers are usually known, or are sizes of the part's
 * own inputs. */
#include "surgery/cut_internal.h"

typedef struct Place {
    Dim size;
    Value *value;
    int axis;
} Place;

typedef struct StandIn {
    const Tensor *elements;
    const Place **places; /* NULL for a constant; else for each element, or NULL for a number */
} StandIn;

static bool holds_size(const void *place, const void *size) {
    return ((const Place *)place)->size == size;
}

static uint64_t size_hash(Dim size) {
    return hash_mix(0, (uintptr_t)size);
}

Table locate_sizes(const Cut *cut) {
    Table sizes = {0};
    for (size_t i = 0; i < cut->inputs.count; i++) {
        Value *value = cut->inputs.items[i];
        for (int axis = 0; value->type.dims && axis < value->type.rank; axis++) {
            Place place = {value->type.dims[axis], value, axis};
            if (place.size && !table_find(&sizes, size_hash(place.size), holds_size, place.size))
                table_add(cut->arena, &sizes, size_hash(place.size),
                          COPY_ARRAY(cut->arena, Place, &place, 1));
        }
    }
    return sizes;
}

const StandIn *find_stand_in(const Cut *cut, const Table *sizes, const Value *value) {
    enum { FIRST_OPSET_TO_JOIN_INTEGERS = 4 };
    StandIn found = {.elements = value_elements(value)};
    if (!found.elements)
        return NULL;
    if (found.elements->dtype != DT_SYMBOLIC)
        return COPY_ARRAY(cut->arena, StandIn, &found, 1);
    if (value->type.dtype != DT_INT64 || cut->ir->opset < FIRST_OPSET_TO_JOIN_INTEGERS)
        return NULL;
    found.places = NEW_ARRAY(cut->arena, const Place *, found.elements->count);
    for (int64_t i = 0; i < found.elements->count; i++) {
        Sym element = ((const Sym *)found.elements->data)[i];
        if (!element.value || element.divisor)
            return NULL;
        if (dim_is_constant(element.value))
            continue;
        found.places[i] = table_find(sizes, size_hash(element.value), holds_size, element.value);
        if (!found.places[i])
            return NULL;
    }
    return COPY_ARRAY(cut->arena, StandIn, &found, 1);
}

void need_stand_in(const Cut *cut, const StandIn *stand_in) {
    for (int64_t i = 0; stand_in->places && i < stand_in->elements->count; i++)
        if (stand_in->places[i])
            role_of(cut, stand_in->places[i]->value)->is_needed = true;
}

static Pb__Node *add_node(const Cut *cut, NodeMessages *nodes, const char *op, Names inputs,
                          const char *output) {
    Pb__Node *node = NEW(cut->arena, Pb__Node);
    *node = (Pb__Node)PB__NODE__INIT;
    node->op_type = (char *)op;
    node->input = COPY_ARRAY(cut->arena, char *, inputs.items, inputs.count);
    node->n_input = inputs.count;
    node->output = COPY_ARRAY(cut->arena, char *, &output, 1);
    node->n_output = 1;
    VEC_PUSH(cut->arena, *nodes, node);
    return node;
}

static const char *add_tensor(const Cut *cut, TensorMessages *tensors, const Tensor *tensor,
                              const char *name) {
    Pb__Tensor *message = tensor_to_proto(cut->ir->space, tensor_keep(cut->ir->space, tensor));
    message->name = (char *)name;
    VEC_PUSH(cut->arena, *tensors, message);
    return name;
}

/* Gather(Concat(Shape(a), Shape(b), ..., numbers), indices) */
static Names write_gather(const Cut *cut, const Value *value, NodeMessages *nodes,
                          TensorMessages *tensors) {
    const StandIn *stand_in = role_of(cut, value)->stand_in;
    const Tensor *elements = stand_in->elements;
    Tensor *indices = tensor_new(cut->arena, DT_INT64, elements->rank, elements->dims);
    Names sources = {0}, pieces = {0};
    Map starts = {0};
    int64_t length = 0, count = 0;
    for (int64_t i = 0; i < elements->count; i++) {
        const Place *place = stand_in->places[i];
        count += !place;
        if (!place)
            continue;
        void **start = map_slot(cut->arena, &starts, place->value->name);
        if (!*start) {
            *start = COPY_ARRAY(cut->arena, int64_t, &length, 1);
            length += place->value->type.rank;
            VEC_PUSH(cut->arena, sources, place->value->name);
            VEC_PUSH(cut->arena, pieces, unused_name(cut, value->name, "shape"));
            add_node(cut, nodes, "Shape", (Names){&place->value->name, 1, 1},
                     pieces.items[pieces.count - 1]);
        }
        tensor_set_int(indices, i, *(int64_t *)*start + place->axis);
    }
    Tensor *numbers = tensor_new(cut->arena, DT_INT64, 1, &count);
    for (int64_t i = 0, at = 0; i < elements->count; i++)
        if (!stand_in->places[i]) {
            dim_value(((const Sym *)elements->data)[i].value, (int64_t *)numbers->data + at);
            tensor_set_int(indices, i, length + at++);
        }
    if (count || !pieces.count)
        VEC_PUSH(cut->arena, pieces,
                 add_tensor(cut, tensors, numbers, unused_name(cut, value->name, "numbers")));
    const char *operands[] = {
        pieces.count > 1 ? unused_name(cut, value->name, "sizes") : pieces.items[0],
        add_tensor(cut, tensors, indices, unused_name(cut, value->name, "indices"))};
    if (pieces.count > 1) {
        Pb__Node *concat = add_node(cut, nodes, "Concat", pieces, operands[0]);
        Attr axis = attr_int(cut->ir, "axis", 0);
        concat->attribute = COPY_ARRAY(cut->arena, Pb__Attribute *, &axis, 1);
        concat->n_attribute = 1;
    }
    add_node(cut, nodes, "Gather", (Names){operands, 2, 2}, value->name);
    return sources;
}

void write_stand_in(const Cut *cut, const Value *value, NodeMessages *nodes,
                    TensorMessages *tensors) {
    const StandIn *stand_in = role_of(cut, value)->stand_in;
    if (stand_in->places) {
        Names sources = write_gather(cut, value, nodes, tensors);
        NOTE(cut, "'%s' comes from before the cut, and is now read from the shape of %s",
             value->name, quote_names(cut->arena, sources, "and"));
    } else {
        add_tensor(cut, tensors, stand_in->elements, value->name);
        NOTE(cut, "'%s' comes from before the cut, and is now a constant", value->name);
    }
}
