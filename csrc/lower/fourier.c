#include "lower/fourier.h"

#include <math.h>

enum {
    LONGEST_DIRECT = 128,       /* for a length that has factors */
    LONGEST_DIRECT_PRIME = 512, /* beyond which the detour through a convolution pays */
    LARGEST_FACTOR = 1024,
    LARGEST_CONSTANT = 1 << 21
};

/* sin(2 pi * part / whole), exact at each quarter turn. */
static double sine_of_turn(int64_t part, int64_t whole) {
    part %= whole;
    return 2 * part % whole ? sin(2 * PI * (double)part / (double)whole) : 0;
}

static Complex constant_matrix(Fourier f, int64_t rows, int64_t columns, int64_t period) {
    Tensor *cosines = tensor_new(f.b->ir->space.scratch, f.dtype, 2, (int64_t[]){rows, columns});
    Tensor *sines = tensor_new(f.b->ir->space.scratch, f.dtype, 2, (int64_t[]){rows, columns});
    for (int64_t at = 0; at < sines->count; at++) {
        int64_t part = (at / columns) * (at % columns);
        tensor_set_double(cosines, at, sine_of_turn(4 * part + period, 4 * period));
        tensor_set_double(sines, at, f.sign * sine_of_turn(part, period));
    }
    Value *real = build_constant(f.b, cosines);
    return (Complex){real, build_constant(f.b, sines)};
}

/* Whole turns are removed in integers, which keeps the angles accurate. */
static Complex phases(Fourier f, Value *parts, Value *period) {
    Value *part = build_cast(f.b, BUILD(f.b, Mod, parts, period), f.dtype);
    Value *turn = BUILD(f.b, Div, part, build_cast(f.b, period, f.dtype));
    Value *angle = times_number(f.b, turn, f.sign * 2 * PI), *real = BUILD(f.b, Cos, angle);
    return (Complex){real, BUILD(f.b, Sin, angle)};
}

Complex fourier_matrix(Fourier f, Value *rows, Value *columns, Value *period) {
    int64_t height = fixed_count(rows), width = fixed_count(columns), whole = fixed_count(period);
    if (height > 0 && width > 0 && height <= LARGEST_CONSTANT / width && whole > 0 &&
        whole <= INT32_MAX)
        return constant_matrix(f, height, width, whole);
    Value *down = build_unsqueeze(f.b, positions_below(f.b, rows), INTS(1));
    return phases(f, BUILD(f.b, Mul, down, positions_below(f.b, columns)), period);
}

/* `op` is Mul or MatMul. At most one side is real. */
static Complex multiply(Builder *b, Op op, Complex x, Complex y) {
    Value *real = build_value(b, op, VALUES(x.real, y.real), NO_ATTRS);
    Value *left = x.imaginary ? build_value(b, op, VALUES(x.imaginary, y.real), NO_ATTRS) : NULL;
    Value *right = y.imaginary ? build_value(b, op, VALUES(x.real, y.imaginary), NO_ATTRS) : NULL;
    if (!left || !right)
        return (Complex){real, left ? left : right};
    real = BUILD(b, Sub, real, build_value(b, op, VALUES(x.imaginary, y.imaginary), NO_ATTRS));
    return (Complex){real, BUILD(b, Add, left, right)};
}

/* Applies `expression`, in which `part` stands for each part in turn. */
#define EACH_PART(x, expression)                                                                   \
    do {                                                                                           \
        Value *part = (x).real;                                                                    \
        (x).real = (expression);                                                                   \
        part = (x).imaginary;                                                                      \
        (x).imaginary = part ? (expression) : NULL;                                                \
    } while (0)

static int last_axis(Complex x) {
    return x.real->type.rank - 1;
}

static Complex completed(Builder *b, Complex x, Value *length) {
    int axis = last_axis(x);
    Value *missing = count_difference(b, length, build_size(b, x.real, axis));
    if (fixed_count(missing))
        EACH_PART(x, pad_axis(b, part, axis, count_of(b, 0), missing, 0));
    return x;
}

static Complex directly(Fourier f, Complex x, Value *length, Value *bins) {
    Complex matrix = fourier_matrix(f, build_size(f.b, x.real, -1), bins, length);
    return multiply(f.b, OP_MatMul, x, matrix);
}

/* Cooley and Tukey: the signal as a matrix, transformed down its columns and along its rows. */
static Complex in_two_steps(Fourier f, Complex x, Value *rows, Value *columns) {
    Builder *b = f.b;
    int axis = last_axis(x);
    Value *length = count_product(b, rows, columns);
    x = completed(b, x, length);
    EACH_PART(x, regroup(b, part, axis, VALUES(rows, columns)));
    x = multiply(b, OP_MatMul, fourier_matrix(f, rows, rows, rows), x);
    x = multiply(b, OP_Mul, x, fourier_matrix(f, rows, columns, length));
    x = rows == columns ? directly(f, x, columns, columns)
                        : fourier_transform(f, x, columns, columns);
    EACH_PART(x, regroup(b, move_axis(b, part, axis + 1, axis), axis, VALUES(length)));
    return x;
}

/* exp(sign * pi i * position^2 / length) */
static Complex chirp(Fourier f, Value *positions, Value *length) {
    Value *squares = BUILD(f.b, Mul, positions, positions);
    return phases(f, squares, count_product(f.b, length, count_of(f.b, 2)));
}

/* A number whose square is at least twice `length`, however the root is rounded. */
static Value *side_for(Builder *b, Value *length) {
    if (fixed_count(length) >= 0)
        return count_of(b, (int64_t)sqrt(2 * (double)fixed_count(length)) + 2);
    Value *root = BUILD(b, Sqrt, times_number(b, build_cast(b, length, DT_FLOAT), 2));
    return count_sum(b, build_cast(b, root, DT_INT64), 2);
}

/* Bluestein: any length, as a convolution with a chirp. That may be longer than need be, so its
 * length is chosen to be a square, whose factors are known even if the length is not. */
static Complex by_convolution(Fourier f, Complex x, Value *length, Value *bins) {
    Builder *b = f.b;
    Fourier back = {b, f.dtype, -f.sign};
    Value *side = side_for(b, length), *area = count_product(b, side, side);
    Complex weights = chirp(f, positions_below(b, build_size(b, x.real, -1)), length);
    x = in_two_steps(f, multiply(b, OP_Mul, x, weights), side, side);
    Complex kernel = chirp(back, BUILD(b, Sub, positions_below(b, area), length), length);
    kernel = in_two_steps(f, kernel, side, side);
    Value *divisor = build_cast(b, area, f.dtype);
    EACH_PART(kernel, BUILD(b, Div, part, divisor));
    x = in_two_steps(back, multiply(b, OP_Mul, x, kernel), side, side);
    int axis = last_axis(x);
    Value *end = BUILD(b, Add, length, bins);
    EACH_PART(x, slice_between(b, part, axis, length, end));
    return multiply(b, OP_Mul, x, chirp(f, positions_below(b, bins), length));
}

/* The one closest to the square root from below, or 1. */
static int64_t factor_of(int64_t length) {
    int64_t best = 1;
    for (int64_t factor = 2; factor <= LARGEST_FACTOR && factor * factor <= length; factor++)
        if (length % factor == 0)
            best = factor;
    return best;
}

Complex fourier_transform(Fourier f, Complex x, Value *length, Value *bins) {
    int64_t points = fixed_count(length), factor = factor_of(points);
    if (points >= 0 && points <= (factor > 1 ? LONGEST_DIRECT : LONGEST_DIRECT_PRIME))
        return directly(f, x, length, bins);
    if (factor == 1)
        return by_convolution(f, x, length, bins);
    Value *rows = count_of(f.b, factor);
    x = in_two_steps(f, x, rows, count_of(f.b, points / factor));
    int axis = last_axis(x);
    if (fixed_count(bins) != points)
        EACH_PART(x, slice_between(f.b, part, axis, count_of(f.b, 0), bins));
    return x;
}
