/* Lent tensors as sources of the store. One is borrowed when it is read, and checked each time. */
#include "torch/shim.h"

#include "base/view.h"
#include "ir/dtype.h"

typedef struct Loan {
    View view;
    Loans *loans;
    size_t number;
    int dtype; /* as the model declares it */
} Loan;

static void return_piece(Piece *piece) {
    piece->loan = NULL;
    stable_abi_return(piece->handle);
    piece->handle = NULL;
    Py_CLEAR(piece->owner);
}

static bool holds(const Piece *piece, const Loan *loan, uint64_t offset) {
    return piece->loan == loan && offset >= piece->start &&
           offset - piece->start < piece->strided.size;
}

/* Types other than the usual floats come as integers of their width, or as bytes if packed. */
static bool stands_for(int lent, int declared) {
    if (dtype_is_float(lent) || dtype_is_float(declared))
        return lent == declared;
    return dtype_size(lent) == ((size_t)dtype_bits(declared) + 7) / 8;
}

/* A Python exception stays set, and is raised in place of the core's error. */
static const char *borrow(Piece *piece, const Loan *loan, uint64_t offset, size_t size) {
    return_piece(piece);
    piece->owner = PyObject_CallFunction(loan->loans->lend, "KKK", (unsigned long long)loan->number,
                                         (unsigned long long)offset, (unsigned long long)size);
    PyObject *tensor;
    long long start, room;
    if (!piece->owner || !PyTuple_Check(piece->owner) ||
        !PyArg_ParseTuple(piece->owner, "OLL", &tensor, &start, &room))
        return "it was not lent";
    Layout layout = {.room = room};
    const char *problem = PyCapsule_CheckExact(tensor)
                              ? dlpack_borrow(tensor, &layout)
                              : stable_abi_borrow(tensor, &piece->handle, &layout);
    if (!problem)
        problem = strided_open(&piece->strided, &layout);
    if (problem)
        return problem;
    if (!stands_for(layout.dtype, loan->dtype))
        return "its element type is not the one in the graph";
    piece->loan = loan;
    piece->start = (uint64_t)start;
    if (!holds(piece, loan, offset) || piece->start + piece->strided.size > loan->view.base->size)
        return "its size is not the one in the graph";
    return NULL;
}

static const Piece *piece_at(Store *store, const Loan *loan, uint64_t offset, size_t size) {
    Loans *loans = loan->loans;
    /* The next piece of a tensor replaces the one before. */
    if (loans->pieces[loans->last_read].loan != loan)
        loans->last_read = !loans->last_read;
    Piece *piece = &loans->pieces[loans->last_read];
    if (holds(piece, loan, offset))
        return piece;
    PyGILState_STATE state = PyGILState_Ensure();
    const char *problem = borrow(piece, loan, offset, size);
    PyGILState_Release(state);
    if (problem)
        trap_fail(store->arena->trap, ONNXFIX_CANNOT_READ, "cannot read the tensor '%s': %s",
                  loan->view.base->source->path, problem);
    return piece;
}

static void read_loan(Store *store, const View *view, uint64_t offset, void *buffer, size_t size) {
    for (size_t done = 0, step; done < size; done += step) {
        const Piece *piece = piece_at(store, (const Loan *)view, offset + done, size - done);
        uint64_t within = offset + done - piece->start;
        step = smaller((size_t)(piece->strided.size - within), size - done);
        strided_read(&piece->strided, within, (uint8_t *)buffer + done, step);
    }
}

static Source *open_loan(Lender *lender, Store *store, size_t number, const Pb__Tensor *tensor,
                         uint64_t size) {
    /* A view takes its name and size from its base, which here is never read. */
    Blob *base = NEW(store->arena, Blob);
    *base = (Blob){.source = store_wrap(store, NULL, 0), .size = size};
    base->source->path = tensor->name ? tensor->name : "";
    Loan *loan = NEW(store->arena, Loan);
    *loan = (Loan){{base, read_loan, true}, (Loans *)lender, number, tensor->data_type};
    return store_wrap_view(store, &loan->view);
}

void loans_open(Loans *loans, PyObject *lend, size_t count) {
    Py_INCREF(lend);
    *loans = (Loans){.lender = {count, open_loan}, .lend = lend};
}

void loans_return(Loans *loans) {
    for (size_t i = 0; i < COUNT_OF(loans->pieces); i++)
        return_piece(&loans->pieces[i]);
}

void loans_close(Loans *loans) {
    loans_return(loans);
    Py_CLEAR(loans->lend);
}
