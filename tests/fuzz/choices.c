/* Random numbers and words, with a liking for those at which code goes wrong. */
#include <float.h>
#include <math.h>

#include "ir/dtype.h"
#include "mutator.h"

size_t below(Mutator *m, size_t count) {
    m->state = m->state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (m->state ^ m->state >> 29) * 0xbf58476d1ce4e5b9U;
    return count ? (size_t)(mixed >> 32) % count : 0;
}

static uint64_t extreme_integer(Mutator *m) {
    static const int powers[] = {6,  7,  8,  10, 12, 16, 20, 24, 30,
                                 31, 31, 32, 40, 53, 62, 63, 63, 63};
    uint64_t number = ((uint64_t)1 << ONE_OF(m, powers)) + below(m, 3) - 1;
    return ONE_IN(m, 4) ? -number : number;
}

int64_t other_integer(Mutator *m, int64_t old) {
    uint64_t bits = (uint64_t)old, extreme = extreme_integer(m);
    uint64_t choices[] = {0,       1,       bits + 1, bits - 1,    -bits,        bits * 2,
                          extreme, extreme, extreme,  below(m, 9), -below(m, 6), below(m, 200)};
    return (int64_t)ONE_OF(m, choices);
}

double other_real(Mutator *m, double old) {
    double whole = (double)other_integer(m, 3);
    double choices[] = {0,     1,     -old,    old * 2,  old / 2,   0.5, whole,
                        whole, 1e-30, FLT_MAX, INFINITY, -INFINITY, NAN, 1 / (fabs(whole) + 1)};
    return ONE_OF(m, choices);
}

int some_dtype(Mutator *m) {
    static const int usual[] = {DT_FLOAT, DT_INT64, DT_INT32, DT_BOOL, DT_FLOAT16, DT_DOUBLE};
    return ONE_IN(m, 2) ? ONE_OF(m, usual) : (int)below(m, DT_COUNT + 1);
}

int some_opset(Mutator *m) {
    int newest = ONE_IN(m, 2) ? NEWEST_OPSET : 13;
    return OLDEST_OPSET + (int)below(m, (size_t)newest - OLDEST_OPSET + 1);
}

char *some_dimension_name(Mutator *m) {
    static char *const names[] = {"n", "n", "m", "h", "w", "", "?", "a b", "2*n", "(h + 1) // 2"};
    return ONE_OF(m, names);
}

static char *some_equation(Mutator *m) {
    static const char *const labels[] = {"i", "j", "k", "i", "j", "B", "..."};
    static const char *const ends[] = {",", ",", "->", "->", " "};
    Text text = {.arena = m->arena};
    for (size_t terms = 1 + below(m, 3); terms--;) {
        for (size_t count = below(m, 4); count--;)
            text_add(&text, ONE_OF(m, labels));
        text_add(&text, terms ? ONE_OF(m, ends) : "");
    }
    return (char *)text_string(&text);
}

char *some_word(Mutator *m, const char *attribute) {
    static const struct {
        const char *attribute;
        char *words[10];
    } vocabulary[] = {
        {"activations", {"Relu", "Tanh", "Sigmoid", "Affine", "LeakyRelu", "HardSigmoid", "Elu"}},
        {"approximate", {"none", "tanh"}},
        {"auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}},
        {"coordinate_transformation_mode",
         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
          "tf_half_pixel_for_nn", "tf_crop_and_resize", "output_half_pixel"}},
        {"direction", {"forward", "reverse", "bidirectional", "LEFT", "RIGHT"}},
        {"keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}},
        {"mode", {"nearest", "linear", "cubic", "bilinear", "bicubic", "DCR", "CRD", "avg", "max"}},
        {"mode", {"constant", "reflect", "edge", "wrap", "circular"}},
        {"nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}},
        {"padding_mode", {"zeros", "border", "reflection"}},
        {"reduction", {"none", "add", "mul", "max", "min", "sum", "mean"}},
    };
    if (same_string(attribute, "equation"))
        return some_equation(m);
    VEC(char *) words = {0};
    for (size_t i = 0; i < COUNT_OF(vocabulary); i++)
        for (char *const *word = vocabulary[i].words; *word; word++)
            if (same_string(attribute, vocabulary[i].attribute))
                VEC_PUSH(m->arena, words, *word);
    return words.count ? words.items[below(m, words.count)] : "";
}
