/* A model at rest: its message, with large tensors replaced by references to blobs. */
#pragma once

#include "base/store.h"
#include "base/text.h"
#include "proto/onnx.pb-c.h"

/* Supplies the tensors whose external location is a number below `count`, in place of files. */
typedef struct Lender {
    size_t count;
    Source *(*open)(struct Lender *lender, Store *store, size_t number, const Pb__Tensor *tensor,
                    uint64_t size);
} Lender;

typedef struct Document {
    Arena *arena;   /* lives as long as the document */
    Arena *scratch; /* lives for one operation */
    Store store;
    const Pb__Model *proto;
    const char *path;     /* as the user gave it; NULL for bytes */
    const char *location; /* the resolved folder and the file's own name, link or not */
    FileStatus saved;     /* of what we have since saved at `location`, if `is_saved` */
    bool is_saved;
    bool has_external_data;
    bool has_linked_data;     /* a data file is reached through a link */
    const char *data_problem; /* of the first tensor whose data file is unusable, or NULL */
    const char *refusal_code; /* the finding that says why the last read failed, or NULL */
    Lender *lender;           /* set before reading, or NULL */
} Document;

void document_read_file(Document *document, const char *path);
void document_read_memory(Document *document, const void *data, size_t size);

/* Files that a save has opened or made, and not yet put in place. */
typedef struct Unfinished {
    struct Staged *files;
    int lock; /* on the folder, if `is_locked` */
    bool is_locked;
} Unfinished;

/* Closes and removes them. Call it after every save, while the scratch arena still lives. */
void unfinished_discard(Unfinished *unfinished);

/* Returns the path of the data file that it wrote, or NULL. */
const char *document_save(Document *document, Unfinished *unfinished, const char *path,
                          onnxfix_layout layout);

/* The size with all weights inline, and then those bytes. Fails if they pass 2 GB. */
size_t document_size(Document *document);
void document_serialize(Document *document, void *buffer, size_t size);
/* The message alone, in scratch memory. A large tensor's external offset is its blob's index. */
Text document_outline(Document *document);

bool models_equal(Arena *scratch, const Pb__Model *a, const Pb__Model *b);
