/* The walk follows the schema, so that it misses no place where a graph or a text can be. */
#include "ir/texts.h"

#include "base/text.h"

typedef struct Walk {
    Arena *arena;
    TextEdit edit;
    void *user;
} Walk;

/* A message, and its copy once something has changed. */
typedef struct Draft {
    const ProtobufCMessage *original;
    char *copy;
} Draft;

static void set_member(const Walk *walk, Draft *draft, const ProtobufCFieldDescriptor *field,
                       const void *value, size_t size) {
    if (!draft->copy)
        draft->copy = arena_copy(walk->arena, draft->original, 1,
                                 draft->original->descriptor->sizeof_message);
    memcpy(draft->copy + field->offset, value, size);
}

static const void *member_at(const Draft *draft, unsigned offset) {
    return (const char *)draft->original + offset;
}

static void edit_bytes(const Walk *walk, Draft *draft, const ProtobufCFieldDescriptor *field,
                       const char *key) {
    ProtobufCBinaryData old = *(const ProtobufCBinaryData *)member_at(draft, field->offset);
    ProtobufCBinaryData text = old.len ? walk->edit(walk->user, key, old) : old;
    if (text.data != old.data)
        set_member(walk, draft, field, &text, sizeof text);
}

static void edit_name(const Walk *walk, Draft *draft, const ProtobufCFieldDescriptor *field) {
    char *old = *(char *const *)member_at(draft, field->offset);
    if (is_blank(old))
        return;
    ProtobufCBinaryData text =
        walk->edit(walk->user, NULL, (ProtobufCBinaryData){strlen(old), (uint8_t *)old});
    if (text.data == (uint8_t *)old)
        return;
    /* A graph must have a name. */
    const char *name = text.len ? arena_substring(walk->arena, text.data, text.len) : "graph";
    set_member(walk, draft, field, (const void *)&name, sizeof name);
}

/* One that nothing refers to. */
static bool is_free_name(const ProtobufCMessageDescriptor *type,
                         const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_STRING &&
           (type == &pb__graph__descriptor || after_prefix(field->name, "producer_"));
}

static const ProtobufCMessage *edited(const Walk *walk, const ProtobufCMessage *message);

static void edit_children(const Walk *walk, Draft *draft, const ProtobufCFieldDescriptor *field) {
    typedef const ProtobufCMessage *Child;
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
    size_t count = is_list ? *(const size_t *)member_at(draft, field->quantifier_offset) : 1;
    const void *member = member_at(draft, field->offset);
    const Child *old = is_list ? *(const Child *const *)member : (const Child *)member;
    if (!count || field->descriptor == &pb__type__descriptor ||
        (field->descriptor == &pb__entry__descriptor &&
         !same_string(field->name, "metadata_props")))
        return;
    Child *children = NULL;
    for (size_t i = 0; i < count; i++) {
        Child child = old[i] ? edited(walk, old[i]) : NULL;
        if (child == old[i])
            continue;
        if (!children)
            children = COPY_ARRAY(walk->arena, Child, old, count);
        children[i] = child;
    }
    if (children)
        set_member(walk, draft, field, is_list ? (const void *)&children : (const void *)children,
                   sizeof(void *));
}

static const ProtobufCMessage *edited(const Walk *walk, const ProtobufCMessage *message) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    Draft draft = {message, NULL};
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field < type->fields + type->n_fields; field++) {
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            edit_children(walk, &draft, field);
        else if (field->type == PROTOBUF_C_TYPE_BYTES && type == &pb__entry__descriptor)
            edit_bytes(walk, &draft, field, ((const Pb__Entry *)message)->key);
        else if (field->type == PROTOBUF_C_TYPE_BYTES && same_string(field->name, "doc_string"))
            edit_bytes(walk, &draft, field, NULL);
        else if (is_free_name(type, field))
            edit_name(walk, &draft, field);
    }
    return draft.copy ? (const ProtobufCMessage *)draft.copy : message;
}

void edit_texts(Arena *arena, Pb__Model *model, TextEdit edit, void *user) {
    const ProtobufCMessage *result = edited(&(Walk){arena, edit, user}, &model->base);
    if (result != &model->base)
        *model = *(const Pb__Model *)result;
}
