#include "ir/dtype.h"

#include <math.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "onnxfix uses ONNX's little-endian tensor data as it is"
#endif

typedef enum Family { OPAQUE, FLOATING, SIGNED, UNSIGNED, BOOLEAN } Family;

typedef struct DTypeInfo {
    const char *name;
    Family family;
    int bits;
    int digits;   /* binary digits that it holds exactly */
    int exponent; /* magnitudes stay below 2 to this power */
} DTypeInfo;

static const DTypeInfo dtypes[DT_COUNT] = {
    {"unknown", OPAQUE, 0, 0, 0},        {"float32", FLOATING, 32, 24, 128},
    {"uint8", UNSIGNED, 8, 8, 8},        {"int8", SIGNED, 8, 7, 7},
    {"uint16", UNSIGNED, 16, 16, 16},    {"int16", SIGNED, 16, 15, 15},
    {"int32", SIGNED, 32, 31, 31},       {"int64", SIGNED, 64, 63, 63},
    {"string", OPAQUE, 0, 0, 0},         {"bool", BOOLEAN, 8, 1, 1},
    {"float16", FLOATING, 16, 11, 16},   {"float64", FLOATING, 64, 53, 1024},
    {"uint32", UNSIGNED, 32, 32, 32},    {"uint64", UNSIGNED, 64, 64, 64},
    {"complex64", OPAQUE, 64, 0, 0},     {"complex128", OPAQUE, 128, 0, 0},
    {"bfloat16", FLOATING, 16, 8, 128},  {"float8e4m3fn", OPAQUE, 8, 0, 0},
    {"float8e4m3fnuz", OPAQUE, 8, 0, 0}, {"float8e5m2", OPAQUE, 8, 0, 0},
    {"float8e5m2fnuz", OPAQUE, 8, 0, 0}, {"uint4", OPAQUE, 4, 0, 0},
    {"int4", OPAQUE, 4, 0, 0},           {"float4e2m1", OPAQUE, 4, 0, 0},
    {"float8e8m0", OPAQUE, 8, 0, 0},     {"uint2", OPAQUE, 2, 0, 0},
    {"int2", OPAQUE, 2, 0, 0},           {"float6e2m3", OPAQUE, 6, 0, 0},
    {"float6e3m2", OPAQUE, 6, 0, 0},
};

static const DTypeInfo *info(int dtype) {
    return &dtypes[dtype > 0 && dtype < DT_COUNT ? dtype : 0];
}

const char *dtype_name(int dtype) {
    return info(dtype)->name;
}

int dtype_bits(int dtype) {
    return info(dtype)->bits;
}

size_t dtype_size(int dtype) {
    return dtype == DT_SYMBOLIC ? 2 * sizeof(void *) : (size_t)info(dtype)->bits / 8;
}

bool dtype_is_float(int dtype) {
    return info(dtype)->family == FLOATING;
}

bool dtype_is_signed(int dtype) {
    return info(dtype)->family == SIGNED;
}

bool dtype_is_unsigned(int dtype) {
    return info(dtype)->family == UNSIGNED;
}

bool dtype_is_integer(int dtype) {
    return dtype_is_signed(dtype) || dtype_is_unsigned(dtype);
}

bool dtype_is_arithmetic(int dtype) {
    return info(dtype)->family != OPAQUE;
}

bool dtype_fits_in(int from, int to) {
    const DTypeInfo *a = info(from), *b = info(to);
    if (a->family == OPAQUE || b->family == OPAQUE)
        return false;
    if ((a->family == FLOATING && b->family != FLOATING) ||
        (a->family == SIGNED && b->family == UNSIGNED))
        return false;
    return a->digits <= b->digits && a->exponent <= b->exponent;
}

static float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double decode_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        magnitude = fraction ? (double)NAN : HUGE_VAL;
    return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t encode_half(double value) {
    unsigned sign = signbit(value) ? 0x8000 : 0;
    double magnitude = fabs(value);
    if (isnan(value) || magnitude >= 65520)
        return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    /* A significand that rounds up to 2048 carries into the exponent, as it should. */
    unsigned significand = (unsigned)nearbyint(ldexp(magnitude, 10 - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + 14) << 10) + significand));
}

static uint16_t encode_bfloat(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static int64_t saturate(double value) {
    if (isnan(value))
        return 0;
    if (fabs(value) >= 0x1p63)
        return value > 0 ? INT64_MAX : INT64_MIN;
    return (int64_t)value;
}

double element_double(int dtype, const void *data, int64_t index) {
    switch (dtype) {
    case DT_FLOAT:
        return ((const float *)data)[index];
    case DT_DOUBLE:
        return ((const double *)data)[index];
    case DT_FLOAT16:
        return decode_half(((const uint16_t *)data)[index]);
    case DT_BFLOAT16:
        return float_of_bits((uint32_t)((const uint16_t *)data)[index] << 16);
    case DT_UINT64:
        return (double)((const uint64_t *)data)[index];
    default:
        return (double)element_int(dtype, data, index);
    }
}

int64_t element_int(int dtype, const void *data, int64_t index) {
    switch (dtype) {
    case DT_INT64:
    case DT_UINT64:
        return ((const int64_t *)data)[index];
    case DT_INT32:
        return ((const int32_t *)data)[index];
    case DT_UINT32:
        return ((const uint32_t *)data)[index];
    case DT_INT16:
        return ((const int16_t *)data)[index];
    case DT_UINT16:
        return ((const uint16_t *)data)[index];
    case DT_INT8:
        return ((const int8_t *)data)[index];
    case DT_UINT8:
        return ((const uint8_t *)data)[index];
    case DT_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    default:
        return dtype_is_float(dtype) ? saturate(element_double(dtype, data, index)) : 0;
    }
}

void element_set_double(int dtype, void *data, int64_t index, double value) {
    switch (dtype) {
    case DT_FLOAT:
        ((float *)data)[index] = (float)value;
        break;
    case DT_DOUBLE:
        ((double *)data)[index] = value;
        break;
    case DT_FLOAT16:
        ((uint16_t *)data)[index] = encode_half(value);
        break;
    case DT_BFLOAT16:
        ((uint16_t *)data)[index] = encode_bfloat((float)value);
        break;
    default:
        element_set_int(dtype, data, index, dtype == DT_BOOL ? value != 0 : saturate(value));
    }
}

void element_set_int(int dtype, void *data, int64_t index, int64_t value) {
    if (dtype == DT_FLOAT) {
        ((float *)data)[index] = (float)value;
    } else if (dtype_is_float(dtype)) {
        element_set_double(dtype, data, index, (double)value);
    } else if (dtype_is_arithmetic(dtype)) {
        int64_t stored = dtype == DT_BOOL ? value != 0 : value;
        size_t size = dtype_size(dtype);
        memcpy((char *)data + (size_t)index * size, &stored, size);
    }
}
