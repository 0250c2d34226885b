/* Formats that are zip archives, told apart by the names of their members. */
#include "base/text.h"
#include "io/impostors.h"

/* Offsets and sizes in the records of the zip format. */
enum {
    LOCAL_NAME_SIZE = 26,
    LOCAL_NAME = 30,
    ENTRY_NAME_SIZE = 28,
    ENTRY_NAME = 46,
    END_DIRECTORY_SIZE = 12,
    END_BYTES = 22,
    ZIP64_END_BYTES = 76,
    TAIL_BYTES = 1 << 17
};

/* By how a member's name ends, where a slash also stands for its start. An earlier row wins. */
static const struct {
    const char *ending;
    Impostor impostor;
} kinds[] = {
    {"/constants.pkl", {"a PyTorch checkpoint with TorchScript code", EXPORT_IT, FOREIGN}},
    {"/archive_format", {"a PyTorch exported program (.pt2)", EXPORT_IT, FOREIGN}},
    {"serialized_exported_program.json", {"a PyTorch exported program (.pt2)", EXPORT_IT, FOREIGN}},
    {"/data.pkl", {"a PyTorch checkpoint", EXPORT_IT, FOREIGN}},
    {".onnx", {"a zip archive", "unpack the .onnx file in it", FOREIGN}},
    {"model.weights.h5", {"a Keras archive", FROM_TENSORFLOW, FOREIGN}},
    {".npy", {"an archive of NumPy arrays (.npz)", NAME_THE_MODEL, FOREIGN}},
    {"", {"a zip archive", UNPACK_IT, FOREIGN}},
};

static size_t little_endian(const char *bytes, size_t size) {
    size_t number = 0;
    while (size--)
        number = number << 8 | (uint8_t)bytes[size];
    return number;
}

static size_t kind_of(const char *name, size_t size) {
    size_t kind = 0;
    for (; *kinds[kind].ending; kind++) {
        const char *ending = kinds[kind].ending;
        ending += ending[0] == '/' && strlen(ending) == size + 1;
        size_t length = strlen(ending);
        if (length <= size && memcmp(name + size - length, ending, length) == 0)
            break;
    }
    return kind;
}

/* The best kind among `best` and the names in the directory at the archive's end. */
static size_t search_directory(const Sample *sample, size_t best) {
    uint64_t file_size = sample->source->status.size;
    size_t size = file_size < TAIL_BYTES ? (size_t)file_size : TAIL_BYTES;
    if (size < END_BYTES)
        return best;
    char *tail = arena_alloc(sample->arena, size, 1);
    store_read(sample->store, sample->source, file_size - size, tail, size);
    size_t end = size - END_BYTES;
    while (end && memcmp(tail + end, "PK\5\6", 4) != 0)
        end--;
    /* Whatever comes before it may be a member that is itself an archive. */
    size_t directory = little_endian(tail + end + END_DIRECTORY_SIZE, 4);
    size_t start = directory < end ? end - directory : 0;
    bool is_zip64 =
        end >= ZIP64_END_BYTES && memcmp(tail + end - ZIP64_END_BYTES, "PK\6\6", 4) == 0;
    if (is_zip64)
        start = start > ZIP64_END_BYTES ? start - ZIP64_END_BYTES : 0;
    for (size_t at = start; at + ENTRY_NAME <= end; at++) {
        size_t length = little_endian(tail + at + ENTRY_NAME_SIZE, 2);
        if (memcmp(tail + at, "PK\1\2", 4) != 0 || at + ENTRY_NAME + length > end)
            continue;
        size_t kind = kind_of(tail + at + ENTRY_NAME, length);
        best = kind < best ? kind : best;
    }
    return best;
}

const Impostor *identify_zip(const Sample *sample) {
    static const Impostor unnamed = {"a zip archive or a PyTorch checkpoint",
                                     "unpack it, or export the model in it", FOREIGN};
    if (after_prefix(sample->head, "PK\5\6"))
        return &kinds[COUNT_OF(kinds) - 1].impostor;
    if (!after_prefix(sample->head, "PK\3\4"))
        return NULL;
    size_t length = little_endian(sample->head + LOCAL_NAME_SIZE, 2);
    if (!length || LOCAL_NAME + length > sample->size)
        return &unnamed;
    return &kinds[search_directory(sample, kind_of(sample->head + LOCAL_NAME, length))].impostor;
}
