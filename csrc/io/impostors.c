/* Binary formats, by their signatures, and models that were damaged by being handled as text. */
#include "io/impostors.h"

#include "base/text.h"

enum { LONGEST_POINTER = 1024 }; /* by Git LFS's specification */

#define AT(offset, bytes) offset, bytes, sizeof(bytes) - 1
#define WEIGHTS_ALONE "it holds no graph, so export the model that it belongs to"
#define IN_BINARY_MODE "fetch the original again in binary mode"

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    Impostor impostor;
} signatures[] = {
    {AT(0, "\x1f\x8b"), {"a gzip archive", UNPACK_IT, FOREIGN}},
    {AT(4, "1AY&SY"), {"a bzip2 archive", UNPACK_IT, FOREIGN}},
    {AT(0, "\3757zXZ\0"), {"an xz archive", UNPACK_IT, FOREIGN}},
    {AT(0, "\x28\xb5\x2f\xfd"), {"a zstd archive", UNPACK_IT, FOREIGN}},
    {AT(0, "\x04\x22\x4d\x18"), {"an LZ4 archive", UNPACK_IT, FOREIGN}},
    {AT(0, "7z\xbc\xaf\x27\x1c"), {"a 7z archive", UNPACK_IT, FOREIGN}},
    {AT(0, "Rar!\x1a\x07"), {"a RAR archive", UNPACK_IT, FOREIGN}},
    {AT(257, "ustar\0"), {"a tar archive", UNPACK_IT, FOREIGN}},
    {AT(257, "ustar  \0"), {"a tar archive", UNPACK_IT, FOREIGN}},
    {AT(4, "ORTM"), {"a model in onnxruntime's .ort format", USE_THE_ORIGINAL, FOREIGN}},
    {AT(4, "TFL3"), {"a TensorFlow Lite model", FROM_TENSORFLOW, FOREIGN}},
    {AT(4, "ET12"), {"an ExecuTorch program", "export the PyTorch model instead", FOREIGN}},
    {AT(0, "ftrt"), {"a TensorRT engine", USE_THE_ORIGINAL, FOREIGN}},
    {AT(0, "ptrt"), {"a TensorRT engine", USE_THE_ORIGINAL, FOREIGN}},
    {AT(0, "RKNN\0"), {"an RKNN model", USE_THE_ORIGINAL, FOREIGN}},
    {AT(0, "GGUF"), {"a GGUF file", WEIGHTS_ALONE, FOREIGN}},
    {AT(4, "\0\0\0\0{"), {"a safetensors file", WEIGHTS_ALONE, FOREIGN}},
    {AT(0, "\x93NUMPY"), {"a NumPy array (.npy)", NAME_THE_MODEL, FOREIGN}},
    {AT(0, "\x89HDF\r\n\x1a\n"), {"an HDF5 file, such as Keras writes", FROM_TENSORFLOW, FOREIGN}},
    {AT(0, "\0\5\x16\7"),
     {"the metadata that macOS keeps beside a file, under a name that starts with ._", "delete it",
      FOREIGN}},
    {AT(0, "IntxLNK\1"), {"a symbolic link that became a file", "name its target", STANDS_IN}},
    {AT(0, "\xff\xfe\x08\0"),
     {"a model that was re-encoded as UTF-16, as PowerShell's > does", IN_BINARY_MODE, WAS_ONNX}},
};

static const Impostor *identify_signature(const Sample *sample) {
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (signatures[i].offset + signatures[i].size <= sample->size &&
            memcmp(sample->head + signatures[i].offset, signatures[i].bytes, signatures[i].size) ==
                0)
            return &signatures[i].impostor;
    return NULL;
}

static const Impostor *identify_pickle(const Sample *sample) {
    static const Impostor checkpoint = {"a PyTorch checkpoint in the old pickle format", EXPORT_IT,
                                        FOREIGN};
    static const Impostor pickle = {"a Python pickle (perhaps a PyTorch checkpoint)",
                                    "load it and export the model in it", FOREIGN};
    /* The number that torch.save pickles first. */
    static const char torch_magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    if (sample->head[0] != '\x80' || sample->head[1] < 2 || sample->head[1] > 5)
        return NULL;
    /* From protocol 4 on, a frame's header comes first. */
    const char *first = sample->head + (sample->head[1] < 4 ? 2 : 11);
    return after_prefix(first, torch_magic) ? &checkpoint : &pickle;
}

/* Ultralytics puts a length and its own JSON before the engine. */
static const Impostor *identify_wrapped_engine(const Sample *sample) {
    static const Impostor engine = {"a TensorRT engine", USE_THE_ORIGINAL, FOREIGN};
    const uint8_t *length = (const uint8_t *)sample->head;
    uint64_t start = 4U + length[0] + ((uint64_t)length[1] << 8) + ((uint64_t)length[2] << 16);
    char magic[4] = "";
    if (!length[3] && sample->head[4] == '{' && start + sizeof magic <= sample->source->status.size)
        store_read(sample->store, sample->source, start, magic, sizeof magic);
    return memcmp(magic + 1, "trt", 3) == 0 ? &engine : NULL;
}

/* The tag of every node and of its inputs is a line feed, and a short name's length follows it. */
static bool has_converted_line_ends(const Sample *sample) {
    bool has_tag = false;
    for (size_t at = 1; at + 1 < sample->size; at++) {
        if (sample->head[at] != '\n')
            continue;
        if (sample->head[at - 1] != '\r')
            return false;
        uint8_t next = (uint8_t)sample->head[at + 1];
        has_tag |= next < ' ' && next != '\r' && next != '\t';
    }
    return has_tag;
}

/* Decoding puts U+FFFD in place of each length from 128 on, and of most weights. */
static bool has_replaced_bytes(const Sample *sample) {
    size_t replaced = 0;
    for (size_t at = 0; at + 3 <= sample->size; at++)
        replaced += memcmp(sample->head + at, "\xef\xbf\xbd", 3) == 0;
    return replaced > 1;
}

static const Impostor *identify_mangled_model(const Sample *sample) {
    static const Impostor converted = {
        "a model that was damaged by converting its line ends to CRLF",
        "put `*.onnx binary` in .gitattributes, and " IN_BINARY_MODE, WAS_ONNX};
    static const Impostor decoded = {"a model that was damaged by decoding it as UTF-8 text",
                                     IN_BINARY_MODE, WAS_ONNX};
    if (sample->head[0] != '\x08')
        return NULL;
    if (has_converted_line_ends(sample))
        return &converted;
    return has_replaced_bytes(sample) ? &decoded : NULL;
}

static const Impostor *identify_zeros(const Sample *sample) {
    static const Impostor zeros = {
        "a run of zeros, such as an unfinished download or a crash leaves, or else raw weights",
        FETCH_IT_AGAIN, FOREIGN};
    for (size_t at = 0; at < sample->size; at++)
        if (sample->head[at])
            return NULL;
    return &zeros;
}

const Impostor *identify_impostor(Arena *scratch, Store *store, Source *source) {
    static const Impostor *(*const tests[])(const Sample *) = {
        identify_signature, identify_zip,  identify_pickle,        identify_wrapped_engine,
        identify_zeros,     identify_text, identify_mangled_model, identify_message};
    if (!source->status.size)
        return NULL;
    char head[SAMPLE_BYTES + 1] = "";
    size_t size = source->status.size < SAMPLE_BYTES ? (size_t)source->status.size : SAMPLE_BYTES;
    store_read(store, source, 0, head, size);
    Sample sample = {scratch, store, source, head, size};
    const Impostor *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(tests); i++)
        found = tests[i](&sample);
    return found;
}

bool is_lfs_pointer(Arena *scratch, Store *store, Source *source) {
    return source->status.size <= LONGEST_POINTER &&
           identify_impostor(scratch, store, source) == &lfs_pointer;
}
