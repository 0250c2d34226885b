/* The protobuf wire format, as far as reading and writing around large tensors needs it.
 *
 * A skeleton is a serialized model in which each such tensor has the field `blob` in place of its
 * data. protobuf-c only ever sees skeletons, so memory follows the graph and not the weights.
 */
#pragma once

#include "io/document.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { FIELD_EXTERNAL_DATA = 13, FIELD_DATA_LOCATION = 14, FIELD_BLOB = 536870911 };
enum { MAX_VARINT_BYTES = 10, MAX_HEADER_BYTES = 2 * MAX_VARINT_BYTES };
#define MAX_MESSAGE_BYTES ((uint64_t)INT32_MAX)

typedef struct Field {
    uint32_t number;
    int wire_type;
    size_t header;  /* bytes of the tag, and of the length if there is one */
    uint64_t size;  /* bytes after the header */
    uint64_t value; /* of a varint */
} Field;

/* False if the bytes are no field's start. The caller checks that `size` bytes follow. */
bool field_parse(const uint8_t *bytes, size_t available, Field *field);
/* The message type of a length-delimited field, or NULL. */
const ProtobufCMessageDescriptor *field_message(const ProtobufCMessageDescriptor *parent,
                                                const Field *field);

size_t varint_put(uint8_t *bytes, uint64_t value);
/* A tag, then a varint: the value or the length. */
size_t header_put(uint8_t bytes[MAX_HEADER_BYTES], uint32_t number, int wire_type, uint64_t value);

/* Reads a source as a skeleton, adding its large tensors to the store. Returns why it cannot. */
const char *skeleton_read(Store *store, Source *source, Text *skeleton);
Text skeleton_pack(Arena *arena, const Pb__Model *model);
/* NULL if the bytes are no model. */
Pb__Model *skeleton_unpack(Arena *arena, Text skeleton);

typedef void (*TensorVisitor)(void *user, Pb__Tensor *tensor);
void visit_tensors(const ProtobufCMessage *message, TensorVisitor visit, void *user);

/* Where output goes: a file, or memory of the right size. */
typedef struct Sink {
    Store *store;
    const char *path;
    int file;
    uint8_t *buffer;
    size_t buffered, capacity;
    uint64_t written, expected, reported;
} Sink;

Sink sink_to_file(Document *document, const char *path, int file, uint64_t expected);
Sink sink_to_memory(Document *document, void *buffer, size_t size);
void sink_write(Sink *sink, const void *data, size_t size);
void sink_copy(Sink *sink, const Blob *blob);
void sink_flush(Sink *sink);

typedef enum Place { PLACE_UNUSED, PLACE_INLINE, PLACE_KEPT, PLACE_MOVED } Place;

/* Where each blob goes, by index. */
typedef struct Plan {
    Store *store;
    Text skeleton;
    Place *places;
    uint64_t *offsets;    /* of moved blobs */
    const char *location; /* the name of the file that holds them */
} Plan;

/* Turns the skeleton back into a model. With a NULL sink it only measures. */
uint64_t skeleton_write(const Plan *plan, Sink *sink);

/* Gives each tensor with external data its blob. */
void attach_external_data(Document *document, const Pb__Model *model);
