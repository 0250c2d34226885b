/* Giving each tensor its external data, or the reason why it has none. */
#include <inttypes.h>

#include "base/checked.h"
#include "io/impostors.h"
#include "io/location.h"
#include "io/wire.h"
#include "ir/tensor.h"

typedef struct DataFile {
    Source *source;
    const char *problem; /* for all of its tensors, which share this string */
    const Impostor *impostor;
    bool is_identified;
} DataFile;

typedef struct Resolver {
    Document *document;
    Map files;
    const Pb__Tensor **borrowers; /* by number, the first tensor that each loan serves */
} Resolver;

/* An entry of `external_data`. */
typedef struct Entry {
    const char *value;
    bool is_ambiguous; /* other programs may read another value */
} Entry;

static Entry find_entry(Arena *arena, const Pb__Tensor *tensor, const char *key) {
    Entry found = {0};
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Pb__Entry *entry = tensor->external_data[i];
        if (!same_string(entry->key, key))
            continue;
        const char *value = arena_substring(arena, entry->value.data, entry->value.len);
        found.is_ambiguous |=
            strlen(value) != entry->value.len || (found.value && !same_string(found.value, value));
        found.value = value;
    }
    return found;
}

static const char *blame(Document *document, const char *location, const char *problem) {
    return arena_format(document->arena, "its data file '%s' cannot be used: %s",
                        location ? location : "", problem);
}

static const char *blame_impostor(Document *document, const char *location,
                                  const Impostor *impostor) {
    return blame(document, location,
                 arena_format(document->scratch, "it is %s; %s", impostor->what, impostor->cure));
}

static DataFile open_data_file(Document *document, const char *location) {
    Located found = {.problem = "a model that is loaded from memory has no folder to look in"};
    Arena *arena = document->scratch;
    if (document->location)
        found = locate_data_file(arena, document->location, location);
    DataFile file = {0};
    if (found.path)
        file.source = store_open(&document->store, found.path, &found.problem);
    if (!file.source)
        file.problem = blame(document, location, found.problem);
    else if (is_lfs_pointer(arena, &document->store, file.source))
        file.problem = blame_impostor(document, location, &lfs_pointer);
    document->has_linked_data |= file.source && !found.is_direct;
    return file;
}

static const char *explain_short(Document *document, DataFile *file, const char *location,
                                 uint64_t end) {
    if (!file->is_identified)
        file->impostor = identify_impostor(document->scratch, &document->store, file->source);
    file->is_identified = true;
    if (file->impostor && file->impostor->nature == STANDS_IN)
        return blame_impostor(document, location, file->impostor);
    return blame(document, location,
                 arena_format(document->scratch,
                              "it has %" PRIu64 " bytes, but the tensor ends at %" PRIu64
                              "; it is truncated, or belongs to another model",
                              file->source->status.size, end));
}

static int64_t expected_size(const Pb__Tensor *tensor) {
    int64_t bits = dtype_bits(tensor->data_type);
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (tensor->dims[i] < 0 || !checked_mul(bits, tensor->dims[i], &bits))
            return 0;
    return bits / 8 + (bits % 8 > 0);
}

/* Leaves `number` alone if there is no such entry. */
static bool read_number(Arena *arena, const Pb__Tensor *tensor, const char *key, int64_t *number) {
    Entry entry = find_entry(arena, tensor, key);
    return !entry.value || (!entry.is_ambiguous && parse_count(entry.value, number));
}

static const char *locate(Resolver *resolver, const Pb__Tensor *tensor, Entry entry, Blob *blob) {
    Document *document = resolver->document;
    Arena *arena = document->scratch;
    const char *location = entry.value;
    if (entry.is_ambiguous)
        return blame(document, location, "the name holds a NUL byte, or a second one is given");
    if (is_blank(location))
        return blame(document, location, "none is named");
    void **slot = map_slot(arena, &resolver->files, location);
    if (!*slot) {
        DataFile opened = open_data_file(document, location);
        *slot = COPY_ARRAY(arena, DataFile, &opened, 1);
    }
    DataFile *file = *slot;
    blob->source = file->source;
    if (file->problem)
        return file->problem;
    int64_t offset = 0, length = 0;
    if (!read_number(arena, tensor, "offset", &offset) ||
        !read_number(arena, tensor, "length", &length))
        return blame(document, location, "the offset or length is not a number");
    blob->offset = (uint64_t)offset;
    /* onnxruntime reads a length of 0 as none. */
    blob->size = (uint64_t)(length ? length : expected_size(tensor));
    uint64_t end = blob->offset + blob->size;
    return end > file->source->status.size ? explain_short(document, file, location, end) : NULL;
}

/* To the rest of the core, a lent tensor is one that was inline in a file. */
static void attach_loan(Resolver *resolver, Pb__Tensor *tensor, const char *location) {
    Document *document = resolver->document;
    int64_t number = 0, size = expected_size(tensor);
    if (!location || !parse_count(location, &number) || (uint64_t)number >= document->lender->count)
        trap_fail(document->arena->trap, ONNXFIX_CANNOT_READ, "no tensor is lent as '%s'",
                  location ? location : "");
    const Pb__Tensor *first = resolver->borrowers[number];
    if (first && first->data_type == tensor->data_type && expected_size(first) == size) {
        tensor->blob = first->blob;
    } else {
        Blob blob = {.size = (uint64_t)size, .field = FIELD_RAW_DATA};
        blob.source = document->lender->open(document->lender, &document->store, (size_t)number,
                                             tensor, blob.size);
        tensor->blob = store_add(&document->store, blob);
        resolver->borrowers[number] = tensor;
    }
    tensor->has_blob = true;
    tensor->has_data_location = false;
    tensor->data_location = 0;
    tensor->n_external_data = 0;
}

static void attach(void *user, Pb__Tensor *tensor) {
    Resolver *resolver = user;
    Document *document = resolver->document;
    if (tensor->data_location != 1)
        return;
    Blob blob = {.field = FIELD_RAW_DATA, .external = true};
    Entry location = find_entry(document->scratch, tensor, "location");
    if (document->lender) {
        attach_loan(resolver, tensor, location.value);
        return;
    }
    blob.problem = locate(resolver, tensor, location, &blob);
    if (!document->data_problem)
        document->data_problem = blob.problem;
    tensor->has_blob = true;
    tensor->blob = store_add(&document->store, blob);
    document->has_external_data = true;
}

void attach_external_data(Document *document, const Pb__Model *model) {
    Resolver resolver = {.document = document};
    if (document->lender)
        resolver.borrowers =
            NEW_ARRAY(document->scratch, const Pb__Tensor *, document->lender->count);
    visit_tensors(&model->base, attach, &resolver);
}
