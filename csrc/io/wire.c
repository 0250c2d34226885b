#include "io/wire.h"

static size_t varint_get(const uint8_t *bytes, size_t available, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < available && i < MAX_VARINT_BYTES; i++) {
        *value |= (uint64_t)(bytes[i] & 0x7F) << (7 * i);
        if (bytes[i] < 0x80)
            return i + 1;
    }
    return 0;
}

bool field_parse(const uint8_t *bytes, size_t available, Field *field) {
    uint64_t tag;
    size_t tag_size = varint_get(bytes, available, &tag);
    if (!tag_size || tag_size > 5 || tag > UINT32_MAX || tag >> 3 == 0)
        return false;
    *field =
        (Field){.number = (uint32_t)(tag >> 3), .wire_type = (int)(tag & 7), .header = tag_size};
    if (field->wire_type == WIRE_FIXED32 || field->wire_type == WIRE_FIXED64) {
        field->size = field->wire_type == WIRE_FIXED32 ? 4 : 8;
        return true;
    }
    size_t next = varint_get(bytes + tag_size, available - tag_size, &field->value);
    if (field->wire_type == WIRE_BYTES) {
        field->header += next;
        field->size = field->value;
    } else {
        field->size = next;
    }
    return next && (field->wire_type == WIRE_BYTES || field->wire_type == WIRE_VARINT);
}

const ProtobufCMessageDescriptor *field_message(const ProtobufCMessageDescriptor *parent,
                                                const Field *field) {
    if (field->wire_type != WIRE_BYTES)
        return NULL;
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(parent, field->number);
    return known && known->type == PROTOBUF_C_TYPE_MESSAGE ? known->descriptor : NULL;
}

size_t varint_put(uint8_t *bytes, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

size_t header_put(uint8_t bytes[MAX_HEADER_BYTES], uint32_t number, int wire_type, uint64_t value) {
    size_t size = varint_put(bytes, (uint64_t)number << 3 | (unsigned)wire_type);
    return size + varint_put(bytes + size, value);
}

Text skeleton_pack(Arena *arena, const Pb__Model *model) {
    size_t size = pb__model__get_packed_size(model);
    if (size > MAX_MESSAGE_BYTES)
        trap_fail(arena->trap, ONNXFIX_CANNOT_WRITE,
                  "the graph passes protobuf's limit of 2 GB even without its weights");
    Text skeleton = {arena, arena_alloc(arena, size + 1, 1), size, size + 1};
    pb__model__pack(model, (uint8_t *)skeleton.data);
    return skeleton;
}

static void *allocate(void *arena, size_t size) {
    return arena_alloc(arena, size, 1);
}

static void release(void *arena, void *memory) {
    (void)arena, (void)memory;
}

Pb__Model *skeleton_unpack(Arena *arena, Text skeleton) {
    ProtobufCAllocator allocator = {allocate, release, arena};
    return pb__model__unpack(&allocator, skeleton.length, (const uint8_t *)skeleton.data);
}

bool models_equal(Arena *scratch, const Pb__Model *a, const Pb__Model *b) {
    if (pb__model__get_packed_size(a) != pb__model__get_packed_size(b))
        return false;
    Text first = skeleton_pack(scratch, a), second = skeleton_pack(scratch, b);
    return memcmp(first.data, second.data, first.length) == 0;
}

void visit_tensors(const ProtobufCMessage *message, TensorVisitor visit, void *user) {
    if (!message || message->descriptor == &pb__value_info__descriptor)
        return;
    if (message->descriptor == &pb__tensor__descriptor) {
        visit(user, (Pb__Tensor *)message);
        return;
    }
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const void *member = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        ProtobufCMessage *const *items = repeated ? *(ProtobufCMessage *const *const *)member
                                                  : (ProtobufCMessage *const *)member;
        for (size_t i = 0; i < (repeated ? *(const size_t *)quantifier : 1); i++)
            visit_tensors(items[i], visit, user);
    }
}
