#include "io/wire.h"

enum { BUFFER_BYTES = 1 << 20, MIN_KERNEL_COPY = 64 << 10, PROGRESS_BYTES = 64 << 20 };

Sink sink_to_file(Document *document, const char *path, int file, uint64_t expected) {
    size_t capacity = expected < BUFFER_BYTES ? (size_t)expected + 1 : BUFFER_BYTES;
    return (Sink){.store = &document->store,
                  .path = path,
                  .file = file,
                  .buffer = arena_alloc(document->scratch, capacity, 1),
                  .capacity = capacity,
                  .expected = expected};
}

Sink sink_to_memory(Document *document, void *buffer, size_t size) {
    return (Sink){.store = &document->store,
                  .path = "<bytes>",
                  .file = -1,
                  .buffer = buffer,
                  .capacity = size,
                  .expected = size};
}

void sink_flush(Sink *sink) {
    Trap *trap = sink->store->arena->trap;
    for (size_t done = 0; done < sink->buffered;) {
        int64_t put = sys_write_some(sink->file, sink->buffer + done, sink->buffered - done);
        if (put < 0)
            trap_fail(trap, ONNXFIX_CANNOT_WRITE, "cannot write %s: %s", sink->path, sys_error());
        done += (size_t)put;
        /* A signal cuts a write short. If it is Ctrl-C, a full pipe must not hold us again. */
        if (done < sink->buffered)
            trap_progress(trap, "writing", sink->written, sink->expected);
    }
    sink->buffered = 0;
}

static void advance(Sink *sink, size_t size) {
    sink->written += size;
    if (sink->written - sink->reported >= PROGRESS_BYTES) {
        sink->reported = sink->written;
        trap_progress(sink->store->arena->trap, "writing", sink->written, sink->expected);
    }
}

/* How much of `wanted` the buffer takes now. */
static size_t make_room(Sink *sink, uint64_t wanted) {
    if (sink->buffered == sink->capacity)
        sink_flush(sink);
    size_t room = sink->capacity - sink->buffered;
    return wanted < room ? (size_t)wanted : room;
}

void sink_write(Sink *sink, const void *data, size_t size) {
    for (size_t done = 0, step; done < size; done += step) {
        step = make_room(sink, size - done);
        memcpy(sink->buffer + sink->buffered, (const char *)data + done, step);
        sink->buffered += step;
        advance(sink, step);
    }
}

void sink_copy(Sink *sink, const Blob *blob) {
    bool in_kernel =
        sink->file >= 0 && source_is_file(blob->source) && blob->size >= MIN_KERNEL_COPY;
    if (in_kernel)
        sink_flush(sink);
    for (uint64_t done = 0, step; done < blob->size; done += step) {
        uint64_t left = blob->size - done;
        step = in_kernel
                   ? sys_copy_range(store_file(sink->store, blob->source), blob->offset + done,
                                    sink->file, left < PROGRESS_BYTES ? left : PROGRESS_BYTES)
                   : 0;
        if (!step) {
            in_kernel = false;
            step = make_room(sink, left);
            store_read(sink->store, blob->source, blob->offset + done,
                       sink->buffer + sink->buffered, step);
            sink->buffered += step;
        }
        advance(sink, step);
    }
}
