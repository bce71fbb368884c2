/* Plays products with groups, rows by index or a gate: `list_tiles`, the kernels that fuse them, and the passes that
 * stand in for those. */
#include "cuda/abi/grouped.h"

#include <stdlib.h>

#include "cuda/abi/lowering.h"
#include "model.h"

int32_t *integers(const char *kernel, const void *array, int64_t count) {
    return count ? (int32_t *)device_bytes(kernel, (uintptr_t)array, 4 * (uint64_t)count) : NULL;
}

int64_t row_at(const int32_t *rows, int64_t row, uint32_t last_row) { return least((uint32_t)rows[row], last_row); }

void store_gated(const grid *d, int64_t batch, int64_t row, int64_t col, double gate, double other,
                 int32_t activation) {
    const number product = {.real = (activation && gate < 0 ? 0 : gate) * other};
    store_number(d->type, address(d, batch, row, col),
                 as_stored(d->type == TILEMM_F64 ? d->type : TILEMM_F32, product));
}

int64_t column_of_part(int32_t gate, int64_t cols, int64_t col, int part) {
    return gate == TILEMM_GATE_INTERLEAVED ? 2 * col + part : col + part * cols;
}

/* The model needs no list, so it only fills the list's memory, and counts the tiles. */
static void list_tiles(const char *kernel, const tm_listing *p) {
    const int32_t *ends = integers(kernel, p->ends, p->end_group);
    int32_t *bounds = integers(kernel, p->bounds, p->end_group - p->first_group + 1);
    const size_t list_bytes = (p->work_tiles + (size_t)1) * sizeof *p->list; /* the last entry is a counter */
    char *list = p->list ? device_bytes(kernel, (uintptr_t)p->list, list_bytes) : NULL;
    const epilogue out = p->sum_type ? of_epilogue(kernel, &p->out, 1, p->size, p->n) : (epilogue){0};
    if ((uintptr_t)p->list % alignof(tm_listed_tile)) violation(kernel, "the list is misaligned");
    if (list) memset(list, 0xff, list_bytes);
    if (!ends) return;
    int64_t bound = 0, tiles = 0;
    for (int group = 0; group < p->end_group; group++) {
        const int64_t end = most(bound, least(ends[group] - p->first_row, p->size));
        if (group >= p->first_group) {
            bounds[group - p->first_group] = (int32_t)bound;
            bounds[group - p->first_group + 1] = (int32_t)end;
            if (list) tiles += round_up(end - bound, p->tile_rows) / p->tile_rows * p->tile_cols;
        }
        bound = end;
    }
    if (tiles > p->work_tiles) violation(kernel, "%lld tiles do not fit a list of %u", (long long)tiles, p->work_tiles);
    for (int64_t index = bound * p->n; out.d.origin && index < p->size * p->n; index++)
        apply_epilogue(&out, 0, index / p->n, index % p->n, (number){0});
}

typedef struct {
    const char *kernel;
    const tm_planes_product *planes;
    const tm_hopper_extended *launch; /* all zeros for other kernels */
    const int32_t *rows;
    int64_t a_rows, b_cols;
    epilogue out;
} extended_product;

typedef struct {
    int64_t batch, first_row, end_row, first_k, depth;
} share;

/* Without `acc` it only checks the addresses. */
static void add_pass(const extended_product *of, tm_pass pass, share part, number *acc) {
    const tm_product *p = &of->planes->product;
    const int64_t batches = p->schedule.batch.value, depth = part.depth;
    const grid a = of_operand(of->kernel, p->a, pass.a * of->planes->a_plane_stride, batches, of->a_rows, p->k);
    const grid b = of_operand(of->kernel, p->b, pass.b * of->planes->b_plane_stride, batches, of->b_cols, p->k);
    if (!acc || !depth) return;
    number *rows = copy_rows(&a, part.batch, of->a_rows, part.first_k, depth),
           *columns = copy_rows(&b, part.batch, of->b_cols, part.first_k, depth);
    if (is_quantised_kernel(of->kernel)) {
        scale_rows(of->kernel, &of->launch->a_scales, rows, part.batch, of->a_rows, part.first_k, depth);
        scale_rows(of->kernel, &of->launch->b_scales, columns, part.batch, of->b_cols, part.first_k, depth);
    }
    for (int64_t row = part.first_row; row < part.end_row; row++) {
        const number *terms = rows + (of->rows ? row_at(of->rows, row, of->launch->last_row) : row) * depth;
        for (int64_t col = 0; col < of->b_cols; col++, acc++) {
            acc->integer = (int64_t)((uint64_t)acc->integer << pass.shift);
            for (int64_t k = 0; k < depth; k++) *acc = multiply_add(terms[k], columns[col * depth + k], *acc);
        }
    }
    free(rows);
    free(columns);
}

static void finish_row(const extended_product *of, int64_t batch, int64_t row, const number *acc) {
    const int64_t n = of->planes->product.n;
    for (int64_t col = 0; col < n && !of->launch->gate; col++) apply_epilogue(&of->out, batch, row, col, acc[col]);
    for (int64_t col = 0; col < n && of->launch->gate; col++) {
        double parts[2];
        for (int part = 0; part < 2; part++) {
            const int64_t of_b = column_of_part(of->launch->gate, n, col, part);
            parts[part] = of->out.alpha.real * acc[of_b].real + get(&of->out.bias, batch, row, of_b).real;
        }
        store_gated(&of->out.d, batch, row, col, parts[0], parts[1], of->launch->gate_activation);
    }
}

static share share_of(const tm_product *p, const int32_t *bounds, int64_t batch) {
    if (!bounds) return (share){batch, 0, p->m, 0, p->k};
    if (p->groups.list) return (share){batch, bounds[batch], bounds[batch + 1], 0, p->k};
    return (share){batch, 0, p->m, bounds[batch], bounds[batch + 1] - bounds[batch]};
}

void multiply_extended(const char *kernel, const tm_planes_product *planes, const tm_hopper_extended *launch) {
    static const tm_hopper_extended none;
    const tm_product *p = &planes->product;
    const int64_t batches = p->schedule.batch.value;
    extended_product of = {kernel, planes, .launch = launch ? launch : &none};
    of.a_rows = of.launch->rows ? of.launch->last_row + (int64_t)1 : p->m;
    of.b_cols = of.launch->gate ? 2 * p->n : p->n;
    of.out = of_epilogue(kernel, &p->out, batches, p->m, p->n);
    of_view(kernel, p->out.bias, batches, p->m, of.b_cols);
    if (of.launch->rows) of.rows = integers(kernel, of.launch->rows, p->m);
    if (p->schedule.splits.value > 1 || planes->group_start[2]) violation(kernel, "it cannot leave partial sums");
    if (of.launch->gate && (p->out.c.type || p->out.activation)) violation(kernel, "a gate takes no C or activation");
    if (p->groups.list)
        device_bytes(kernel, (uintptr_t)p->groups.list, p->schedule.work_tiles * sizeof *p->groups.list);
    const int32_t *bounds = p->groups.bounds ? integers(kernel, p->groups.bounds, batches + 1) : NULL;
    double_driver.unread_flags += p->meta.a.rows != NULL;
    for (int64_t batch = of.out.d.origin ? 0 : batches - 1; batch < batches; batch++) {
        const share part = share_of(p, bounds, batch);
        const int64_t count = (part.end_row - part.first_row) * of.b_cols;
        number *acc = of.out.d.origin && count ? allocate((size_t)count * sizeof *acc) : NULL;
        for (int pass = 0; pass < planes->group_start[1]; pass++) add_pass(&of, planes->passes[pass], part, acc);
        for (int64_t row = part.first_row; acc && row < part.end_row; row++)
            finish_row(&of, batch, row, acc + (row - part.first_row) * of.b_cols);
        free(acc);
    }
}

static void gather_rows(const char *kernel, const tm_gather_rows *p) {
    const int64_t m = p->pieces.down.value, batches = p->pieces.count / m / p->pieces.across.value;
    const int64_t bytes = (int64_t)p->unit_bytes * p->units;
    const grid from = of_view(kernel, p->from, batches, tm_quotient(p->last_row, p->block_rows) + 1, p->cols),
               to = of_view(kernel, p->to, batches, m, round_up(p->cols, TM_GATHERED_BYTES / bytes));
    const int32_t *rows = integers(kernel, p->rows, m);
    if (bytes != types[to.type].bytes || (p->to.col_stride && !(p->to.flags & TM_VECTORS)))
        violation(kernel, "the copy does not suit its pieces");
    for (int64_t index = 0; to.origin && index < batches * m * p->cols; index++) {
        const int64_t batch = index / p->cols / m, row = index / p->cols % m, col = index % p->cols;
        const int64_t source = tm_quotient((uint32_t)row_at(rows, row, p->last_row), p->block_rows);
        memcpy(address(&to, batch, row, col), address(&from, batch, source, col), (size_t)bytes);
    }
}

static void gate(const char *kernel, const tm_gate_parts *p) {
    const int64_t m = p->pieces.down.value, n = p->cols, batches = p->pieces.count / m / p->pieces.across.value;
    const grid parts = of_view(kernel, p->parts, batches, m, round_up(2 * n, 2 * (int64_t)TM_GATED_COLS)),
               d = of_view(kernel, p->d, batches, m, n);
    if (!(p->parts.flags & TM_VECTORS) || !strstr(kernel, types[parts.type].name))
        violation(kernel, "the parts are misaligned, or of another type");
    for (int64_t index = 0; d.origin && index < batches * m * n; index++) {
        const int64_t batch = index / n / m, row = index / n % m, col = index % n;
        store_gated(&d, batch, row, col, get(&parts, batch, row, column_of_part(p->gate, n, col, 0)).real,
                    get(&parts, batch, row, column_of_part(p->gate, n, col, 1)).real, p->activation);
    }
}

bool play_grouped_kernel(const char *name, const void *arguments) {
    if (strcmp(name, "list_tiles") == 0) {
        list_tiles(name, arguments);
    } else if (strcmp(name, "gather_rows") == 0) {
        gather_rows(name, arguments);
    } else if (starts_with(name, "gate_")) {
        gate(name, arguments);
    } else {
        return false;
    }
    return true;
}
