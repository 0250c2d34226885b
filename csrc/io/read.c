#include "io/impostors.h"
#include "io/wire.h"

_Noreturn static void fail(Document *document, const char *path, const char *problem) {
    trap_fail_with(document->arena->trap, ONNXFIX_CANNOT_READ,
                   arena_format(document->arena, "cannot read %s: %s", path, problem));
}

/* `problem` is what is wrong if the file is a model at all. */
_Noreturn static void refuse(Document *document, Source *source, const char *problem) {
    const Impostor *impostor = identify_impostor(document->scratch, &document->store, source);
    char first = 0;
    store_read(&document->store, source, 0, &first, 1);
    if (impostor)
        problem =
            arena_format(document->scratch, "it is %s%s; %s", impostor->what,
                         impostor->nature == WAS_ONNX ? "" : ", not an ONNX model", impostor->cure);
    else if (first != '\x08') /* Every writer begins with the field ir_version. */
        problem = "it is not an ONNX model; if it holds external data, " NAME_THE_MODEL;
    if (impostor == &lfs_pointer)
        document->refusal_code = "lfs-pointer";
    fail(document, source->path, problem);
}

/* The imports follow the graph, so their absence is how a cut between two fields shows. */
static bool goes_on_after_imports(const Pb__Model *model) {
    return model->n_metadata_props || model->n_functions;
}

static void read_source(Document *document, Source *source) {
    document->refusal_code = NULL;
    if (!source->status.size)
        fail(document, source->path, "it is empty; " FETCH_IT_AGAIN);
    Text skeleton = {.arena = document->scratch};
    const char *problem = skeleton_read(&document->store, source, &skeleton);
    if (problem)
        refuse(document, source, problem);
    const Pb__Model *model = skeleton_unpack(document->arena, skeleton);
    if (!model)
        refuse(document, source, "it is damaged, or not an ONNX model; " FETCH_IT_AGAIN);
    if (!model->graph)
        refuse(document, source,
               "it is truncated, or not an ONNX model: it has no graph; " FETCH_IT_AGAIN);
    if (!model->n_opset_import && model->ir_version >= 3 && !goes_on_after_imports(model)) {
        document->refusal_code = "missing-opset";
        fail(document, source->path,
             "it imports no opset, so it is truncated or was built without "
             "`opset_import`; " FETCH_IT_AGAIN);
    }
    attach_external_data(document, model);
    /* A save replaces the model before its data, which might otherwise be another model's. */
    if (document->has_external_data && source_is_file(source) && !store_is_at_path(source))
        fail(document, source->path, "it changed while it was in use");
    document->proto = model;
}

/* Improves on the system's words for a file that it would not open. */
static const char *explain_unopened(Arena *arena, const char *path, const char *problem) {
    FileStatus status;
    problem = arena_string(arena, problem);
    if (!sys_status(path, true, &status))
        return sys_status(path, false, &status) && status.kind == FILE_LINK
                   ? arena_format(arena,
                                  "it is a broken symbolic link (%s); fetch its target, as with "
                                  "`git annex get`, `dvc pull` or a new download",
                                  problem)
                   : problem;
    if (status.kind == FILE_FOLDER)
        return "it is a folder; name the .onnx file in it";
    if (status.kind != FILE_REGULAR)
        return "it is not a regular file, but a pipe or a device; save the model to a file first";
    return problem;
}

void document_read_file(Document *document, const char *path) {
    const char *problem;
    Source *source = store_open(&document->store, path, &problem);
    if (!source)
        fail(document, path, explain_unopened(document->scratch, path, problem));
    const char *folder = sys_resolve(document->arena, path_folder(document->arena, path));
    if (!folder)
        fail(document, path, sys_error());
    document->path = source->path;
    document->location = path_join(document->arena, folder, path_name(path));
    read_source(document, source);
}

void document_read_memory(Document *document, const void *data, size_t size) {
    document->path = document->location = NULL;
    read_source(document, store_wrap(&document->store, data, size));
}
