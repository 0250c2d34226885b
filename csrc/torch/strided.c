#include "torch/strided.h"

#include <string.h>

#include "base/checked.h"
#include "base/view.h"
#include "ir/dtype.h"

/* An axis that continues the run, or the axis inside it, makes that one longer. */
static void add_outer_axis(Strided *strided, Axis axis) {
    Axis *inner = strided->rank ? &strided->axes[strided->rank - 1] : NULL;
    if (!inner && axis.stride == strided->run)
        strided->run *= axis.size;
    else if (inner && axis.stride == inner->stride * inner->size)
        inner->size *= axis.size;
    else
        strided->axes[strided->rank++] = axis;
}

const char *strided_open(Strided *strided, const Layout *layout) {
    int64_t width = (int64_t)dtype_size(layout->dtype);
    *strided = (Strided){.data = layout->data, .run = (size_t)width};
    if (!width)
        return "its element type is not one that can be lent";
    if (layout->rank < 0 || layout->rank > MAX_RANK || (layout->rank && !layout->sizes))
        return "it has too many axes";
    for (int64_t i = 0; i < layout->rank; i++)
        if (layout->sizes[i] <= 0)
            return layout->sizes[i] ? "it has a negative size" : NULL;

    int64_t size = width, reach = width;
    for (int64_t i = layout->rank - 1; i >= 0; i--) {
        int64_t length = layout->sizes[i], stride = size, span;
        if (length == 1) /* Its stride may be anything. */
            continue;
        if (layout->strides && layout->strides[i] < 0)
            return "it has a negative stride";
        if ((layout->strides && !checked_mul(layout->strides[i], width, &stride)) ||
            !checked_mul(size, length, &size) || !checked_mul(stride, length - 1, &span) ||
            !checked_add(reach, span, &reach) || max_int(size, reach) > PTRDIFF_MAX / 2)
            return "its sizes or strides are too large";
        add_outer_axis(strided, (Axis){(size_t)length, (size_t)stride});
    }
    if (!layout->data || reach > layout->room)
        return "its elements reach past the end of its storage";
    strided->size = (uint64_t)size;
    return NULL;
}

static inline void gather(uint8_t *to, const uint8_t *from, size_t count, size_t stride,
                          size_t run) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * run, from + i * stride, run);
}

/* With a constant length, the compiler turns memcpy into one move. */
static void copy_runs(uint8_t *to, const uint8_t *from, size_t count, size_t stride, size_t run) {
    if (run == 4)
        gather(to, from, count, stride, 4);
    else if (run == 2)
        gather(to, from, count, stride, 2);
    else
        gather(to, from, count, stride, run);
}

void strided_read(const Strided *strided, uint64_t offset, void *buffer, size_t size) {
    size_t run = strided->run;
    for (size_t done = 0, step; done < size; done += step) {
        size_t position = (size_t)(offset + done) / run, skipped = (size_t)(offset + done) % run;
        const uint8_t *from = strided->data + skipped;
        size_t rest = position;
        for (int i = 0; i < strided->rank; i++) {
            from += rest % strided->axes[i].size * strided->axes[i].stride;
            rest /= strided->axes[i].size;
        }
        uint8_t *to = (uint8_t *)buffer + done;
        if (!strided->rank || skipped || size - done < run) {
            step = smaller(run - skipped, size - done);
            memcpy(to, from, step);
        } else {
            Axis inner = strided->axes[0];
            size_t count = smaller(inner.size - position % inner.size, (size - done) / run);
            copy_runs(to, from, count, inner.stride, run);
            step = count * run;
        }
    }
}
