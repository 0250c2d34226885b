/* Saving. Each file is written under a temporary name and renamed, the model last, so that the
 * destination holds a whole model at every moment. */
#include <inttypes.h>

#include "io/wire.h"

enum { LARGE_BLOB = 1 << 20, PAGE_ALIGNMENT = 4096, SMALL_ALIGNMENT = 64 };

typedef struct Saver {
    Document *document;
    Unfinished *unfinished;
    Plan plan;
    VEC(size_t) used; /* blobs, in the order of the message */
    const char *path;
    FileStatus old; /* of what is at `path` */
    bool replaces;
} Saver;

_Noreturn static void fail(const Saver *saver, const char *path, const char *problem) {
    trap_fail(saver->document->arena->trap, ONNXFIX_CANNOT_WRITE, "cannot write %s: %s", path,
              problem);
}

static const Blob *blob_at(const Saver *saver, size_t position) {
    return saver->document->store.blobs.items[saver->used.items[position]];
}

static void note_tensor(void *user, Pb__Tensor *tensor) {
    Saver *saver = user;
    if (!tensor->has_blob || saver->plan.places[tensor->blob] != PLACE_UNUSED)
        return;
    saver->plan.places[tensor->blob] = PLACE_INLINE;
    VEC_PUSH(saver->document->scratch, saver->used, (size_t)tensor->blob);
}

/* Starts with everything inline. */
static void plan_inline(Saver *saver) {
    Document *document = saver->document;
    size_t count = document->store.blobs.count;
    saver->plan = (Plan){&document->store, skeleton_pack(document->scratch, document->proto),
                         NEW_ARRAY(document->scratch, Place, count),
                         NEW_ARRAY(document->scratch, uint64_t, count), NULL};
    visit_tensors(&document->proto->base, note_tensor, saver);
}

static Place place_at(const Saver *saver, size_t position) {
    return saver->plan.places[saver->used.items[position]];
}

/* Fails unless all that must be copied can be read, and is as it was when loaded. */
static void verify_sources(const Saver *saver) {
    const Source *verified = NULL;
    for (size_t i = 0; i < saver->used.count; i++) {
        const Blob *blob = blob_at(saver, i);
        if (place_at(saver, i) == PLACE_KEPT)
            continue;
        if (blob->problem)
            trap_fail(saver->document->arena->trap, ONNXFIX_CANNOT_READ,
                      "cannot copy a tensor of %s: %s",
                      saver->document->path ? saver->document->path : "the model", blob->problem);
        if (blob->source != verified)
            store_verify(&saver->document->store, blob->source);
        verified = blob->source;
    }
}

/* Leaves external data where it is. Returns false if a data file has been replaced since the load,
 * as an earlier save may do: the old offsets would then name other bytes. */
static bool keep_external_blobs(Saver *saver) {
    const Source *source = NULL;
    bool is_there = false, all_kept = true;
    for (size_t i = 0; i < saver->used.count; i++) {
        const Blob *blob = blob_at(saver, i);
        if (!blob->external)
            continue;
        if (!blob->problem && blob->source != source) {
            source = blob->source;
            is_there = store_is_at_path(source);
        }
        if (blob->problem || is_there)
            saver->plan.places[saver->used.items[i]] = PLACE_KEPT;
        else
            all_kept = false;
    }
    return all_kept;
}

/* Returns the size of the data file. */
static uint64_t move_inline_blobs(Saver *saver) {
    uint64_t size = 0;
    for (size_t i = 0; i < saver->used.count; i++) {
        if (place_at(saver, i) != PLACE_INLINE)
            continue;
        const Blob *blob = blob_at(saver, i);
        /* Runtimes map large tensors straight from the file. */
        uint64_t alignment = blob->size >= LARGE_BLOB ? PAGE_ALIGNMENT : SMALL_ALIGNMENT;
        size = (size + alignment - 1) / alignment * alignment;
        saver->plan.places[saver->used.items[i]] = PLACE_MOVED;
        saver->plan.offsets[saver->used.items[i]] = size;
        size += blob->size;
    }
    return size;
}

void unfinished_discard(Unfinished *unfinished) {
    if (unfinished->file >= 0)
        (void)sys_close(unfinished->file);
    for (int i = 0; i < unfinished->path_count; i++)
        sys_remove(unfinished->paths[i]);
    *unfinished = (Unfinished){.file = -1};
}

static const char *temporary_beside(const Saver *saver, const char *path) {
    Arena *arena = saver->document->scratch;
    return path_join(arena, path_folder(arena, path),
                     arena_format(arena, ".onnxfix-%016" PRIx64 ".tmp", sys_nonce()));
}

static const char *begin_file(Saver *saver, const char *path) {
    Unfinished *unfinished = saver->unfinished;
    const char *temporary = temporary_beside(saver, path);
    unfinished->file = sys_create(temporary);
    if (unfinished->file < 0)
        fail(saver, path, sys_error());
    unfinished->paths[unfinished->path_count++] = temporary;
    if (saver->replaces)
        (void)sys_set_permissions(unfinished->file, saver->old.permissions);
    return temporary;
}

static void end_file(Saver *saver, Sink *sink) {
    sink_flush(sink);
    verify_sources(saver);
    /* Only where an old model is at stake is the wait for the disk worth it. */
    if (saver->replaces && !sys_sync(sink->file))
        fail(saver, sink->path, sys_error());
    saver->unfinished->file = -1;
    if (!sys_close(sink->file))
        fail(saver, sink->path, sys_error());
}

static void put_in_place(const Saver *saver, const char *temporary, const char *path) {
    if (!sys_rename(temporary, path))
        fail(saver, path, sys_error());
}

static void write_model_to(Saver *saver, const char *path) {
    uint64_t size = skeleton_write(&saver->plan, NULL);
    if (size > MAX_MESSAGE_BYTES)
        fail(saver, path, "it passes protobuf's limit of 2 GB");
    Sink sink = sink_to_file(saver->document, path, saver->unfinished->file, size);
    skeleton_write(&saver->plan, &sink);
    end_file(saver, &sink);
}

static const char *write_model(Saver *saver, const char *data_path) {
    saver->plan.location = data_path ? path_name(data_path) : NULL;
    const char *temporary = begin_file(saver, saver->path);
    write_model_to(saver, saver->path);
    return temporary;
}

static const char *write_data(Saver *saver, const char *path, uint64_t size, uint64_t *hash) {
    static const char padding[PAGE_ALIGNMENT];
    const char *temporary = begin_file(saver, path);
    Sink sink = sink_to_file(saver->document, path, saver->unfinished->file, size);
    sink.hashing = hash != NULL;
    for (size_t i = 0; i < saver->used.count; i++)
        if (place_at(saver, i) == PLACE_MOVED) {
            sink_write(&sink, padding, saver->plan.offsets[saver->used.items[i]] - sink.written);
            sink_copy(&sink, blob_at(saver, i));
        }
    end_file(saver, &sink);
    if (hash)
        *hash = sink.hash;
    return temporary;
}

static const char *data_path_for(const Saver *saver, const char *given, uint64_t tag) {
    return arena_format(saver->document->arena, "%s.%016" PRIx64 ".data", given, tag);
}

/* The old model needs the old data file until it is gone, and the new one needs the new. So an
 * interim model that names a link to the new data stands in while the data file is replaced. */
static void replace_both(Saver *saver, const char *given, const char *data, const char *data_path) {
    const char *interim_data = data_path_for(saver, given, sys_nonce());
    const char *model = write_model(saver, data_path);
    const char *interim = write_model(saver, interim_data);
    bool linked = sys_link(data, interim_data);
    if (linked && !sys_rename(interim, saver->path)) {
        const char *problem = sys_error();
        sys_remove(interim_data);
        fail(saver, saver->path, problem);
    }
    put_in_place(saver, data, data_path);
    put_in_place(saver, model, saver->path);
    if (linked)
        sys_remove(interim_data);
}

static const char *save_with_data(Saver *saver, const char *given, uint64_t size,
                                  bool may_replace) {
    const char *data_path = arena_format(saver->document->arena, "%s.data", given);
    FileStatus status;
    bool taken = sys_status(data_path, false, &status);
    /* Another model may share an existing data file, so ours is then named by its content. */
    bool by_content = !may_replace && (taken || saver->replaces);
    uint64_t hash = 0;
    const char *data = write_data(saver, data_path, size, by_content ? &hash : NULL);
    if (by_content) {
        data_path = data_path_for(saver, given, hash);
    } else if (taken && saver->replaces) {
        replace_both(saver, given, data, data_path);
        return data_path;
    }
    const char *model = write_model(saver, data_path);
    put_in_place(saver, data, data_path);
    put_in_place(saver, model, saver->path);
    return data_path;
}

static bool is_source(const Document *document, const char *path) {
    Arena *arena = document->scratch;
    const char *folder = sys_resolve(arena, path_folder(arena, path));
    return folder && document->location &&
           same_string(path_join(arena, folder, path_name(path)), document->location);
}

/* A completed name in a shell is easily that of the data file, which the source cannot do without. */
static bool holds_own_weights(const Saver *saver) {
    const Store *store = &saver->document->store;
    for (size_t i = 0; i < store->blobs.count; i++) {
        const Source *source = store->blobs.items[i]->external ? store->blobs.items[i]->source : NULL;
        if (source && source->status.device == saver->old.device && source->status.inode == saver->old.inode)
            return store_is_at_path(source);
    }
    return false;
}

static void examine_destination(Saver *saver, bool in_place) {
    const char *given = saver->path;
    FileStatus link;
    saver->replaces = sys_status(given, true, &saver->old);
    if (!saver->replaces)
        return;
    if (saver->old.kind == FILE_FOLDER)
        fail(saver, given, "it is a folder");
    if (!in_place && holds_own_weights(saver))
        fail(saver, given, "it holds the weights of the source model; name another output");
    if (!sys_may_write(given))
        fail(saver, given, sys_error());
    if (saver->old.kind == FILE_REGULAR && sys_status(given, false, &link) &&
        link.kind == FILE_LINK) {
        if (in_place)
            fail(saver, given, "it is a symbolic link, perhaps into a cache; name another output");
        saver->path = sys_resolve(saver->document->scratch, given);
        if (!saver->path)
            fail(saver, given, sys_error());
    }
}

const char *document_save(Document *document, Unfinished *unfinished, const char *path,
                          onnxfix_layout layout) {
    Saver saver = {.document = document, .unfinished = unfinished, .path = path};
    bool in_place = is_source(document, path);
    examine_destination(&saver, in_place);
    plan_inline(&saver);
    bool keeps_data = in_place && layout == ONNXFIX_LAYOUT_AUTO && keep_external_blobs(&saver);
    verify_sources(&saver);

    if (saver.replaces && saver.old.kind == FILE_SPECIAL) {
        unfinished->file = sys_open_for_writing(path);
        if (unfinished->file < 0)
            fail(&saver, path, sys_error());
        write_model_to(&saver, path);
        return NULL;
    }
    bool wants_data =
        layout == ONNXFIX_LAYOUT_EXTERNAL ||
        (layout == ONNXFIX_LAYOUT_AUTO && document->has_external_data && !keeps_data) ||
        skeleton_write(&saver.plan, NULL) > MAX_MESSAGE_BYTES;
    if (wants_data && saver.used.count)
        return save_with_data(&saver, path, move_inline_blobs(&saver),
                              layout == ONNXFIX_LAYOUT_EXTERNAL);
    put_in_place(&saver, write_model(&saver, NULL), saver.path);
    return NULL;
}

size_t document_size(Document *document) {
    Saver saver = {.document = document};
    plan_inline(&saver);
    verify_sources(&saver);
    uint64_t size = skeleton_write(&saver.plan, NULL);
    if (size > MAX_MESSAGE_BYTES)
        fail(&saver, "the model as bytes", "it passes protobuf's limit of 2 GB; save it to a path");
    return (size_t)size;
}

void document_serialize(Document *document, void *buffer, size_t size) {
    Saver saver = {.document = document};
    plan_inline(&saver);
    verify_sources(&saver);
    Sink sink = sink_to_memory(document, buffer, size);
    skeleton_write(&saver.plan, &sink);
    verify_sources(&saver);
}

Text document_outline(Document *document) {
    Saver saver = {.document = document};
    plan_inline(&saver);
    saver.plan.location = "blobs";
    for (size_t i = 0; i < saver.used.count; i++) {
        saver.plan.places[saver.used.items[i]] = PLACE_MOVED;
        saver.plan.offsets[saver.used.items[i]] = saver.used.items[i];
    }
    size_t size = (size_t)skeleton_write(&saver.plan, NULL);
    Text outline = {.arena = document->scratch};
    Sink sink = sink_to_memory(document, text_extend(&outline, size), size);
    skeleton_write(&saver.plan, &sink);
    return outline;
}
