/* MAX_EXPRESSION_SIZE bounds the recursion here. */
#include "ir/dim_leaves.h"

#include <math.h>

#include "ir/dim_internal.h"

typedef bool (*LeafTest)(void *user, Atom *leaf, DimPool *pool);

static bool any_leaf(Dim dim, LeafTest test, void *user) {
    for (int i = 0; dim && i < dim->count; i++)
        for (int j = 0; j < dim->terms[i].monomial->degree; j++) {
            Atom *atom = dim->terms[i].monomial->atoms[j];
            if (!atom->count && test(user, atom, dim->pool))
                return true;
            for (int k = 0; k < atom->count; k++)
                if (any_leaf(atom->operands[k], test, user))
                    return true;
        }
    return false;
}

typedef struct Collection {
    Arena *arena;
    Leaves leaves;
} Collection;

static bool collect(void *user, Atom *leaf, DimPool *pool) {
    Collection *found = user;
    for (size_t i = 0; i < found->leaves.count; i++)
        if (dim_atom(found->leaves.items[i]) == leaf)
            return false;
    VEC_PUSH(found->arena, found->leaves, dim_of_term(pool, 1, monomial_of(pool, &leaf, 1)));
    return false;
}

Leaves dim_leaves(Arena *arena, Dim dim) {
    Collection found = {.arena = arena};
    any_leaf(dim, collect, &found);
    return found.leaves;
}

static bool is_same(void *user, Atom *leaf, DimPool *pool) {
    (void)pool;
    return user == leaf;
}

bool dim_mentions(Dim dim, Dim leaf) {
    return any_leaf(dim, is_same, dim_atom(leaf));
}

bool dim_is_unnamed(Dim leaf) {
    const Atom *atom = dim_atom(leaf);
    return atom && atom->kind == ATOM_INPUT && !atom->name;
}

static double evaluate_atom(const Atom *atom, double size) {
    double result = atom->count ? dim_evaluate(atom->operands[0], size) : size;
    for (int i = 1; i < atom->count; i++) {
        double operand = dim_evaluate(atom->operands[i], size);
        if (atom->kind == ATOM_DIV)
            result = operand != 0 ? floor(result / operand) : NAN;
        else
            result = atom->kind == ATOM_MIN ? fmin(result, operand) : fmax(result, operand);
    }
    return result;
}

double dim_evaluate(Dim dim, double size) {
    double sum = (double)dim->constant;
    for (int i = 0; i < dim->count; i++) {
        double product = (double)dim->terms[i].coefficient;
        for (int j = 0; j < dim->terms[i].monomial->degree; j++)
            product *= evaluate_atom(dim->terms[i].monomial->atoms[j], size);
        sum += product;
    }
    return sum;
}

int dim_complexity(Dim dim) {
    return dim ? dim->size : 0;
}

int64_t dim_upper_bound(Dim dim) {
    double high = dim ? dim_bounds(dim).high : -1;
    return high >= 0 && high < 1 << 20 ? (int64_t)high : -1;
}
