#include <string.h>

#include "base/view.h"

enum { CHUNK = 8192, LANES = 8 };

typedef struct Scaled {
    View view;
    const float *factors;
    size_t run;
} Scaled;

static void multiply(float *elements, size_t count, float factor) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) /* in this form, compilers vectorise it at -O2 */
        for (size_t lane = 0; lane < LANES; lane++)
            elements[i + lane] *= factor;
    for (; i < count; i++)
        elements[i] *= factor;
}

static void read_elements(Store *store, const Scaled *scaled, size_t first, size_t count,
                          float *chunk) {
    const Blob *base = scaled->view.base;
    store_read(store, base->source, base->offset + first * sizeof *chunk, chunk,
               count * sizeof *chunk);
    for (size_t done = 0, step; done < count; done += step) {
        size_t at = first + done;
        step = smaller(scaled->run - at % scaled->run, count - done);
        multiply(chunk + done, step, scaled->factors[at / scaled->run]);
    }
}

static void read_scaled(Store *store, const View *view, uint64_t offset, void *buffer,
                        size_t size) {
    float chunk[CHUNK];
    for (size_t done = 0, step; done < size; done += step) {
        size_t at = offset + done, skipped = at % sizeof *chunk;
        step = smaller(sizeof chunk - skipped, size - done);
        read_elements(store, (const Scaled *)view, at / sizeof *chunk,
                      (skipped + step + sizeof *chunk - 1) / sizeof *chunk, chunk);
        memcpy((char *)buffer + done, (const char *)chunk + skipped, step);
    }
}

static bool is_finite(const float *chunk) {
    const uint32_t exponent = 0x7F800000;
    uint32_t bits[CHUNK], overflows = 0;
    memcpy(bits, chunk, sizeof bits);
    for (size_t i = 0; i < CHUNK; i++)
        overflows |= (bits[i] & exponent) == exponent;
    return !overflows;
}

Source *view_scaled(Store *store, const Blob *floats, const float *factors, size_t run) {
    Scaled scaled = {{floats, read_scaled, false}, factors, run};
    size_t count = floats->size / sizeof(float);
    float chunk[CHUNK] = {0};
    for (size_t first = 0; first < count; first += CHUNK) {
        read_elements(store, &scaled, first, smaller(CHUNK, count - first), chunk);
        if (!is_finite(chunk))
            return NULL;
    }
    scaled.factors = COPY_ARRAY(store->arena, float, factors, count / run);
    return store_wrap_view(store, &COPY_ARRAY(store->arena, Scaled, &scaled, 1)->view);
}
