/* Finding a tensor's external data, without letting the file name anything outside its folder. */
#include <inttypes.h>

#include "base/checked.h"
#include "io/wire.h"
#include "ir/tensor.h"

typedef struct DataFile {
    Source *source;
    const char *problem;
} DataFile;

typedef struct Resolver {
    Document *document;
    Map files;
    const Pb__Tensor **borrowers; /* by number, the first tensor that each loan serves */
} Resolver;

static const char *entry_value(Arena *arena, const Pb__Tensor *tensor, const char *key) {
    const char *value = NULL;
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Pb__Entry *entry = tensor->external_data[i];
        if (same_string(entry->key, key))
            value = arena_substring(arena, entry->value.data, entry->value.len);
    }
    return value;
}

/* The Hugging Face cache links large files on to <cache>/blobs/xx/, which any model in that cache
 * may use. */
static bool is_shared_cache_blob(Arena *arena, const char *path, const char *model_folder) {
    const char *blobs = path_folder(arena, path_folder(arena, path));
    FileStatus marker;
    return path_is_inside(model_folder, path_folder(arena, blobs)) &&
           sys_status(path_join(arena, blobs, ".huggingface-shared-blobs"), false, &marker);
}

static DataFile open_data_file(Document *document, const char *location) {
    Arena *arena = document->arena;
    if (!document->location)
        return (DataFile){NULL, "a model that is loaded from memory has no folder to look in"};
    const char *folder = path_folder(arena, document->location);
    /* In the Hugging Face cache, the model and its data are both links into another folder. */
    const char *target = sys_resolve(arena, document->location);
    const char *real_folder = target ? path_folder(arena, target) : folder;
    if (location[0] == '/')
        return (DataFile){NULL, "the path must be relative to the model's folder"};
    const char *path = sys_resolve(arena, path_join(arena, folder, location));
    if (!path)
        path = sys_resolve(arena, path_join(arena, real_folder, location));
    if (!path)
        return (DataFile){NULL, arena_string(arena, sys_error())};
    if (!path_is_inside(path, folder) && !path_is_inside(path, real_folder) &&
        !is_shared_cache_blob(arena, path, folder))
        return (DataFile){NULL, "it lies outside the model's folder"};
    DataFile file;
    file.source = store_open(&document->store, path, &file.problem);
    file.problem = arena_string(arena, file.problem);
    return file;
}

static int64_t expected_size(const Pb__Tensor *tensor) {
    int64_t bits = dtype_bits(tensor->data_type);
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (tensor->dims[i] < 0 || !checked_mul(bits, tensor->dims[i], &bits))
            return 0;
    return bits / 8 + (bits % 8 > 0);
}

static const char *locate(Resolver *resolver, const Pb__Tensor *tensor, const char *location,
                          Blob *blob) {
    Arena *arena = resolver->document->arena;
    void **slot = map_slot(arena, &resolver->files, location);
    if (!*slot) {
        DataFile opened = open_data_file(resolver->document, location);
        *slot = COPY_ARRAY(arena, DataFile, &opened, 1);
    }
    const DataFile *file = *slot;
    if (file->problem)
        return file->problem;
    const char *offset_text = entry_value(arena, tensor, "offset");
    const char *length_text = entry_value(arena, tensor, "length");
    int64_t offset = 0, length = expected_size(tensor);
    if ((offset_text && !parse_count(offset_text, &offset)) ||
        (length_text && !parse_count(length_text, &length)))
        return "the offset or length is not a number";
    blob->source = file->source;
    blob->offset = (uint64_t)offset;
    blob->size = (uint64_t)length;
    if (blob->offset + blob->size > file->source->status.size)
        return arena_format(arena, "it has %" PRIu64 " bytes, but the tensor ends at %" PRIu64,
                            file->source->status.size, blob->offset + blob->size);
    return NULL;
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
    const char *location = entry_value(document->arena, tensor, "location");
    if (document->lender) {
        attach_loan(resolver, tensor, location);
        return;
    }
    const char *problem = location ? locate(resolver, tensor, location, &blob) : "none is named";
    if (problem)
        blob.problem = arena_format(document->arena, "its data file '%s' cannot be used: %s",
                                    location ? location : "", problem);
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
