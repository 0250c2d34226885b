/* libFuzzer's hooks for mutation and crossover. */
#include "mutator.h"

#include <stdlib.h>

static const struct {
    void (*apply)(Mutator *m);
    size_t weight;
} MUTATIONS[] = {
    {mutate_any_field, 12},
    {change_element, 10},
    {change_tensor_form, 4},
    {change_tensor_storage, 1},
    {change_declared_shape, 10},
    {change_size_everywhere, 10},
    {change_dtype_everywhere, 3},
    {make_input_constant, 4},
    {make_constant_input, 2},
    {forget_declarations, 2},
    {change_attribute, 12},
    {add_attribute, 6},
    {change_operator, 3},
    {rewire_operand, 4},
    {insert_node, 4},
    {repeat_node, 2},
    {skip_node, 2},
    {expose_value, 1},
    {change_opset, 2},
    {wrap_in_branch, 1},
    {wrap_in_function, 1},
    {change_target, 8},
    {change_option, 6},
    {change_command, 4},
    {drop_request, 2},
    {forget_input_type, 4},
    {hide_output, 4},
    {omit_output, 1},
};

static void mutate(Mutator *m) {
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(MUTATIONS); i++)
        total += MUTATIONS[i].weight;
    size_t i = 0;
    for (size_t left = below(m, total); left >= MUTATIONS[i].weight; i++)
        left -= MUTATIONS[i].weight;
    MUTATIONS[i].apply(m);
}

static Trap trap;
static Arena arena = {.trap = &trap};

static Pb__Model *unpack_model(Mutator *m, const uint8_t *data, size_t size) {
    Pb__Model *model = unpack(m, &pb__model__descriptor, data, size);
    return model && model->graph ? model : NULL;
}

/* 0 if it does not fit. */
static size_t pack_model(const Mutator *m, uint8_t *data, size_t max_size) {
    if (pb__model__get_packed_size(m->model) > max_size)
        return 0;
    return pb__model__pack(m->model, data);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    if (setjmp(trap.jump))
        abort();
    Mutator m = {&arena, seed, NULL};
    size_t new_size = 0;
    m.model = ONE_IN(&m, 16) ? NULL : unpack_model(&m, data, size);
    if (m.model) {
        do
            mutate(&m);
        while (m.model->graph && ONE_IN(&m, 3));
        new_size = pack_model(&m, data, max_size);
    }
    arena_free(&arena);
    return new_size ? new_size : LLVMFuzzerMutate(data, size, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor_data,
                                 size_t donor_size, uint8_t *result, size_t max_size,
                                 unsigned seed) {
    if (setjmp(trap.jump))
        abort();
    Mutator m = {&arena, seed, NULL};
    /* libFuzzer asks for this half of the time, which would let the models grow too fast. */
    Pb__Model *donor = ONE_IN(&m, 4) ? unpack_model(&m, donor_data, donor_size) : NULL;
    size_t new_size = 0;
    m.model = donor ? unpack_model(&m, data, size) : NULL;
    if (m.model) {
        (ONE_IN(&m, 2) ? transplant : chain_graphs)(&m, donor);
        new_size = pack_model(&m, result, max_size);
    }
    arena_free(&arena);
    return new_size;
}
