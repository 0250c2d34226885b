/* Mutations of constants and of declared types. */
#include "base/checked.h"
#include "harness.h"
#include "ir/dtype.h"
#include "mutator.h"

enum { MAX_TENSOR_BYTES = 2048 };

/* The tensor's size by its header, or -1 if that is too much. */
static int64_t bytes_needed(const Pb__Tensor *tensor) {
    int64_t bits = dtype_bits(tensor->data_type);
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (tensor->dims[i] == 0)
            return 0;
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (tensor->dims[i] < 0 || !checked_mul(bits, tensor->dims[i], &bits))
            return -1;
    return bits / 8 > MAX_TENSOR_BYTES ? -1 : (bits + 7) / 8;
}

static double number_at(const Pb__Tensor *tensor, size_t index) {
    int dtype = tensor->data_type;
    size_t raw_count = dtype_is_arithmetic(dtype) ? tensor->raw_data.len / dtype_size(dtype) : 0;
    if (raw_count)
        return element_double(dtype, tensor->raw_data.data, (int64_t)(index % raw_count));
    if (tensor->n_float_data)
        return tensor->float_data[index % tensor->n_float_data];
    if (tensor->n_int64_data)
        return (double)tensor->int64_data[index % tensor->n_int64_data];
    return tensor->n_int32_data ? tensor->int32_data[index % tensor->n_int32_data] : 1;
}

/* Gives the tensor as much raw data as its header now asks for, by repeating its old numbers. */
static void refill(Mutator *m, Pb__Tensor *tensor, int dtype) {
    Pb__Tensor old = *tensor;
    tensor->data_type = dtype;
    int64_t size = bytes_needed(tensor);
    if (size < 0)
        return;
    uint8_t *data = NEW_ARRAY(m->arena, uint8_t, size);
    for (size_t i = 0; dtype_is_arithmetic(dtype) && i < (size_t)size / dtype_size(dtype); i++)
        element_set_double(dtype, data, (int64_t)i, number_at(&old, i));
    tensor->n_float_data = tensor->n_int32_data = tensor->n_int64_data = 0;
    tensor->n_double_data = tensor->n_uint64_data = tensor->n_string_data = 0;
    SET(tensor, raw_data, ((ProtobufCBinaryData){(size_t)size, data}));
}

static void change_elements(Mutator *m, Pb__Tensor *tensor, bool all) {
    int dtype = tensor->data_type;
    if (!dtype_is_arithmetic(dtype))
        return;
    if (!tensor->has_raw_data)
        refill(m, tensor, dtype);
    int64_t count = (int64_t)(tensor->raw_data.len / dtype_size(dtype));
    int64_t first = all ? 0 : (int64_t)below(m, (size_t)count);
    uint8_t *data = tensor->raw_data.data;
    if (!count)
        return;
    if (dtype_is_float(dtype))
        element_set_double(dtype, data, first, other_real(m, element_double(dtype, data, first)));
    else
        element_set_int(dtype, data, first, other_integer(m, element_int(dtype, data, first)));
    for (int64_t i = 1; all && i < count; i++)
        memcpy(data + i * dtype_size(dtype), data, dtype_size(dtype));
}

Pb__Tensor *some_tensor(Mutator *m, int dtype, char *name) {
    Pb__Tensor *tensor = CREATE(m, tensor);
    tensor->name = name;
    tensor->has_data_type = true;
    for (size_t rank = ONE_IN(m, 2) ? 1 : below(m, 4); rank--;)
        APPEND(m, tensor, dims, ONE_IN(m, 2) ? 1 : (int64_t)below(m, 5));
    refill(m, tensor, dtype);
    for (size_t count = below(m, 3); count--;)
        change_elements(m, tensor, count);
    return tensor;
}

void change_element(Mutator *m) {
    Pb__Tensor *tensor = PICK(m, tensor);
    if (tensor)
        change_elements(m, tensor, ONE_IN(m, 5));
}

void change_tensor_form(Mutator *m) {
    Pb__Tensor *tensor = PICK(m, tensor);
    if (!tensor)
        return;
    size_t at = below(m, tensor->n_dims), choice = tensor->n_dims ? below(m, 4) : 0;
    if (choice == 0)
        INSERT(m, tensor, dims, below(m, tensor->n_dims + 1), ONE_IN(m, 4) ? 0 : 1);
    else if (choice == 1)
        REMOVE(tensor, dims, at);
    else
        tensor->dims[at] = other_integer(m, tensor->dims[at]);
    refill(m, tensor, ONE_IN(m, 6) ? some_dtype(m) : tensor->data_type);
}

static void make_external(Mutator *m, Pb__Tensor *tensor) {
    static const char *const locations[] = {DATA_FILE, DATA_FILE, ("./" DATA_FILE), "missing", "."};
    static const char *const keys[] = {"offset", "length"};
    tensor->has_raw_data = false;
    tensor->n_float_data = tensor->n_int32_data = tensor->n_int64_data = 0;
    SET(tensor, data_location, 1);
    APPEND(m, tensor, external_data, new_entry(m, "location", ONE_OF(m, locations)));
    while (ONE_IN(m, 2)) {
        char *number = arena_format(m->arena, "%lld", (long long)other_integer(m, DATA_FILE_BYTES));
        APPEND(m, tensor, external_data, new_entry(m, ONE_OF(m, keys), number));
    }
    APPEND(m, m->model, metadata_props, new_entry(m, KEY_FILE, "0"));
}

static void make_sparse(Mutator *m, Pb__Graph *graph, size_t index) {
    Pb__SparseTensor *sparse = CREATE(m, sparse_tensor);
    const Pb__Tensor *dense = graph->initializer[index];
    sparse->dims = dense->dims;
    sparse->n_dims = dense->n_dims;
    sparse->values = some_tensor(m, dense->data_type, dense->name);
    sparse->indices = copy_message(m, sparse->values);
    refill(m, sparse->indices, DT_INT64);
    REMOVE(graph, initializer, index);
    APPEND(m, graph, sparse_initializer, sparse);
}

void change_tensor_storage(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    Pb__Tensor *tensor = PICK(m, tensor);
    if (graph->n_initializer && ONE_IN(m, 3))
        make_sparse(m, graph, below(m, graph->n_initializer));
    else if (tensor)
        make_external(m, tensor);
}

/* A NULL name stands for the size. */
static void set_dimension(Pb__Dimension *dimension, int64_t size, char *name) {
    dimension->dim_value = size;
    dimension->has_dim_value = !name;
    dimension->dim_param = name;
}

void change_declared_shape(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    void *root = graph->n_input && !ONE_IN(m, 8) ? (void *)graph->input[below(m, graph->n_input)]
                                                 : (void *)graph;
    if (graph->n_value_info && ONE_IN(m, 3))
        root = graph->value_info[below(m, graph->n_value_info)];
    Pb__TensorType *type = pick_message(m, root, &pb__tensor_type__descriptor);
    if (!type)
        return;
    if (!type->shape || ONE_IN(m, 12)) {
        type->shape = type->shape ? NULL : CREATE(m, shape);
        return;
    }
    Pb__Shape *shape = type->shape;
    size_t at = below(m, shape->n_dim), choice = shape->n_dim ? below(m, 8) : 0;
    if (choice == 0) {
        /* Now and then, to about the highest rank that we follow. */
        for (size_t count = ONE_IN(m, 8) ? 58 + below(m, 7) : 1; count--;) {
            INSERT(m, shape, dim, at, CREATE(m, dimension));
            set_dimension(shape->dim[at], 1, NULL);
        }
    } else if (choice == 1) {
        REMOVE(shape, dim, at);
    } else {
        set_dimension(shape->dim[at], other_integer(m, shape->dim[at]->dim_value),
                      choice < 4 ? some_dimension_name(m) : NULL);
    }
}

/* Sizes that had to agree still do. */
void change_size_everywhere(Mutator *m) {
    const Pb__Dimension *chosen = PICK(m, dimension);
    if (!chosen)
        return;
    Pb__Dimension old = *chosen;
    int64_t size = other_integer(m, old.dim_value);
    char *name = ONE_IN(m, 4) ? some_dimension_name(m) : NULL;
    Messages dimensions = FIND(m, m->model, dimension), tensors = FIND(m, m->model, tensor);
    for (size_t i = 0; i < dimensions.count; i++) {
        Pb__Dimension *dimension = dimensions.items[i];
        if (dimension->dim_value == old.dim_value &&
            same_string(dimension->dim_param, old.dim_param))
            set_dimension(dimension, size, name);
    }
    for (size_t i = 0; !name && size < 64 && i < tensors.count; i++) {
        Pb__Tensor *tensor = tensors.items[i];
        for (size_t j = 0; tensor->data_type != DT_INT64 && j < tensor->n_dims; j++) {
            if (tensor->dims[j] == old.dim_value) {
                tensor->dims[j] = size;
                refill(m, tensor, tensor->data_type);
            }
        }
    }
}

void change_dtype_everywhere(Mutator *m) {
    const Pb__TensorType *chosen = PICK(m, tensor_type);
    int old = chosen ? chosen->elem_type : DT_FLOAT, dtype = some_dtype(m);
    Messages types = FIND(m, m->model, tensor_type), tensors = FIND(m, m->model, tensor);
    for (size_t i = 0; i < types.count; i++)
        if (((Pb__TensorType *)types.items[i])->elem_type == old)
            SET((Pb__TensorType *)types.items[i], elem_type, dtype);
    for (size_t i = 0; i < tensors.count; i++)
        if (((Pb__Tensor *)tensors.items[i])->data_type == old)
            refill(m, tensors.items[i], dtype);
}

void make_input_constant(Mutator *m) {
    Pb__Graph *graph = m->model->graph;
    size_t at = below(m, graph->n_input);
    const Pb__Type *type = graph->n_input ? graph->input[at]->type : NULL;
    if (!type || !type->tensor_type)
        return;
    const Pb__Shape *shape = type->tensor_type->shape;
    Pb__Tensor *tensor = some_tensor(m, type->tensor_type->elem_type, graph->input[at]->name);
    tensor->n_dims = 0;
    for (size_t i = 0; shape && i < shape->n_dim; i++)
        APPEND(m, tensor, dims, shape->dim[i]->has_dim_value ? shape->dim[i]->dim_value : 2);
    refill(m, tensor, tensor->data_type);
    APPEND(m, graph, initializer, tensor);
    if (!ONE_IN(m, 8))
        REMOVE(graph, input, at);
}

void make_constant_input(Mutator *m) {
    Pb__Graph *graph = m->model->graph;
    if (!graph->n_initializer)
        return;
    size_t at = below(m, graph->n_initializer);
    const Pb__Tensor *tensor = graph->initializer[at];
    Pb__ValueInfo *input = CREATE(m, value_info);
    input->name = tensor->name;
    input->type = CREATE(m, type);
    Pb__TensorType *type = input->type->tensor_type = CREATE(m, tensor_type);
    SET(type, elem_type, tensor->data_type);
    type->shape = CREATE(m, shape);
    for (size_t i = 0; i < tensor->n_dims; i++) {
        APPEND(m, type->shape, dim, CREATE(m, dimension));
        set_dimension(type->shape->dim[i], tensor->dims[i], NULL);
    }
    APPEND(m, graph, input, input);
    REMOVE(graph, initializer, at);
}

void forget_declarations(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    graph->n_value_info = 0;
    for (size_t i = 0; i < graph->n_output; i++)
        graph->output[i]->type = NULL;
}

void forget_input_type(Mutator *m) {
    const Pb__Graph *graph = m->model->graph;
    Pb__ValueInfo *input = graph->n_input ? graph->input[below(m, graph->n_input)] : NULL;
    Pb__TensorType *type = pick_message(m, input, &pb__tensor_type__descriptor);
    if (type && ONE_IN(m, 4))
        type->elem_type = DT_UNKNOWN;
    else if (type)
        type->shape = NULL;
}
