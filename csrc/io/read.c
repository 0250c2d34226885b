#include "io/wire.h"

/* What people pass by mistake, told by how it starts. */
static const struct {
    const char *start, *explanation;
} impostors[] = {
    {"version https://git-lfs", "it is a Git LFS pointer; `git lfs pull` fetches the model"},
    {"PK\x03\x04", "it is a zip archive or a PyTorch checkpoint, not an ONNX model"},
    {"\x80\x02", "it is a pickle or a PyTorch checkpoint, not an ONNX model"},
    {"\x80\x04", "it is a pickle or a PyTorch checkpoint, not an ONNX model"},
    {"\x1f\x8b", "it is a gzip archive, not an ONNX model"},
    {"<!", "it is a web page, not an ONNX model"},
    {"<html", "it is a web page, not an ONNX model"},
    {"ir_version", "it is ONNX in text format; only the binary format can be read"},
};

_Noreturn static void refuse(Document *document, Source *source, const char *problem) {
    char start[32] = "";
    size_t size = source->status.size < sizeof start ? source->status.size : sizeof start - 1;
    store_read(&document->store, source, 0, start, size);
    /* Every writer begins with the field ir_version. */
    if (size && start[0] != '\x08')
        problem = "it is not an ONNX model";
    for (size_t i = 0; i < COUNT_OF(impostors); i++)
        if (after_prefix(start, impostors[i].start))
            problem = impostors[i].explanation;
    trap_fail(document->arena->trap, ONNXFIX_CANNOT_READ, "cannot read %s: %s", source->path,
              problem);
}

static void *allocate(void *arena, size_t size) {
    return arena_alloc(arena, size, 1);
}

static void release(void *arena, void *memory) {
    (void)arena, (void)memory;
}

static void read_source(Document *document, Source *source) {
    if (!source->status.size)
        refuse(document, source, "it is empty");
    Text skeleton = {.arena = document->scratch};
    const char *problem = skeleton_read(&document->store, source, &skeleton);
    if (problem)
        refuse(document, source, problem);
    ProtobufCAllocator allocator = {allocate, release, document->arena};
    const Pb__Model *model =
        pb__model__unpack(&allocator, skeleton.length, (const uint8_t *)skeleton.data);
    if (!model)
        refuse(document, source, "it is damaged, or not an ONNX model");
    if (!model->graph)
        refuse(document, source, "it is truncated, or not an ONNX model: it has no graph");
    /* These come last in a file, so their absence is how a cut between two fields shows. */
    if (!model->n_opset_import && model->ir_version >= 3)
        refuse(document, source, "it is truncated or incomplete: it imports no opset");
    attach_external_data(document, model);
    document->proto = model;
}

void document_read_file(Document *document, const char *path) {
    const char *problem;
    Source *source = store_open(&document->store, path, &problem);
    const char *folder =
        source ? sys_resolve(document->arena, path_folder(document->arena, path)) : NULL;
    if (!folder)
        trap_fail(document->arena->trap, ONNXFIX_CANNOT_READ, "cannot read %s: %s", path,
                  problem ? problem : sys_error());
    document->path = source->path;
    document->location = path_join(document->arena, folder, path_name(path));
    read_source(document, source);
}

void document_read_memory(Document *document, const void *data, size_t size) {
    document->path = document->location = NULL;
    read_source(document, store_wrap(&document->store, data, size));
}
