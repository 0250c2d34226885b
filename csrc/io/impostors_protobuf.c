/* Protobuf messages other than ModelProto, told apart by which fields they have. */
#include "io/impostors.h"
#include "io/wire.h"

enum { MOST_FIELDS = 200000, HIGH = 31 /* stands for this field number and all above */ };

#define BIT(number) (UINT32_C(1) << (number))

/* Sets of field numbers. */
typedef struct Outline {
    uint32_t numbers, bytes;
} Outline;

static const struct {
    Outline needed;
    uint32_t excluded;
    /* A field that must be in the first occurrence of the field `outer`, if that is not 0. */
    uint32_t outer, inner;
    Impostor impostor;
} kinds[] = {
    {{BIT(2), 0}, BIT(HIGH), 0, 0, {"a single ONNX tensor (TensorProto)", NAME_THE_MODEL, FOREIGN}},
    {{0, BIT(1) | BIT(12)},
     BIT(7) | BIT(8),
     0,
     0,
     {"a bare ONNX graph (GraphProto)", "wrap it with onnx.helper.make_model", FOREIGN}},
    {{0, BIT(1)},
     ~(BIT(1) | BIT(2) | BIT(4) | BIT(5)),
     1,
     2,
     {"a TensorFlow graph (GraphDef)", FROM_TENSORFLOW, FOREIGN}},
    {{BIT(1), BIT(2)},
     ~(BIT(1) | BIT(2)),
     2,
     2,
     {"a TensorFlow SavedModel", FROM_TENSORFLOW, FOREIGN}},
};

/* False unless the bytes are whole fields. With `wanted`, narrows the range to that field's. */
static bool walk(const Sample *sample, uint64_t *start, uint64_t *end, uint32_t wanted,
                 Outline *outline) {
    Field field;
    int count = 0;
    for (uint64_t at = *start; at < *end; at += field.header + field.size) {
        uint8_t header[MAX_HEADER_BYTES];
        size_t available = *end - at < sizeof header ? (size_t)(*end - at) : sizeof header;
        store_read(sample->store, sample->source, at, header, available);
        if (++count > MOST_FIELDS || !field_parse(header, available, &field) ||
            field.size > *end - at - field.header)
            return false;
        if (field.number == wanted && field.wire_type == WIRE_BYTES) {
            *start = at + field.header;
            *end = *start + field.size;
            return true;
        }
        *(field.wire_type == WIRE_BYTES ? &outline->bytes : &outline->numbers) |=
            BIT(field.number < HIGH ? field.number : HIGH);
    }
    return !wanted;
}

static bool has_inner_field(const Sample *sample, uint32_t outer, uint32_t inner) {
    uint64_t start = 0, end = sample->source->status.size;
    Outline passed = {0}, content = {0};
    return walk(sample, &start, &end, outer, &passed) && walk(sample, &start, &end, 0, &content) &&
           content.bytes & BIT(inner);
}

const Impostor *identify_message(const Sample *sample) {
    uint64_t start = 0, end = sample->source->status.size;
    Outline found = {0};
    if (!walk(sample, &start, &end, 0, &found))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Outline needed = kinds[i].needed;
        if (!(needed.numbers & ~found.numbers) && !(needed.bytes & ~found.bytes) &&
            !((found.numbers | found.bytes) & kinds[i].excluded) &&
            (!kinds[i].outer || has_inner_field(sample, kinds[i].outer, kinds[i].inner)))
            return &kinds[i].impostor;
    }
    return NULL;
}
