#include "cures/mosaic.h"
#include "passes/passes.h"

enum { MAX_CHAIN = 8, MAX_BLOCK = 1 << 10 };

static void note_maker(const Target *target, Node *node, Mosaic *mosaic) {
    mosaic->is_in_the_way |= effect_on(target, node) != EFFECT_NONE;
}

/* Once the image and the block are set. */
static bool make_places(Mosaic *mosaic) {
    int64_t depth = fixed_size(mosaic->image, 1);
    mosaic->area = 1;
    for (int i = 0; i < mosaic->spatial; i++) {
        if (mosaic->block[i] < 1 || mosaic->block[i] > MAX_BLOCK)
            return false;
        mosaic->area *= mosaic->block[i];
        mosaic->end[i] = INT64_MAX;
    }
    if (depth < 1 || depth > mosaic->channels || depth * mosaic->area != mosaic->channels)
        return false;
    mosaic->places = NEW_ARRAY(mosaic->image->graph->ir->space.scratch, int64_t, mosaic->channels);
    return mosaic->area > 1;
}

/* One input of the Concat: pixel `i` is pixel `start` + `i` * `step` of the image. */
typedef struct Phase {
    int64_t start[MAX_SPATIAL], step[MAX_SPATIAL];
} Phase;

/* As written, since on a dynamic axis the clamped one is no number. */
static bool read_start(const Node *slice, int axis, SliceAxis clamped, int64_t *start) {
    Ints starts = node_list(slice, "starts", 1), axes = node_list(slice, "axes", 3);
    if (dim_value(clamped.start, start))
        return true;
    for (int i = 0; i < starts.count; i++)
        if (axis_within(ints_at(axes, i, i), in_rank(slice, 0)) == axis)
            return (*start = starts.items[i]) >= 0;
    return false;
}

static bool read_slice(Node *slice, int spatial, Phase *cut) {
    SliceAxis axes[MAX_RANK];
    if (!slice_axes(slice, axes))
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (axes[axis].step != 1 || !dim_equal(axes[axis].length, in_dim(slice, 0, axis)))
            return false;
    for (int i = 0; i < spatial; i++) {
        cut->step[i] = axes[i + 2].step;
        if (!read_start(slice, i + 2, axes[i + 2], &cut->start[i]))
            return false;
    }
    return true;
}

/* What a Slice with a step becomes before opset 10. */
static bool read_gather(const Node *gather, Phase *cut) {
    Ints positions = value_ints(node_input(gather, 1));
    int i = front_axis_of(gather) - 2;
    if (i < 0 || positions.count < 2)
        return false;
    cut->start[i] = positions.items[0];
    cut->step[i] = common_step(positions);
    return true;
}

static Node *cutter_of(const Value *part) {
    return value_made_by(part, OP_Slice) || value_made_by(part, OP_Gather) ? part->producer : NULL;
}

static bool read_phase(const Target *target, const Value *part, Mosaic *mosaic, Phase *phase) {
    const Phase whole = {.step = {1, 1, 1}};
    *phase = whole;
    for (int links = 0; part != mosaic->image; links++) {
        Node *cutter = cutter_of(part);
        Phase cut = whole;
        if (!cutter || links == MAX_CHAIN || in_rank(cutter, 0) != mosaic->spatial + 2 ||
            !(cutter->op == OP_Slice ? read_slice(cutter, mosaic->spatial, &cut)
                                     : read_gather(cutter, &cut)))
            return false;
        for (int i = 0; i < mosaic->spatial; i++) {
            if (cut.step[i] < 1 || cut.step[i] > MAX_BLOCK / phase->step[i] ||
                cut.start[i] > INT32_MAX)
                return false;
            phase->start[i] = cut.start[i] + phase->start[i] * cut.step[i];
            phase->step[i] *= cut.step[i];
        }
        note_maker(target, cutter, mosaic);
        part = node_input(cutter, 0);
    }
    return true;
}

/* The parts have one length, or else the Concat fails. So if the last pixel of a block is taken up
 * to the end of the axis, every whole block is; and if the first is too, nothing is left over. */
static bool find_end(const Node *concat, const Phase *phases, Mosaic *mosaic, int i) {
    Dim size = mosaic->image->type.dims[i + 2];
    int64_t block = mosaic->block[i], start = mosaic->start[i], length;
    bool first_runs_on = false, last_runs_on = false;
    for (int part = 0; part < concat->input_count; part++) {
        Dim rest = dim_max_int(dim_add_int(size, -phases[part].start[i]), 0);
        if (dim_equal(in_dim(concat, part, i + 2),
                      dim_div_int(dim_add_int(rest, block - 1), block))) {
            first_runs_on |= phases[part].start[i] == start;
            last_runs_on |= phases[part].start[i] == start + block - 1;
        }
    }
    if (dim_value(in_dim(concat, 0, i + 2), &length))
        return checked_mul(length, block, &length) && checked_add(start, length, &mosaic->end[i]);
    mosaic->end[i] = first_runs_on ? INT64_MAX : -1;
    return last_runs_on;
}

static bool place_phases(const Node *concat, const Phase *phases, Mosaic *mosaic) {
    bool *is_taken = NEW_ARRAY(node_ir(concat)->space.scratch, bool, concat->input_count);
    for (int i = 0; i < mosaic->spatial; i++) {
        mosaic->block[i] = phases[0].step[i];
        mosaic->start[i] = INT64_MAX;
        for (int part = 0; part < concat->input_count; part++)
            mosaic->start[i] = min_int(mosaic->start[i], phases[part].start[i]);
    }
    if (!make_places(mosaic) || mosaic->area != concat->input_count)
        return false;
    int64_t depth = mosaic->channels / mosaic->area;
    for (int part = 0; part < concat->input_count; part++) {
        int64_t position = 0;
        for (int i = 0; i < mosaic->spatial; i++) {
            int64_t offset = phases[part].start[i] - mosaic->start[i];
            if (phases[part].step[i] != mosaic->block[i] || offset >= mosaic->block[i])
                return false;
            position = position * mosaic->block[i] + offset;
        }
        if (is_taken[position])
            return false;
        is_taken[position] = true;
        for (int64_t channel = 0; channel < depth; channel++)
            mosaic->places[part * depth + channel] = channel * mosaic->area + position;
    }
    for (int i = 0; i < mosaic->spatial; i++)
        if (!find_end(concat, phases, mosaic, i))
            return false;
    return true;
}

/* The image is the nearest value that all the parts are cut from. */
static bool read_concat(const Target *target, Node *concat, Mosaic *mosaic) {
    Phase *phases = NEW_ARRAY(node_ir(concat)->space.scratch, Phase, concat->input_count);
    const Node *cutter = cutter_of(node_input(concat, 0));
    if (axis_within(node_int(concat, "axis", 0), mosaic->spatial + 2) != 1)
        return false;
    for (int links = 0; cutter && links < MAX_CHAIN; links++) {
        int part = 0;
        mosaic->image = node_input(cutter, 0);
        while (part < concat->input_count &&
               read_phase(target, node_input(concat, part), mosaic, &phases[part]))
            part++;
        if (part == concat->input_count)
            return place_phases(concat, phases, mosaic);
        cutter = cutter_of(mosaic->image);
    }
    return false;
}

static bool read_space_to_depth(const Target *target, Node *node, Mosaic *mosaic) {
    mosaic->image = node_input(node, 0);
    mosaic->block[0] = mosaic->block[1] = node_int(node, "blocksize", 0);
    if (mosaic->spatial != 2 || !make_places(mosaic))
        return false;
    int64_t depth = mosaic->channels / mosaic->area;
    bool is_crd = node_string_is(node, "mode", "DCR", "CRD");
    for (int64_t i = 0; i < mosaic->channels; i++)
        mosaic->places[i] = is_crd ? i : i % depth * mosaic->area + i / depth;
    note_maker(target, node, mosaic);
    return true;
}

/* The axes that a Transpose writes, each with the distance of its elements in what it reads. */
typedef struct Strides {
    Dim sizes[MAX_RANK], distances[MAX_RANK];
    int count;
} Strides;

static Strides read_strides(const Node *transpose) {
    Strides strides = {0};
    Ints order = transpose_order(transpose);
    const Dim *dims = in_type(transpose, 0)->dims;
    for (int i = 0; i < order.count; i++) {
        int axis = (int)order.items[i];
        strides.sizes[strides.count] = dims[axis];
        strides.distances[strides.count] =
            dim_product(node_ir(transpose)->dims, dims + axis + 1, order.count - axis - 1);
        strides.count += !dim_is(dims[axis], 1);
    }
    return strides;
}

/* Takes the innermost `size` elements off, if they lie this far apart. */
static bool peel(Strides *strides, Dim size, Dim distance) {
    int last = strides->count - 1;
    if (dim_is(size, 1))
        return true;
    if (last < 0 || !dim_equal(strides->distances[last], distance))
        return false;
    Dim rest = dim_equal(strides->sizes[last], size) ? NULL : dim_div(strides->sizes[last], size);
    if (rest && !dim_equal(dim_mul(rest, size), strides->sizes[last]))
        return false;
    strides->count -= dim_equal(strides->sizes[last], size);
    strides->sizes[last] = rest;
    strides->distances[last] = dim_mul(distance, size);
    return true;
}

/* The reshapes keep the number of elements, so the blocks divide the axes evenly. */
static bool find_blocks(const Value *value, Mosaic *mosaic) {
    const Type *image = &mosaic->image->type;
    if (!type_has_rank(image, mosaic->spatial + 2) ||
        !dim_equal(image->dims[0], value->type.dims[0]))
        return false;
    for (int i = 0; i < mosaic->spatial; i++) {
        int64_t block = 1, most = min_int(mosaic->channels, MAX_BLOCK);
        while (block <= most &&
               (mosaic->channels % block ||
                !dim_equal(dim_div_int(image->dims[i + 2], block), value->type.dims[i + 2])))
            block++;
        mosaic->block[i] = block;
    }
    return make_places(mosaic);
}

/* A channel's number has a digit for each axis of the block and one for the image's channel. */
static bool place_digits(const Node *transpose, const Value *value, Mosaic *mosaic) {
    struct {
        int64_t size, weight;
        Dim distance;
    } digits[MAX_SPATIAL + 1];
    Strides strides = read_strides(transpose);
    Dim distance = dim_of(transpose, 1);
    int64_t weight = 1, placed = 1;
    for (int i = mosaic->spatial; i >= 0; i--) {
        digits[i].size = i ? mosaic->block[i - 1] : mosaic->channels / mosaic->area;
        digits[i].weight = weight;
        digits[i].distance = distance;
        weight *= digits[i].size;
        distance = dim_mul_int(distance, digits[i].size);
        if (i && !peel(&strides, value->type.dims[i + 1], distance))
            return false;
        distance = dim_mul(distance, value->type.dims[i + 1]);
    }
    for (int round = 0; round <= mosaic->spatial; round++)
        for (int i = 0; i <= mosaic->spatial; i++) {
            if (!peel(&strides, dim_of(transpose, digits[i].size), digits[i].distance))
                continue;
            for (int64_t at = placed; at < placed * digits[i].size; at++)
                mosaic->places[at] = mosaic->places[at - placed] + digits[i].weight;
            placed *= digits[i].size;
            digits[i].size = 1;
        }
    return placed == mosaic->channels && strides.count <= 1;
}

static bool read_unshuffle(const Target *target, Value *value, Mosaic *mosaic) {
    Value *at = value;
    for (int links = 0; reshaping_producer(at) && links < MAX_CHAIN; links++) {
        note_maker(target, at->producer, mosaic);
        at = node_input(at->producer, 0);
    }
    Node *transpose = value_made_by(at, OP_Transpose);
    if (!transpose || in_rank(transpose, 0) < 0)
        return false;
    note_maker(target, transpose, mosaic);
    at = node_input(transpose, 0);
    for (int links = 0; at && reshaping_producer(at) && links < MAX_CHAIN; links++) {
        note_maker(target, at->producer, mosaic);
        mosaic->image = at = node_input(at->producer, 0);
        if (at && find_blocks(value, mosaic))
            return place_digits(transpose, value, mosaic);
    }
    return false;
}

bool read_mosaic(const Target *target, Value *value, Mosaic *mosaic) {
    *mosaic = (Mosaic){.spatial = value->type.rank - 2, .channels = fixed_size(value, 1)};
    if (mosaic->channels < 2 || mosaic->channels > MAX_TABLE_ELEMENTS || mosaic->spatial < 1 ||
        mosaic->spatial > MAX_SPATIAL)
        return false;
    if (value_made_by(value, OP_Concat))
        return read_concat(target, value->producer, mosaic);
    if (value_made_by(value, OP_SpaceToDepth))
        return read_space_to_depth(target, value->producer, mosaic);
    return reshaping_producer(value) && read_unshuffle(target, value, mosaic);
}

Value *build_covered_part(Builder *b, const Mosaic *mosaic) {
    Value *x = mosaic->image;
    for (int i = 0; i < mosaic->spatial; i++) {
        x = cut_span(b, x, i + 2, mosaic->start[i],
                     mosaic->end[i] < 0 ? INT64_MAX : mosaic->end[i]);
        if (mosaic->end[i] < 0) {
            Value *block = count_of(b, mosaic->block[i]);
            Value *blocks = count_quotient(b, build_size(b, x, i + 2), block);
            x = slice_between(b, x, i + 2, count_of(b, 0), count_product(b, blocks, block));
        }
    }
    return x;
}
