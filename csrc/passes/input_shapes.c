/* Pinning and renaming the dimensions of inputs. */
#include "passes/passes.h"

#define REFUSE(ir, ...) trap_fail((ir)->arena->trap, ONNXFIX_BAD_OPTION, __VA_ARGS__)

static Value *find_input(Ir *ir, const char *name) {
    Text names = {.arena = ir->space.scratch};
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        Value *input = ir->graph->inputs.items[i];
        if (input->constant)
            continue;
        if (same_string(input->name, name))
            return input;
        TEXT_FORMAT(&names, "%s'%s'", names.length ? ", " : "", input->name);
    }
    REFUSE(ir, "there is no input '%s'; the inputs are %s", name, text_string(&names));
}

/* Gives the input a declaration of its own, and returns the shape in it. */
static Pb__Shape *editable_shape(Ir *ir, Value *input) {
    Pb__ValueInfo *info = COPY_ARRAY(ir->arena, Pb__ValueInfo, input->declared, 1);
    info->type = COPY_ARRAY(ir->arena, Pb__Type, info->type, 1);
    Pb__TensorType *tensor = COPY_ARRAY(ir->arena, Pb__TensorType, info->type->tensor_type, 1);
    Pb__Shape *shape = NEW(ir->arena, Pb__Shape);
    *shape = tensor->shape ? *tensor->shape : (Pb__Shape)PB__SHAPE__INIT;
    shape->dim = COPY_ARRAY(ir->arena, Pb__Dimension *, shape->dim, shape->n_dim);
    for (size_t i = 0; i < shape->n_dim; i++)
        shape->dim[i] = COPY_ARRAY(ir->arena, Pb__Dimension, shape->dim[i], 1);
    tensor->shape = shape;
    info->type->tensor_type = tensor;
    input->declared = info;
    return shape;
}

static const Pb__TensorType *declared_tensor(const Value *input) {
    return input->declared->type ? input->declared->type->tensor_type : NULL;
}

static bool is_number(const Pb__Dimension *dim) {
    return dim->has_dim_value && dim->dim_value >= 0;
}

static void set_dim(Ir *ir, Pb__Dimension *dim, const char *word) {
    int64_t before = is_number(dim) ? dim->dim_value : -1, number = -1;
    bool is_any = same_string(word, "?") || same_string(word, "-1");
    if (is_any && before < 0)
        return;
    dim->has_dim_value = parse_count(word, &number);
    if (!dim->has_dim_value && !is_any && (is_blank(word) || strchr("+-.0123456789", word[0])))
        REFUSE(ir, "'%s' is neither a size nor the name of a dimension", word);
    dim->dim_value = number;
    dim->dim_param = dim->has_dim_value || is_any ? NULL : (char *)word;
    ir->sizes_are_stale |= before >= 0 && before != number;
}

static int split_words(Ir *ir, const char *list, char **words) {
    int count = 0;
    for (const char *at = list; *list; at++) {
        size_t length = strcspn(at += strspn(at, " "), ",");
        if (count == MAX_RANK)
            REFUSE(ir, "a shape can have at most %d dimensions", MAX_RANK);
        char *word = words[count++] = arena_substring(ir->arena, at, length);
        for (size_t end = length; end && word[end - 1] == ' ';)
            word[--end] = '\0';
        at += length;
        if (!*at)
            break;
    }
    return count;
}

static Value *apply_specification(Ir *ir, const char *specification, Map *renamed) {
    const char *colon = strrchr(specification, ':'); /* TensorFlow's names hold colons */
    if (!colon)
        REFUSE(ir, "the input shape '%s' should look like x:1,3,224,224", specification);
    Value *input =
        find_input(ir, arena_substring(ir->arena, specification, (size_t)(colon - specification)));
    if (!declared_tensor(input))
        REFUSE(ir, "the input '%s' is not a tensor", input->name);
    char *words[MAX_RANK];
    int rank = split_words(ir, colon + 1, words);
    bool had_shape = declared_tensor(input)->shape != NULL;
    Pb__Shape *shape = editable_shape(ir, input);
    if (had_shape && shape->n_dim != (size_t)rank)
        REFUSE(ir, "the input '%s' has %zu dimensions, not %d", input->name, shape->n_dim, rank);
    if (!had_shape)
        shape->dim = NEW_ARRAY(ir->arena, Pb__Dimension *, shape->n_dim = (size_t)rank);
    for (int i = 0; i < rank; i++) {
        if (!had_shape)
            pb__dimension__init(shape->dim[i] = NEW(ir->arena, Pb__Dimension));
        const char *old = shape->dim[i]->dim_param;
        if (!is_blank(old) && !same_string(old, "?"))
            *map_slot(ir->arena, renamed, old) = words[i];
        set_dim(ir, shape->dim[i], words[i]);
    }
    return input;
}

typedef VEC(const Node *) Conflicts;

static Conflicts find_conflicts(Ir *ir) {
    Conflicts found = {0};
    bool were_stale = ir->sizes_are_stale; /* the new shapes may be the declared ones */
    infer_model(ir, 0);
    ir->sizes_are_stale = were_stale;
    FOR_NODES (node, ir->graph)
        if (node->fault == FAULT_SHAPE)
            VEC_PUSH(ir->arena, found, node);
    return found;
}

/* The old shapes may have been the only ones that work. A conflict that was there before is no
 * fault of the new ones, and stays a finding. */
static void refuse_new_conflicts(Ir *ir, Conflicts old) {
    size_t next = 0;
    infer_model(ir, 0);
    FOR_NODES (node, ir->graph) {
        bool is_old = next < old.count && old.items[next] == node;
        next += is_old;
        if (node->fault == FAULT_SHAPE && !is_old)
            REFUSE(ir, "with these input shapes, node '%s' (%s) cannot run: %s", node_label(node),
                   node_op_text(node), node->fault_message);
    }
}

void set_input_shapes(Ir *ir, const char *const *specifications, size_t count) {
    Map renamed = {0}, listed = {0};
    if (!count)
        return;
    Conflicts old_conflicts = find_conflicts(ir);
    for (size_t i = 0; i < count; i++)
        *map_slot(ir->arena, &listed, apply_specification(ir, specifications[i], &renamed)->name) =
            ir;
    /* One name is one size, so inputs that were not listed follow. */
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        Value *input = ir->graph->inputs.items[i];
        if (map_get(&listed, input->name) || !declared_tensor(input) ||
            !declared_tensor(input)->shape)
            continue;
        Pb__Shape *shape = editable_shape(ir, input);
        for (size_t j = 0; j < shape->n_dim; j++) {
            const char *old = shape->dim[j]->dim_param, *word = old ? map_get(&renamed, old) : NULL;
            if (word)
                set_dim(ir, shape->dim[j], word);
        }
    }
    ir->inputs_changed = true;
    refuse_new_conflicts(ir, old_conflicts);
}
