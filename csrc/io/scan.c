/* One pass over an untrusted file that checks its framing and leaves large tensors behind. */
#include <inttypes.h>

#include "base/limits.h"
#include "io/impostors.h"
#include "io/wire.h"
#include "ir/tensor.h"

enum { WINDOW_BYTES = 16 << 10, PADDED_LENGTH_BYTES = 5, ZERO_RUN_BYTES = 8 };

#define DAMAGED "it is damaged, or not an ONNX model"

typedef struct Scanner {
    Store *store;
    Source *source;
    Text *skeleton;
    uint8_t *window;
    uint64_t window_start;
    size_t window_size;
    const char *problem;
} Scanner;

/* Up to WINDOW_BYTES, which the caller has checked to be in the source. */
static const uint8_t *peek(Scanner *scanner, uint64_t offset, size_t size) {
    if (offset < scanner->window_start ||
        offset + size > scanner->window_start + scanner->window_size) {
        uint64_t left = scanner->source->status.size - offset;
        scanner->window_start = offset;
        scanner->window_size = left < WINDOW_BYTES ? (size_t)left : WINDOW_BYTES;
        store_read(scanner->store, scanner->source, offset, scanner->window, scanner->window_size);
    }
    return scanner->window + (offset - scanner->window_start);
}

static bool refuse(Scanner *scanner, uint64_t offset, const char *problem) {
    scanner->problem =
        arena_format(scanner->skeleton->arena, "%s (at byte %" PRIu64 ")", problem, offset);
    return false;
}

static bool has_zeros_at(Scanner *scanner, uint64_t offset) {
    static const uint8_t zeros[ZERO_RUN_BYTES];
    uint64_t size = scanner->source->status.size;
    return size >= sizeof zeros && offset <= size - sizeof zeros &&
           memcmp(peek(scanner, offset, sizeof zeros), zeros, sizeof zeros) == 0;
}

/* Downloaders reserve the whole file, and then fill it in. */
static bool refuse_damaged(Scanner *scanner, uint64_t offset, const char *problem) {
    if (has_zeros_at(scanner, offset) ||
        has_zeros_at(scanner, scanner->source->status.size - ZERO_RUN_BYTES))
        problem = "it is damaged: it holds zeros in place of data, as after an unfinished download";
    refuse(scanner, offset, problem);
    scanner->problem =
        arena_format(scanner->skeleton->arena, "%s; " FETCH_IT_AGAIN, scanner->problem);
    return false;
}

/* `needed` is 0 if it is not known. */
static bool refuse_truncated(Scanner *scanner, uint64_t needed) {
    uint64_t size = scanner->source->status.size;
    Text text = {.arena = scanner->skeleton->arena};
    TEXT_FORMAT(&text,
                "it is truncated: a field runs past the end of the file, at %" PRIu64 " bytes",
                size);
    if (needed)
        TEXT_FORMAT(&text, " of at least %" PRIu64, needed);
    text_add(&text, "; " FETCH_IT_AGAIN);
    /* Weights hold a CRLF about once in 64 KB. */
    if (needed && needed - size <= size >> 12)
        text_add(&text, ". So small a loss may come of Git or FTP converting its line ends: put "
                        "`*.onnx binary` in .gitattributes");
    scanner->problem = text_string(&text);
    return false;
}

static bool read_field(Scanner *scanner, uint64_t offset, uint64_t end, int depth, Field *field) {
    size_t available = end - offset < MAX_HEADER_BYTES ? (size_t)(end - offset) : MAX_HEADER_BYTES;
    const uint8_t *bytes = peek(scanner, offset, available);
    bool parsed = field_parse(bytes, available, field);
    if (parsed && field->size <= end - offset - field->header)
        return true;
    /* A header that is cut short looks like any damaged one, but for where it lies. */
    if (depth || (!parsed && (available >= MAX_VARINT_BYTES || !bytes[0])))
        return refuse_damaged(scanner, offset, DAMAGED);
    bool knows_size = parsed && field->size <= MAX_MESSAGE_BYTES;
    return refuse_truncated(scanner, knows_size ? offset + field->header + field->size : 0);
}

static bool copy_bytes(Scanner *scanner, uint64_t offset, uint64_t size) {
    if (size > MAX_MESSAGE_BYTES - scanner->skeleton->length ||
        scanner->skeleton->length > MAX_MESSAGE_BYTES)
        return refuse(scanner, offset, "its graph passes protobuf's limit of 2 GB");
    if (size <= WINDOW_BYTES)
        text_append(scanner->skeleton, peek(scanner, offset, (size_t)size), (size_t)size);
    else
        store_read(scanner->store, scanner->source, offset,
                   text_extend(scanner->skeleton, (size_t)size), (size_t)size);
    return true;
}

static bool is_plain_data(const Field *field) {
    return field->number == FIELD_RAW_DATA || field->number == FIELD_FLOAT_DATA ||
           field->number == FIELD_DOUBLE_DATA;
}

/* Data that comes in several pieces, or beside external data, is read like any other field. */
static bool has_one_data_field(Scanner *scanner, uint64_t offset, uint64_t end) {
    int count = 0;
    for (Field field; offset < end && read_field(scanner, offset, end, 1, &field);
         offset += field.header + field.size)
        count += is_plain_data(&field) || (field.number == FIELD_DATA_LOCATION && field.value);
    return count == 1;
}

static bool scan_message(Scanner *scanner, const ProtobufCMessageDescriptor *type, uint64_t start,
                         uint64_t end, int depth);

static bool scan_nested(Scanner *scanner, const ProtobufCMessageDescriptor *type,
                        const Field *field, uint64_t offset, int depth) {
    uint64_t start = offset + field->header;
    if (field->size < MIN_BLOB_BYTES)
        return copy_bytes(scanner, offset, field->header) &&
               scan_message(scanner, type, start, start + field->size, depth + 1);

    /* Its length may change, so leave room for the longest and fill that in afterwards. */
    uint8_t tag[MAX_VARINT_BYTES];
    text_append(scanner->skeleton, tag, varint_put(tag, (uint64_t)field->number << 3 | WIRE_BYTES));
    text_extend(scanner->skeleton, PADDED_LENGTH_BYTES);
    size_t content = scanner->skeleton->length;
    if (!scan_message(scanner, type, start, start + field->size, depth + 1))
        return false;
    uint8_t *length = (uint8_t *)scanner->skeleton->data + content - PADDED_LENGTH_BYTES;
    size_t size = scanner->skeleton->length - content;
    for (int i = 0; i < PADDED_LENGTH_BYTES; i++, size >>= 7)
        length[i] = (uint8_t)((size & 0x7F) | (i + 1 < PADDED_LENGTH_BYTES ? 0x80 : 0));
    return true;
}

static bool scan_plain(Scanner *scanner, const ProtobufCMessageDescriptor *type, const Field *field,
                       uint64_t offset) {
    if (field->wire_type != WIRE_BYTES)
        return copy_bytes(scanner, offset, field->header + field->size);
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(type, field->number);
    /* Unpacking would refuse it too, but only with all of a foreign file in memory. */
    if (known && known->type == PROTOBUF_C_TYPE_INT64 && known->label != PROTOBUF_C_LABEL_REPEATED)
        return refuse_damaged(scanner, offset, DAMAGED);
    if (!copy_bytes(scanner, offset, field->header + field->size))
        return false;
    const char *content = scanner->skeleton->data + scanner->skeleton->length - field->size;
    if (known && known->type == PROTOBUF_C_TYPE_STRING && memchr(content, 0, (size_t)field->size))
        return refuse_damaged(scanner, offset, "it is damaged: a name holds a NUL byte");
    return true;
}

static bool scan_message(Scanner *scanner, const ProtobufCMessageDescriptor *type, uint64_t start,
                         uint64_t end, int depth) {
    if (depth > MAX_MESSAGE_DEPTH)
        return refuse(scanner, start, "its graphs or types are nested too deeply");
    bool is_tensor = type == &pb__tensor__descriptor;
    bool may_defer =
        is_tensor && end - start >= MIN_BLOB_BYTES && has_one_data_field(scanner, start, end);
    Field field;
    for (uint64_t offset = start; offset < end; offset += field.header + field.size) {
        if (!read_field(scanner, offset, end, depth, &field))
            return false;
        const ProtobufCMessageDescriptor *nested = field_message(type, &field);
        if (is_tensor && field.number == FIELD_BLOB)
            return refuse(scanner, offset, "a tensor uses a field number that onnxfix reserves");
        if (may_defer && is_plain_data(&field) && field.size >= MIN_BLOB_BYTES) {
            Blob blob = {
                scanner->source, offset + field.header, field.size, field.number, false, NULL};
            uint8_t header[MAX_HEADER_BYTES];
            size_t index = store_add(scanner->store, blob);
            text_append(scanner->skeleton, header,
                        header_put(header, FIELD_BLOB, WIRE_VARINT, index));
        } else if (!(nested ? scan_nested(scanner, nested, &field, offset, depth)
                            : scan_plain(scanner, type, &field, offset))) {
            return false;
        }
    }
    return true;
}

const char *skeleton_read(Store *store, Source *source, Text *skeleton) {
    Scanner scanner = {.store = store, .source = source, .skeleton = skeleton};
    scanner.window = arena_alloc(skeleton->arena, WINDOW_BYTES, 1);
    return scan_message(&scanner, &pb__model__descriptor, 0, source->status.size, 0)
               ? NULL
               : scanner.problem;
}
