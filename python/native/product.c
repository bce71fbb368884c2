/* Turns numpy.matmul's vectors and broadcast batches into the library's one batch stride. */
#include "native.h"

/* Inserts an axis of size 1 so that `from_end` axes follow it. */
static void insert_axis(operand *array, int from_end) {
    int axis = array->dimensions++;
    for (; from_end > 0; from_end--, axis--) {
        array->shape[axis] = array->shape[axis - 1];
        array->strides[axis] = array->strides[axis - 1];
    }
    array->shape[axis] = 1;
    array->strides[axis] = 0;
}

/* Gives the array the output's number of axes, and its sizes in all but the last `own` of them. */
static bool broadcast(operand *array, const operand *out, int own) {
    if (array->dimensions > out->dimensions) return false;
    while (array->dimensions < out->dimensions) insert_axis(array, array->dimensions);
    for (int axis = 0; axis < out->dimensions - own; axis++) {
        if (array->shape[axis] != 1 && array->shape[axis] != out->shape[axis]) return false;
        if (array->shape[axis] == 1) array->strides[axis] = 0;
        array->shape[axis] = out->shape[axis];
    }
    return true;
}

/* Returns an operand that does not fit, or NULL. */
static const operand *align_axes(operand *operands) {
    operand *a = &operands[OPERAND_A], *b = &operands[OPERAND_B], *out = &operands[OPERAND_OUT];
    const bool row = a->dimensions == 1, column = b->dimensions == 1;
    if (!a->dimensions || !b->dimensions || out->dimensions + row + column < 2) return out;
    for (operand *array = &operands[OPERAND_C]; array <= out; array++) {
        if (!array->type) continue;
        if (!broadcast(array, out, 0)) return array;
        if (column) insert_axis(array, 0);
        if (row) insert_axis(array, 1);
    }
    if (row) insert_axis(a, 1);
    if (column) insert_axis(b, 0);
    if (!broadcast(a, out, 2)) return a;
    if (!broadcast(b, out, 2)) return b;
    const int rows = out->dimensions - 2, cols = rows + 1;
    const bool fit = a->shape[rows] == out->shape[rows] && b->shape[cols] == out->shape[cols];
    return fit && a->shape[cols] == b->shape[rows] ? NULL : out;
}

/* Each scale or zero has one element for each block of its factor, or one for all, in each direction. */
static const operand *align_scalings(operand *operands, const int64_t *blocks, tilemm_problem *problem) {
    const operand *out = &operands[OPERAND_OUT];
    for (int i = OPERAND_A_SCALE; i < SCALED_OPERAND_COUNT; i++) {
        operand *part = &operands[i];
        const bool is_b = i >= OPERAND_B_SCALE;
        const int64_t *sides = is_b ? blocks + 2 : blocks;
        if (!part->type) continue;
        if (!broadcast(part, out, 2)) return part;
        for (int side = 0, axis = out->dimensions - 2; side < 2; side++, axis++) {
            if (part->shape[axis] == 1) part->strides[axis] = 0;
            if (part->shape[axis] != 1 && part->shape[axis] != count_blocks(operands[is_b].shape[axis], sides[side]))
                return part;
        }
        tilemm_scaling *scaling = is_b ? &problem->b_scaling : &problem->a_scaling;
        scaling->block_rows = sides[0];
        scaling->block_cols = sides[1];
    }
    return NULL;
}

/* Makes a loop of each batch axis, merging one into the last where every operand runs on evenly. */
static void fold_batches(const operand *operands, product *laid_out) {
    const operand *out = &operands[OPERAND_OUT];
    laid_out->loops = 0;
    for (int axis = 0; axis < out->dimensions - 2; axis++) {
        const int64_t count = out->shape[axis];
        if (count == 1) continue;
        bool merges = laid_out->loops > 0;
        for (int i = 0; merges && i < laid_out->operand_count; i++)
            merges = !operands[i].type || laid_out->steps[laid_out->loops - 1][i] == operands[i].strides[axis] * count;
        if (!merges) laid_out->counts[laid_out->loops++] = 1;
        laid_out->counts[laid_out->loops - 1] *= count;
        for (int i = 0; i < laid_out->operand_count; i++)
            laid_out->steps[laid_out->loops - 1][i] = operands[i].type ? operands[i].strides[axis] : 0;
    }
}

static tilemm_matrix *matrix_of(tilemm_problem *problem, int index) {
    tilemm_matrix *matrices[SCALED_OPERAND_COUNT] = {&problem->a,
                                                     &problem->b,
                                                     &problem->c,
                                                     &problem->bias,
                                                     &problem->d,
                                                     &problem->a_scaling.scale,
                                                     &problem->a_scaling.zero,
                                                     &problem->b_scaling.scale,
                                                     &problem->b_scaling.zero};
    return matrices[index];
}

/* The longest loop becomes the library's batch. */
static void hand_over_longest_loop(product *laid_out) {
    int longest = 0;
    for (int loop = 1; loop < laid_out->loops; loop++)
        if (laid_out->counts[loop] >= laid_out->counts[longest]) longest = loop;
    laid_out->problem.batch = laid_out->counts[longest];
    laid_out->counts[longest] = 1;
    for (int i = 0; i < laid_out->operand_count; i++)
        matrix_of(&laid_out->problem, i)->batch_stride = laid_out->steps[longest][i];
}

static bool is_dense_vector(const operand *array) {
    return array->type == TILEMM_I32 && array->dimensions == 1 && (array->shape[0] < 2 || array->strides[0] == 1);
}

/* The groups become a batch. Groups of rows share the output, so its new axis has a stride of 0. */
static const operand *align_groups(operand *operands, const structure *form, tilemm_problem *problem) {
    static const int32_t no_group; /* an empty array may have no address */
    operand *a = &operands[OPERAND_A], *bias = &operands[OPERAND_BIAS], *out = &operands[OPERAND_OUT];
    const operand *ends = &form->ends, *rows = &form->rows;
    const bool along_k = operands[OPERAND_B].dimensions == 2;
    if (!is_dense_vector(ends)) return ends;
    if (rows->type && !is_dense_vector(rows)) return rows;
    if (a->dimensions != 2 || out->dimensions != 2 + along_k) return out;
    if (along_k && out->shape[0] != ends->shape[0]) return out;
    problem->ends = ends->shape[0] ? (const int32_t *)ends->data : &no_group;
    problem->flags |= along_k ? TILEMM_GROUPS_ALONG_K : 0;
    if (!along_k) {
        insert_axis(out, 2);
        out->shape[0] = ends->shape[0];
        if (bias->type && bias->dimensions == 2) insert_axis(bias, 1);
    }
    if (rows->type) {
        problem->rows = (const int32_t *)rows->data;
        problem->a_rows = a->shape[0];
        a->shape[0] = rows->shape[0];
    }
    return NULL;
}

/* Aligns the axes as for a plain product: with all of B's columns in the output, and A's rows already picked. */
static const operand *align_structure(operand *operands, const structure *form, tilemm_problem *problem) {
    operand *out = &operands[OPERAND_OUT];
    const int64_t widening = form->gate ? 2 : 1;
    if (operands[OPERAND_B].dimensions < 2 || !out->dimensions) return out;
    problem->gate = form->gate;
    out->shape[out->dimensions - 1] *= widening;
    const operand *misfit = form->ends.type ? align_groups(operands, form, problem) : NULL;
    if (!misfit) misfit = align_axes(operands);
    out->shape[out->dimensions - 1] /= widening;
    if (!misfit && form->ends.type && form->rows.type) operands[OPERAND_A].shape[1] = problem->a_rows;
    return misfit;
}

const operand *lay_out_product(operand *operands, const int64_t *blocks, const structure *form, product *laid_out) {
    tilemm_problem *problem = &laid_out->problem;
    operand *out = &operands[OPERAND_OUT];
    const operand *misfit = form ? align_structure(operands, form, problem) : align_axes(operands);
    if (!misfit && blocks) misfit = align_scalings(operands, blocks, problem);
    if (misfit) return misfit;
    laid_out->operand_count = blocks ? SCALED_OPERAND_COUNT : OPERAND_COUNT;
    const int rows = out->dimensions - 2, cols = rows + 1;
    problem->m = out->shape[rows];
    problem->k = operands[OPERAND_A].shape[cols];
    problem->n = out->shape[cols];
    problem->batch = 1;
    for (int i = 0; i < laid_out->operand_count; i++) {
        const operand *array = &operands[i];
        if (!array->type) continue;
        *matrix_of(problem, i) = (tilemm_matrix){.data = array->data,
                                                 .row_stride = array->strides[rows],
                                                 .col_stride = array->strides[cols],
                                                 .type = array->type,
                                                 .flags = array->flags | (array->device == HOST ? TILEMM_HOST : 0)};
    }
    if (problem->b.type == TILEMM_E2M1 && problem->b_scaling.scale.type) problem->b_scaling.scale.type = TILEMM_E8M0;
    fold_batches(operands, laid_out);
    if (laid_out->loops) hand_over_longest_loop(laid_out);
    if (problem->ends && !(problem->flags & TILEMM_GROUPS_ALONG_K)) out->shape[0] = 1; /* it is written once */
    return NULL;
}

typedef struct {
    uintptr_t first, end;
} byte_range;

static byte_range range_of(const operand *array) {
    const int64_t bytes = (int64_t)tilemm_type_size(array->type);
    byte_range range = {(uintptr_t)array->data, (uintptr_t)array->data + bytes};
    for (int axis = 0; axis < array->dimensions; axis++) {
        if (!array->shape[axis]) return (byte_range){0, 0};
        const int64_t reach = (array->shape[axis] - 1) * array->strides[axis] * bytes;
        *(reach < 0 ? &range.first : &range.end) += (uintptr_t)reach;
    }
    return range;
}

/* True unless each axis steps past all that the axes with smaller strides reach. */
static bool may_overlap_itself(const operand *array) {
    for (int axis = 0; axis < array->dimensions; axis++) {
        int64_t reach = 0;
        for (int other = 0; other < array->dimensions; other++)
            if (other != axis && llabs(array->strides[other]) <= llabs(array->strides[axis]))
                reach += (array->shape[other] - 1) * llabs(array->strides[other]);
        if (array->shape[axis] > 1 && llabs(array->strides[axis]) <= reach) return true;
    }
    return false;
}

static bool is_same_view(const operand *one, const operand *other) {
    return one->data == other->data && one->type == other->type && one->flags == other->flags &&
           one->shape[one->dimensions - 1] == other->shape[one->dimensions - 1] &&
           !memcmp(one->strides, other->strides, (size_t)one->dimensions * sizeof *one->strides);
}

bool is_output_apart(const operand *operands, int count) {
    const operand *out = &operands[OPERAND_OUT];
    const byte_range written = range_of(out);
    if (!written.end) return true;
    for (int i = 0; i < count; i++) {
        if (!operands[i].type || i == OPERAND_OUT || (i == OPERAND_C && is_same_view(&operands[i], out))) continue;
        const byte_range read = range_of(&operands[i]);
        if (read.first < written.end && written.first < read.end) return false;
    }
    return !may_overlap_itself(out);
}

static tilemm_status run_loops(tilemm_queue *queue, product *laid_out, allocator *memory, int loop) {
    if (loop == laid_out->loops) return multiply_in_workspace(queue, &laid_out->problem, memory);
    const int64_t count = laid_out->counts[loop];
    for (int64_t index = 1; index <= count; index++) {
        const tilemm_status status = run_loops(queue, laid_out, memory, loop + 1);
        if (status != TILEMM_OK) return status;
        for (int i = 0; i < laid_out->operand_count; i++)
            matrix_of(&laid_out->problem, i)->offset += laid_out->steps[loop][i] * (index < count ? 1 : 1 - count);
    }
    return TILEMM_OK;
}

tilemm_status run_product(tilemm_queue *queue, product *laid_out, allocator *memory) {
    if (!laid_out->problem.m || !laid_out->problem.n) laid_out->loops = 0;
    return run_loops(queue, laid_out, memory, 0);
}
