#include "io/write.h"

enum { LARGE_BLOB = 1 << 20, PAGE_ALIGNMENT = 4096, SMALL_ALIGNMENT = 64 };

static const Blob *blob_at(const Writer *writer, size_t position) {
    return writer->document->store.blobs.items[writer->used.items[position]];
}

static void note_tensor(void *user, Pb__Tensor *tensor) {
    Writer *writer = user;
    if (!tensor->has_blob || writer->plan.places[tensor->blob] != PLACE_UNUSED)
        return;
    writer->plan.places[tensor->blob] = PLACE_INLINE;
    VEC_PUSH(writer->document->scratch, writer->used, (size_t)tensor->blob);
}

void plan_inline(Writer *writer, Document *document) {
    *writer = (Writer){.document = document};
    size_t count = document->store.blobs.count;
    writer->plan = (Plan){&document->store, skeleton_pack(document->scratch, document->proto),
                          NEW_ARRAY(document->scratch, Place, count),
                          NEW_ARRAY(document->scratch, uint64_t, count), NULL};
    visit_tensors(&document->proto->base, note_tensor, writer);
}

static Place place_at(const Writer *writer, size_t position) {
    return writer->plan.places[writer->used.items[position]];
}

void verify_sources(const Writer *writer) {
    const Source *verified = NULL;
    for (size_t i = 0; i < writer->used.count; i++) {
        const Blob *blob = blob_at(writer, i);
        if (place_at(writer, i) == PLACE_KEPT)
            continue;
        if (blob->problem)
            trap_fail(writer->document->arena->trap, ONNXFIX_CANNOT_READ,
                      "cannot copy a tensor of %s: %s",
                      writer->document->path ? writer->document->path : "the model", blob->problem);
        if (blob->source != verified)
            store_verify(&writer->document->store, blob->source);
        verified = blob->source;
    }
}

bool plan_to_keep_external(Writer *writer, const FileStatus *model_file) {
    const Source *source = NULL;
    bool is_there = false, all_kept = true;
    for (size_t i = 0; i < writer->used.count; i++) {
        const Blob *blob = blob_at(writer, i);
        if (!blob->external)
            continue;
        if (!blob->problem && blob->source != source) {
            source = blob->source;
            is_there = store_is_at_path(source) && !file_is_unchanged(&source->status, model_file);
        }
        if (blob->problem || is_there)
            writer->plan.places[writer->used.items[i]] = PLACE_KEPT;
        else
            all_kept = false;
    }
    return all_kept;
}

bool kept_data_is_in_place(const Writer *writer) {
    const Source *seen = NULL;
    for (size_t i = 0; i < writer->used.count; i++) {
        const Blob *blob = blob_at(writer, i);
        if (place_at(writer, i) != PLACE_KEPT || blob->problem || blob->source == seen)
            continue;
        seen = blob->source;
        if (!store_is_at_path(seen))
            return false;
    }
    return true;
}

void plan_to_move_inline(Writer *writer) {
    uint64_t size = 0;
    for (size_t i = 0; i < writer->used.count; i++) {
        if (place_at(writer, i) != PLACE_INLINE)
            continue;
        const Blob *blob = blob_at(writer, i);
        /* Runtimes map large tensors straight from the file. */
        uint64_t alignment = blob->size >= LARGE_BLOB ? PAGE_ALIGNMENT : SMALL_ALIGNMENT;
        size = (size + alignment - 1) / alignment * alignment;
        writer->plan.places[writer->used.items[i]] = PLACE_MOVED;
        writer->plan.offsets[writer->used.items[i]] = size;
        size += blob->size;
    }
    writer->data_size = size;
}

static void end_file(const Writer *writer, Sink *sink) {
    sink_flush(sink);
    verify_sources(writer);
}

void write_model(Writer *writer, const Staged *staged, const char *data_path) {
    writer->plan.location = data_path ? path_name(data_path) : NULL;
    uint64_t size = skeleton_write(&writer->plan, NULL);
    if (size > MAX_MESSAGE_BYTES)
        fail_to_write(writer->document, staged->path, "it passes protobuf's limit of 2 GB");
    Sink sink = sink_to_file(writer->document, staged->path, staged->file, size);
    skeleton_write(&writer->plan, &sink);
    end_file(writer, &sink);
}

void write_data(Writer *writer, const Staged *staged) {
    static const char padding[PAGE_ALIGNMENT];
    Sink sink = sink_to_file(writer->document, staged->path, staged->file, writer->data_size);
    for (size_t i = 0; i < writer->used.count; i++)
        if (place_at(writer, i) == PLACE_MOVED) {
            sink_write(&sink, padding, writer->plan.offsets[writer->used.items[i]] - sink.written);
            sink_copy(&sink, blob_at(writer, i));
        }
    end_file(writer, &sink);
}

size_t document_size(Document *document) {
    Writer writer;
    plan_inline(&writer, document);
    verify_sources(&writer);
    uint64_t size = skeleton_write(&writer.plan, NULL);
    if (size > MAX_MESSAGE_BYTES)
        fail_to_write(document, "the model as bytes",
                      "it passes protobuf's limit of 2 GB; save it to a path");
    return (size_t)size;
}

void document_serialize(Document *document, void *buffer, size_t size) {
    Writer writer;
    plan_inline(&writer, document);
    verify_sources(&writer);
    Sink sink = sink_to_memory(document, buffer, size);
    skeleton_write(&writer.plan, &sink);
    verify_sources(&writer);
}

Text document_outline(Document *document) {
    Writer writer;
    plan_inline(&writer, document);
    writer.plan.location = "blobs";
    for (size_t i = 0; i < writer.used.count; i++) {
        writer.plan.places[writer.used.items[i]] = PLACE_MOVED;
        writer.plan.offsets[writer.used.items[i]] = writer.used.items[i];
    }
    size_t size = (size_t)skeleton_write(&writer.plan, NULL);
    Text outline = {.arena = document->scratch};
    Sink sink = sink_to_memory(document, text_extend(&outline, size), size);
    skeleton_write(&writer.plan, &sink);
    return outline;
}
