/* Mutations of a model's message. Changed bytes seldom leave a model that gets past the reader, and
 * these do. Most keep it nearly valid, since rewrites only look at nodes without a fault. */
#pragma once

#include "base/text.h"
#include "ir/attr.h"
#include "ir/schema.h"
#include "proto/onnx.pb-c.h"

typedef struct Mutator {
    Arena *arena;
    uint64_t state; /* of the random numbers */
    Pb__Model *model;
} Mutator;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* choices.c */

/* From 0 to `count` - 1, or 0. */
size_t below(Mutator *m, size_t count);
#define ONE_IN(m, count) (below(m, count) == 0)
#define ONE_OF(m, array) ((array)[below(m, COUNT_OF(array))])

/* Near the old one, or small, or extreme. */
int64_t other_integer(Mutator *m, int64_t old);
double other_real(Mutator *m, double old);
int some_dtype(Mutator *m);
int some_opset(Mutator *m);
char *some_dimension_name(Mutator *m);
/* A value that the string attribute of this name may have. */
char *some_word(Mutator *m, const char *attribute);

/* fields.c: any message, through its descriptor */

typedef VEC(void *) Messages;

/* Those of one kind, or all if `kind` is NULL. */
Messages find_messages(Mutator *m, void *root, const ProtobufCMessageDescriptor *kind);
/* NULL if there is none. */
void *pick_message(Mutator *m, void *root, const ProtobufCMessageDescriptor *kind);
void *new_message(Mutator *m, const ProtobufCMessageDescriptor *kind);
/* NULL if the bytes are no such message. */
void *unpack(Mutator *m, const ProtobufCMessageDescriptor *kind, const uint8_t *data, size_t size);
void *copy_message(Mutator *m, const void *message);
/* A copy of the list, with a zeroed item at `at`. */
void *with_gap(Mutator *m, const void *items, size_t count, size_t size, size_t at);
void remove_item(void *items, size_t *count, size_t size, size_t at);
void mutate_any_field(Mutator *m);
/* Overwrites one of the model's messages with one of the same kind from `donor`. */
void transplant(Mutator *m, Pb__Model *donor);

#define PICK(m, kind) pick_message(m, (m)->model, &pb__##kind##__descriptor)
#define FIND(m, root, kind) find_messages(m, root, &pb__##kind##__descriptor)
#define CREATE(m, kind) new_message(m, &pb__##kind##__descriptor)
#define SET(message, field, value) ((message)->field = (value), (message)->has_##field = true)
#define INSERT(m, message, field, position, item)                                                  \
    do {                                                                                           \
        size_t at_ = (position);                                                                   \
        (message)->field = with_gap(m, (const void *)(message)->field, (message)->n_##field,       \
                                    sizeof *(message)->field, at_);                                \
        (message)->field[at_] = (item);                                                            \
        (message)->n_##field++;                                                                    \
    } while (0)
#define APPEND(m, message, field, item) INSERT(m, message, field, (message)->n_##field, item)
#define REMOVE(message, field, at)                                                                 \
    remove_item((void *)(message)->field, &(message)->n_##field, sizeof *(message)->field, at)

static inline ProtobufCBinaryData bytes_of(const char *text) {
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

Pb__Entry *new_entry(Mutator *m, const char *key, const char *value);

/* tensors.c: constants and declared types */

Pb__Tensor *some_tensor(Mutator *m, int dtype, char *name);
void change_element(Mutator *m);
void change_tensor_form(Mutator *m);
void change_tensor_storage(Mutator *m);
void change_declared_shape(Mutator *m);
void change_size_everywhere(Mutator *m);
void change_dtype_everywhere(Mutator *m);
void make_input_constant(Mutator *m);
void make_constant_input(Mutator *m);
void forget_declarations(Mutator *m);
void forget_input_type(Mutator *m);

/* nodes.c: operators, attributes and edges */

/* A value of the graph that its first `node_count` nodes leave defined, or "". */
char *some_value(Mutator *m, const Pb__Graph *graph, size_t node_count);
void change_attribute(Mutator *m);
void add_attribute(Mutator *m);
void change_operator(Mutator *m);
void rewire_operand(Mutator *m);
void insert_node(Mutator *m);
void repeat_node(Mutator *m);
void skip_node(Mutator *m);
void expose_value(Mutator *m);
void hide_output(Mutator *m);
void omit_output(Mutator *m);
void change_opset(Mutator *m);
void wrap_in_branch(Mutator *m);
void wrap_in_function(Mutator *m);
/* Appends the donor's graph, with one of its inputs fed by the model. */
void chain_graphs(Mutator *m, Pb__Model *donor);

/* requests.c: what the harness is to do */

void change_target(Mutator *m);
void change_option(Mutator *m);
void change_command(Mutator *m);
void drop_request(Mutator *m);
