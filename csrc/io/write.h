/* Which file each weight goes into, and the bytes of those files. */
#pragma once

#include "io/staging.h"
#include "io/wire.h"

typedef struct Writer {
    Document *document;
    Plan plan;
    VEC(size_t) used;   /* blobs, in the order of the message */
    uint64_t data_size; /* of the data file */
} Writer;

/* Starts with everything inline. */
void plan_inline(Writer *writer, Document *document);
/* Leaves external data where it is. Returns false if a data file has been replaced since the load,
 * as an earlier save may do, or is the model file itself: the offsets would then name other bytes.
 */
bool plan_to_keep_external(Writer *writer, const FileStatus *model_file);
/* Moves what is inline to a data file. */
void plan_to_move_inline(Writer *writer);

/* Fails unless all that must be copied can be read, and is as it was when loaded. */
void verify_sources(const Writer *writer);
/* Whether the data files that the model will go on naming are still those that it was loaded with.
 */
bool kept_data_is_in_place(const Writer *writer);

void write_data(Writer *writer, const Staged *staged);
/* `data_path` is NULL if no weights are moved. */
void write_model(Writer *writer, const Staged *staged, const char *data_path);
