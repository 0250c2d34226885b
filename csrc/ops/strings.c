/* Operators on text. */
#include "ops/ops.h"

static void infer_string_normalizer(Node *node) {
    if (require_rank(node, 0, 1, 2))
        out_resized(node, 0, -1, NULL);
}

static void infer_string_split(Node *node) {
    int rank = in_rank(node, 0);
    Dim *dims = rank < 0 ? NULL : out_dims(node, 0, rank + 1);
    for (int i = 0; i < rank; i++)
        dims[i] = in_dim(node, 0, i);
    out_shape_like(node, 1, in_type(node, 0));
}

static void infer_tf_idf(Node *node) {
    Ints indexes = node_ints(node, "ngram_indexes");
    int64_t last = -1;
    for (int i = 0; i < indexes.count; i++)
        last = max_int(last, indexes.items[i]);
    Dim width = dim_add_int(dim_of(node, last), 1);
    if (in_rank(node, 0) == 0)
        OUT_SHAPE(node, 0, width);
    else if (require_rank(node, 0, 1, 2))
        out_resized(node, 0, -1, width);
}

const OpRule strings_rules[] = {
    {OP_RegexFullMatch, 0, infer_like_input, NULL, NULL},
    {OP_StringConcat, 0, infer_broadcast, NULL, NULL},
    {OP_StringNormalizer, 0, infer_string_normalizer, NULL, NULL},
    {OP_StringSplit, 0, infer_string_split, NULL, NULL},
    {OP_TfIdfVectorizer, 0, infer_tf_idf, NULL, NULL},
    {0},
};
