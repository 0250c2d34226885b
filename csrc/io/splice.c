/* Putting the weights back into a skeleton while it is written. */
#include <inttypes.h>
#include <stdio.h>

#include "io/wire.h"

typedef struct Span {
    const uint8_t *start, *end;
} Span;

/* The skeleton is our own, so every field parses. */
static bool next_field(Span *span, Field *field, Span *whole) {
    if (!field_parse(span->start, (size_t)(span->end - span->start), field))
        return false;
    *whole = (Span){span->start, span->start + field->header + field->size};
    span->start = whole->end;
    return true;
}

static uint64_t put(Sink *sink, const void *data, size_t size) {
    if (sink)
        sink_write(sink, data, size);
    return size;
}

static uint64_t put_span(Sink *sink, Span span) {
    return put(sink, span.start, (size_t)(span.end - span.start));
}

static uint64_t put_header(Sink *sink, uint32_t number, int wire_type, uint64_t value) {
    uint8_t header[MAX_HEADER_BYTES];
    return put(sink, header, header_put(header, number, wire_type, value));
}

static uint64_t put_string(Sink *sink, uint32_t number, const char *string) {
    uint64_t size = put_header(sink, number, WIRE_BYTES, strlen(string));
    return size + put(sink, string, strlen(string));
}

static uint64_t put_entry(Sink *sink, const char *key, const char *value) {
    uint64_t content = put_string(NULL, 1, key) + put_string(NULL, 2, value);
    uint64_t size = put_header(sink, FIELD_EXTERNAL_DATA, WIRE_BYTES, content);
    put_string(sink, 1, key);
    put_string(sink, 2, value);
    return size + content;
}

static uint64_t put_number_entry(Sink *sink, const char *key, uint64_t number) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, number);
    return put_entry(sink, key, digits);
}

static uint64_t put_data(const Plan *plan, Sink *sink, size_t index) {
    const Blob *blob = plan->store->blobs.items[index];
    uint64_t size = 0;
    if (plan->places[index] == PLACE_INLINE) {
        size = put_header(sink, blob->field, WIRE_BYTES, blob->size) + blob->size;
        if (sink)
            sink_copy(sink, blob);
    } else if (plan->places[index] == PLACE_MOVED) {
        size += put_entry(sink, "location", plan->location);
        size += put_number_entry(sink, "offset", plan->offsets[index]);
        size += put_number_entry(sink, "length", blob->size);
        size += put_header(sink, FIELD_DATA_LOCATION, WIRE_VARINT, 1);
    }
    return size;
}

static uint64_t put_tensor(const Plan *plan, Sink *sink, Span span) {
    Field field;
    Span whole, rest = span;
    size_t index = SIZE_MAX;
    while (next_field(&rest, &field, &whole))
        if (field.number == FIELD_BLOB)
            index = (size_t)field.value;
    if (index == SIZE_MAX)
        return put_span(sink, span);

    const Blob *blob = plan->store->blobs.items[index];
    Place place = plan->places[index];
    bool relocated = place == PLACE_MOVED || (place == PLACE_INLINE && blob->external);
    /* The data goes where its field number sorts, as other writers put it. */
    uint32_t position = place == PLACE_INLINE ? blob->field : FIELD_EXTERNAL_DATA;
    bool placed = false;
    uint64_t size = 0;
    while (next_field(&span, &field, &whole)) {
        if (!placed && field.number > position) {
            size += put_data(plan, sink, index);
            placed = true;
        }
        bool is_location =
            field.number == FIELD_EXTERNAL_DATA || field.number == FIELD_DATA_LOCATION;
        if (field.number != FIELD_BLOB && !(relocated && is_location))
            size += put_span(sink, whole);
    }
    return size;
}

static uint64_t put_message(const Plan *plan, Sink *sink, const ProtobufCMessageDescriptor *type,
                            Span span) {
    if (type == &pb__tensor__descriptor)
        return put_tensor(plan, sink, span);
    uint64_t size = 0;
    Field field;
    for (Span whole; next_field(&span, &field, &whole);) {
        const ProtobufCMessageDescriptor *nested = field_message(type, &field);
        if (!nested || nested == &pb__value_info__descriptor || nested == &pb__entry__descriptor) {
            size += put_span(sink, whole);
            continue;
        }
        Span content = {whole.start + field.header, whole.end};
        uint64_t length = put_message(plan, NULL, nested, content);
        size += put_header(sink, field.number, WIRE_BYTES, length) + length;
        if (sink)
            put_message(plan, sink, nested, content);
    }
    return size;
}

uint64_t skeleton_write(const Plan *plan, Sink *sink) {
    const uint8_t *start = (const uint8_t *)plan->skeleton.data;
    return put_message(plan, sink, &pb__model__descriptor,
                       (Span){start, start + plan->skeleton.length});
}
