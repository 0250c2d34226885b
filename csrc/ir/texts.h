/* The free text of a model: doc strings, values of metadata, graphs' names and the producer. */
#pragma once

#include "base/arena.h"
#include "proto/onnx.pb-c.h"

/* `key` is that of the metadata, or NULL. Returns `text` itself to leave it. */
typedef ProtobufCBinaryData (*TextEdit)(void *user, const char *key, ProtobufCBinaryData text);

/* Passes each text to `edit`, in the order of the file. Only the model's own fields are written
 * to: a message below it is copied if anything in it changes. */
void edit_texts(Arena *arena, Pb__Model *model, TextEdit edit, void *user);
