/* Element types, by their numbers in ONNX. */
#pragma once

#include "base/trap.h"

typedef enum DType {
    DT_UNKNOWN = 0,
    DT_FLOAT = 1,
    DT_UINT8 = 2,
    DT_INT8 = 3,
    DT_UINT16 = 4,
    DT_INT16 = 5,
    DT_INT32 = 6,
    DT_INT64 = 7,
    DT_STRING = 8,
    DT_BOOL = 9,
    DT_FLOAT16 = 10,
    DT_DOUBLE = 11,
    DT_UINT32 = 12,
    DT_UINT64 = 13,
    DT_BFLOAT16 = 16,
    DT_COUNT = 29,
    DT_SYMBOLIC = -1 /* ours: the elements are Sym */
} DType;

/* Each accepts any number, since files may hold types that are newer than we are. */
const char *dtype_name(int dtype);
int dtype_bits(int dtype);      /* 0 for strings and unknown types */
size_t dtype_size(int dtype);   /* in bytes; 0 unless elements are whole bytes */
bool dtype_is_float(int dtype); /* float16, bfloat16, float32 or float64 */
bool dtype_is_signed(int dtype);
bool dtype_is_unsigned(int dtype);
bool dtype_is_integer(int dtype); /* of 8 bits or more */
/* Floats, integers and bool: the types that we can calculate with. */
bool dtype_is_arithmetic(int dtype);
/* Whether every value of `from` is also a value of `to`. */
bool dtype_fits_in(int from, int to);

/* Loading and storing convert as a C cast does, but without undefined cases. */
double element_double(int dtype, const void *data, int64_t index);
int64_t element_int(int dtype, const void *data, int64_t index);
void element_set_double(int dtype, void *data, int64_t index, double value);
void element_set_int(int dtype, void *data, int64_t index, int64_t value);
