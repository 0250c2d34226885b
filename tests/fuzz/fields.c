/* Mutations that know protobuf, and nothing of ONNX. */
#include "mutator.h"

typedef const ProtobufCFieldDescriptor *Field;

static void *allocate(void *arena, size_t size) {
    return arena_alloc(arena, size, 1);
}

static void keep(void *arena, void *memory) {
    (void)arena, (void)memory;
}

void *unpack(Mutator *m, const ProtobufCMessageDescriptor *kind, const uint8_t *data, size_t size) {
    return protobuf_c_message_unpack(kind, &(ProtobufCAllocator){allocate, keep, m->arena}, size,
                                     data);
}

void *new_message(Mutator *m, const ProtobufCMessageDescriptor *kind) {
    void *message = arena_alloc(m->arena, 1, kind->sizeof_message);
    protobuf_c_message_init(kind, message);
    return message;
}

void *copy_message(Mutator *m, const void *message) {
    uint8_t *bytes = NEW_ARRAY(m->arena, uint8_t, protobuf_c_message_get_packed_size(message));
    size_t size = protobuf_c_message_pack(message, bytes);
    return unpack(m, ((const ProtobufCMessage *)message)->descriptor, bytes, size);
}

Pb__Entry *new_entry(Mutator *m, const char *key, const char *value) {
    Pb__Entry *entry = CREATE(m, entry);
    entry->key = (char *)key;
    SET(entry, value, bytes_of(value));
    return entry;
}

void *with_gap(Mutator *m, const void *items, size_t count, size_t size, size_t at) {
    char *longer = arena_alloc(m->arena, count + 1, size);
    if (count) {
        memcpy(longer, items, at * size);
        memcpy(longer + (at + 1) * size, (const char *)items + at * size, (count - at) * size);
    }
    return longer;
}

void remove_item(void *items, size_t *count, size_t size, size_t at) {
    char *item = (char *)items + at * size;
    memmove(item, item + size, (--*count - at) * size);
}

static void *member(void *message, size_t offset) {
    return (char *)message + offset;
}

static void collect(Mutator *m, ProtobufCMessage *message, const ProtobufCMessageDescriptor *kind,
                    Messages *found) {
    if (!message)
        return;
    if (!kind || message->descriptor == kind)
        VEC_PUSH(m->arena, *found, message);
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        Field field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        void **items = member(message, field->offset);
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)member(message, field->quantifier_offset);
            items = *items;
        }
        for (size_t j = 0; j < count; j++)
            collect(m, items[j], kind, found);
    }
}

Messages find_messages(Mutator *m, void *root, const ProtobufCMessageDescriptor *kind) {
    Messages found = {0};
    collect(m, root, kind, &found);
    return found;
}

void *pick_message(Mutator *m, void *root, const ProtobufCMessageDescriptor *kind) {
    Messages found = find_messages(m, root, kind);
    return found.count ? found.items[below(m, found.count)] : NULL;
}

static size_t item_size(Field field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_FLOAT:
        return 4;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return 8;
    }
}

/* Followed by a NUL. */
static ProtobufCBinaryData other_bytes(Mutator *m, ProtobufCBinaryData old) {
    size_t room = old.len + 64;
    uint8_t *data = NEW_ARRAY(m->arena, uint8_t, room + 1);
    if (old.len)
        memcpy(data, old.data, old.len);
    size_t size = ONE_IN(m, 16) ? 0 : LLVMFuzzerMutate(data, old.len ? old.len : 1, room);
    data[size] = 0;
    return (ProtobufCBinaryData){size, data};
}

static char *other_string(Mutator *m, const char *old) {
    if (ONE_IN(m, 2))
        return some_value(m, m->model->graph, m->model->graph->n_node);
    return (char *)other_bytes(m, bytes_of(old ? old : "")).data;
}

static void mutate_item(Mutator *m, Field field, void *item) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
        *(int32_t *)item = (int32_t)other_integer(m, *(int32_t *)item);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        *(float *)item = (float)other_real(m, *(float *)item);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)item = other_real(m, *(double *)item);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(char **)item = other_string(m, *(char **)item);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)item = other_bytes(m, *(ProtobufCBinaryData *)item);
        break;
    case PROTOBUF_C_TYPE_MESSAGE: {
        const void *like = pick_message(m, m->model, field->descriptor);
        *(void **)item =
            like && !ONE_IN(m, 4) ? copy_message(m, like) : new_message(m, field->descriptor);
        break;
    }
    default:
        *(int64_t *)item = other_integer(m, *(int64_t *)item);
    }
}

/* Removes, inserts or replaces an item. */
static void mutate_list(Mutator *m, void *message, Field field) {
    char **items = member(message, field->offset);
    size_t *count = member(message, field->quantifier_offset), size = item_size(field);
    size_t at = below(m, *count), choice = *count ? below(m, 3) : 0;
    if (choice == 0) {
        at = below(m, *count + 1);
        char *longer = with_gap(m, *items, *count, size, at);
        mutate_item(m, field, longer + at * size);
        *items = longer;
        ++*count;
    } else if (choice == 1) {
        remove_item(*items, count, size, at);
    } else {
        mutate_item(m, field, *items + at * size);
    }
}

void mutate_any_field(Mutator *m) {
    ProtobufCMessage *message = pick_message(m, m->model, NULL);
    Field field = &message->descriptor->fields[below(m, message->descriptor->n_fields)];
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        mutate_list(m, message, field);
        return;
    }
    bool is_present = !ONE_IN(m, 4);
    if (is_present)
        mutate_item(m, field, member(message, field->offset));
    else
        memset(member(message, field->offset), 0, item_size(field));
    if (field->quantifier_offset)
        *(protobuf_c_boolean *)member(message, field->quantifier_offset) = is_present;
}

void transplant(Mutator *m, Pb__Model *donor) {
    const ProtobufCMessage *organ = pick_message(m, donor, NULL);
    void *place = pick_message(m, m->model, organ->descriptor);
    if (place)
        memcpy(place, organ, organ->descriptor->sizeof_message);
}
