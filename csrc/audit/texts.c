/* Names and free text are UTF-8. Protobuf's libraries for some languages refuse anything else. */
#include "audit/auditor.h"

/* The texts that onnx.proto leaves out. */
static const struct {
    const ProtobufCMessageDescriptor *message;
    unsigned number;
    const char *name;
} unknown_texts[] = {
    {&pb__model__descriptor, 4, "domain"},
    {&pb__type__descriptor, 6, "denotation"},
    {&pb__dimension__descriptor, 3, "denotation"},
    {&pb__opaque_type__descriptor, 1, "domain"},
};

typedef struct Search {
    size_t count;
    const char *message, *field; /* of the first */
    const Pb__Node *node;
} Search;

/* The length of the character that starts here, or 0 if none does. */
static size_t character_length(const uint8_t *bytes, size_t available) {
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t length = 0;
    while (length < 5 && (bytes[0] << length & 0x80))
        length++;
    if (length < 2 || length > 4 || length > available)
        return 0;
    uint32_t point = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2)
            return 0;
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point < lowest[length] || point > 0x10FFFF || is_surrogate ? 0 : length;
}

static bool is_utf8(const uint8_t *bytes, size_t size) {
    for (size_t at = 0, length; at < size; at += length) {
        length = bytes[at] < 0x80 ? 1 : character_length(bytes + at, size - at);
        if (!length)
            return false;
    }
    return true;
}

static void note(Search *search, const ProtobufCMessage *message, const char *field,
                 const Pb__Node *node) {
    if (!search->count++)
        *search = (Search){1, message->descriptor->short_name, field, node};
}

static bool is_free_text(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_BYTES && (message->descriptor == &pb__entry__descriptor ||
                                                    same_string(field->name, "doc_string"));
}

static void search_unknown(Search *search, const ProtobufCMessage *message, const Pb__Node *node) {
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &message->unknown_fields[i];
        if (field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            continue;
        size_t start = 1; /* after its length, which is a varint */
        while (start < field->len && field->data[start - 1] >= 0x80)
            start++;
        for (size_t j = 0; j < COUNT_OF(unknown_texts); j++)
            if (unknown_texts[j].message == message->descriptor &&
                unknown_texts[j].number == field->tag && start < field->len &&
                !is_utf8(field->data + start, field->len - start))
                note(search, message, unknown_texts[j].name, node);
    }
}

static void search_message(Search *search, const ProtobufCMessage *message, const Pb__Node *node) {
    if (message->descriptor == &pb__node__descriptor)
        node = (const Pb__Node *)message;
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        const void *member = (const char *)message + field->offset;
        bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        const ProtobufCBinaryData *bytes = member;
        if (is_free_text(message, field) && !is_utf8(bytes->data, bytes->len))
            note(search, message, field->name, node);
        if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const void *const *items =
            is_list ? *(const void *const *const *)member : (const void *const *)member;
        size_t count = is_list ? *(const size_t *)((const char *)message + field->quantifier_offset)
                               : *items != NULL;
        for (size_t i = 0; i < count; i++)
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                search_message(search, items[i], node);
            else if (!is_utf8(items[i], strlen(items[i])))
                note(search, message, field->name, node);
    }
    search_unknown(search, message, node);
}

void audit_texts(Auditor *auditor) {
    Search search = {0};
    search_message(&search, &auditor->model->base, NULL);
    if (search.count)
        flaw(auditor, A_WARNING(INVALID_MODEL), search.node, "the text in %s.%s is not UTF-8%s",
             search.message, search.field,
             search.count > 1
                 ? arena_format(auditor->space.scratch, ", nor are %zu more", search.count - 1)
                 : "");
}
