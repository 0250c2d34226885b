/* What people pass in place of a model. Only a file that cannot be read as one is asked about, so
 * no signature can turn a valid model away. */
#pragma once

#include "base/store.h"

typedef enum Nature {
    FOREIGN,   /* another format */
    STANDS_IN, /* for a file that never arrived, which may be a data file too */
    WAS_ONNX   /* a model in another encoding */
} Nature;

typedef struct Impostor {
    const char *what, *cure;
    Nature nature;
} Impostor;

/* NULL if the file is of no known kind. */
const Impostor *identify_impostor(Arena *scratch, Store *store, Source *source);
bool is_lfs_pointer(Arena *scratch, Store *store, Source *source);

/* The rest is shared by the files that hold the tables. */

enum { SAMPLE_BYTES = 4096 };

typedef struct Sample {
    Arena *arena;
    Store *store;
    Source *source;
    const char *head; /* padded with zeros to SAMPLE_BYTES and one more */
    size_t size;      /* of the head */
} Sample;

const Impostor *identify_text(const Sample *sample);
const Impostor *identify_zip(const Sample *sample);
const Impostor *identify_message(const Sample *sample);

extern const Impostor lfs_pointer;

#define EXPORT_IT "load it in PyTorch and export it with `onnxfix.export`"
#define UNPACK_IT "unpack it first"
#define NAME_THE_MODEL "name the .onnx file that it belongs to"
#define FROM_TENSORFLOW "convert it with tf2onnx"
#define USE_THE_ORIGINAL "use the .onnx file that it was made from"
#define FETCH_IT_AGAIN "download, copy or export it again"
