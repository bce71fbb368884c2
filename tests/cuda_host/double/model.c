/* Plays each kernel from its arguments alone, ignoring tiles. It is right for any integers, and for floats that the
 * first plane holds exactly; the only activation is ReLU. */
#include "model.h"

#include <stdlib.h>

static grid checked(const char *kernel, const void *data, int32_t type, uint32_t flags, const int64_t strides[3],
                    const int64_t sizes[3]) {
    grid made = {NULL, (tilemm_type)type, flags & TILEMM_CONJUGATE, {strides[0], strides[1], strides[2]}};
    if (type == TILEMM_ABSENT) return made;
    const int64_t bytes = types[type].bytes;
    int64_t low = 0, high = 1;
    for (int axis = 0; axis < 3; axis++) {
        *(strides[axis] < 0 ? &low : &high) += (sizes[axis] - 1) * strides[axis];
        if (flags & TM_VECTORS && sizes[axis] > 1 && strides[axis] != 1 && strides[axis] * bytes % 16 != 0)
            violation(kernel, "a stride of %lld does not suit vectors", (long long)strides[axis]);
    }
    if ((uintptr_t)data % (uintptr_t)(flags & TM_VECTORS ? 16 : least(bytes, 8)) != 0)
        violation(kernel, "misaligned data");
    char *lowest = device_bytes(kernel, (uintptr_t)data + (uint64_t)(low * bytes), (uint64_t)((high - low) * bytes));
    made.origin = lowest ? lowest - low * bytes : NULL;
    return made;
}

grid of_operand(const char *kernel, tm_operand x, int64_t skipped, int64_t batch, int64_t mn_size, int64_t k) {
    return checked(kernel, (const void *)((uintptr_t)x.data + (uint64_t)(skipped * types[x.type].bytes)), x.type,
                   x.flags, (int64_t[]){x.batch_stride, x.mn_stride, x.k_stride}, (int64_t[]){batch, mn_size, k});
}

grid of_view(const char *kernel, tm_view x, int64_t batch, int64_t m, int64_t n) {
    return checked(kernel, x.data, x.type, x.flags, (int64_t[]){x.batch_stride, x.row_stride, x.col_stride},
                   (int64_t[]){batch, m, n});
}

char *address(const grid *x, int64_t batch, int64_t row, int64_t column) {
    return x->origin + types[x->type].bytes * (batch * x->strides[0] + row * x->strides[1] + column * x->strides[2]);
}

number get(const grid *x, int64_t batch, int64_t row, int64_t column) {
    if (!x->origin) return (number){0};
    number value = load_number(x->type, address(x, batch, row, column));
    if (x->conjugated) value.imag = -value.imag;
    return value;
}

/* Gives a b + c. */
number multiply_add(number a, number b, number c) {
    return (number){a.real * b.real - a.imag * b.imag + c.real, a.real * b.imag + a.imag * b.real + c.imag,
                    (int64_t)((uint64_t)a.integer * (uint64_t)b.integer + (uint64_t)c.integer)};
}

static number integer(uint64_t value) { return (number){.real = 1, .integer = (int64_t)value}; }

static number factor(tm_factor value, tilemm_type type) {
    return load_number(types[type].bytes == 2 ? TILEMM_F32 : type, &value);
}

epilogue of_epilogue(const char *kernel, const tm_epilogue *out, int64_t batch, int64_t m, int64_t n) {
    const tilemm_type type = (tilemm_type)out->d.type;
    return (epilogue){of_view(kernel, out->c, batch, m, n),
                      of_view(kernel, out->d, batch, m, n),
                      of_view(kernel, out->bias, batch, m, n),
                      factor(out->alpha, type),
                      factor(out->beta, type),
                      out->activation == TILEMM_ACTIVATION_RELU};
}

void apply_epilogue(const epilogue *out, int64_t batch, int64_t row, int64_t column, number sum) {
    const number added = multiply_add(out->beta, get(&out->c, batch, row, column), get(&out->bias, batch, row, column));
    number value = as_stored(out->d.type, multiply_add(out->alpha, sum, added));
    if (out->relu && (value.real < 0 || value.integer < 0)) value = (number){0};
    store_number(out->d.type, address(&out->d, batch, row, column), value);
}

static void check_meta(const char *kernel, tm_operand_meta meta, int64_t batch, int64_t mn_size) {
    if (meta.rows)
        device_bytes(kernel, (uintptr_t)meta.rows,
                     sizeof *meta.rows * (uint64_t)((batch - 1) * meta.batch_stride + mn_size));
}

/* Plane `plane` of a value: its signed digit, or for floats all of it in the first plane. */
static number plane_of(number value, int plane) {
    uint64_t rest = (uint64_t)value.integer;
    for (int digit = 0; digit < plane; digit++) rest = (rest - (uint64_t)(int8_t)rest) >> 8;
    return (number){plane == 0 ? value.real : 0, plane == 0 ? value.imag : 0, (int8_t)rest};
}

/* A complex element becomes two of k; one of B also becomes two rows, for the real and the imaginary result. */
static void put_complex(const grid *to, int64_t batch, int64_t mn, int64_t k, number value, bool is_b) {
    const double parts[2][2] = {{value.real, is_b ? -value.imag : value.imag}, {value.imag, value.real}};
    for (int side = 0; side <= is_b; side++)
        for (int part = 0; part < 2; part++)
            store_number(to->type, address(to, batch, is_b ? 2 * mn + side : mn, 2 * k + part),
                         (number){.real = parts[side][part]});
}

static void pack(const char *kernel, const tm_pack *arguments, bool is_b) {
    const tm_pack_operand *job = &arguments->operands[is_b];
    if (job->from.flags & TILEMM_PACKED && !job->from.type) {
        device_bytes(kernel, (uintptr_t)job->from.data, sizeof(tm_summary));
        check_meta(kernel, is_b ? arguments->meta.b : arguments->meta.a, job->batch, job->mn_size);
    }
    if (job->to_pack.blocks == 0) return;
    const bool copies = strstr(kernel, "copy") != NULL, splits_complex = !copies && types[job->from.type].is_complex;
    const int planes = copies                     ? 1
                       : strstr(kernel, "digits") ? types[job->from.type].bytes
                                                  : kernel[strlen(kernel) - 1] - '0';
    const grid from = of_operand(kernel, job->from, 0, job->batch, job->mn_size, job->k);
    check_meta(kernel, is_b ? arguments->meta.b : arguments->meta.a, job->batch, job->mn_size);
    for (int plane = 0; plane < planes; plane++) {
        const grid to = of_operand(kernel, job->to, plane * job->plane_stride, job->batch,
                                   job->mn_size * (splits_complex && is_b ? 2 : 1), job->k * (splits_complex ? 2 : 1));
        for (int64_t index = 0; to.origin && index < job->batch * job->mn_size; index++)
            for (int64_t batch = index / job->mn_size, mn = index % job->mn_size, k = 0; k < job->k; k++)
                if (copies)
                    memcpy(address(&to, batch, mn, k), address(&from, batch, mn, k), (size_t)types[to.type].bytes);
                else if (splits_complex)
                    put_complex(&to, batch, mn, k, plane_of(get(&from, batch, mn, k), plane), is_b);
                else
                    store_number(to.type, address(&to, batch, mn, k), plane_of(get(&from, batch, mn, k), plane));
    }
}

number *copy_rows(const grid *x, int64_t batch, int64_t mn_size, int64_t first_k, int64_t depth) {
    number *values = allocate((size_t)(mn_size * depth) * sizeof *values);
    for (int64_t mn = 0; mn < mn_size; mn++)
        for (int64_t k = 0; k < depth; k++) values[mn * depth + k] = get(x, batch, mn, first_k + k);
    return values;
}

/* Without `accumulators` it only checks the addresses. */
static void add_pass(const char *kernel, const tm_planes_product *planes, const tm_hopper_extended *scaled,
                     tm_pass pass, tm_work_tile tile, number *acc) {
    const tm_product *p = &planes->product;
    const int64_t batches = p->schedule.batch.value, first_k = tile.split * p->schedule.slice_k;
    const int64_t depth = least(p->schedule.slice_k, p->k - first_k);
    if (depth <= 0) violation(kernel, "slice %u of k is empty", tile.split);
    const grid a = of_operand(kernel, p->a, pass.a * planes->a_plane_stride, batches, p->m, p->k);
    const grid b = of_operand(kernel, p->b, pass.b * planes->b_plane_stride, batches, p->n, p->k);
    if (!acc) return;
    number *rows = copy_rows(&a, tile.batch, p->m, first_k, depth),
           *columns = copy_rows(&b, tile.batch, p->n, first_k, depth);
    if (scaled) {
        scale_rows(kernel, &scaled->a_scales, rows, tile.batch, p->m, first_k, depth);
        scale_rows(kernel, &scaled->b_scales, columns, tile.batch, p->n, first_k, depth);
    }
    for (int64_t index = 0; index < p->m * p->n; index++) {
        const number *row = rows + index / p->n * depth, *column = columns + index % p->n * depth;
        number sum = multiply_add(acc[index], integer((uint64_t)1 << pass.shift), (number){0});
        for (int64_t k = 0; k < depth; k++) sum = multiply_add(row[k], column[k], sum);
        acc[index] = sum;
    }
    free(rows);
    free(columns);
}

static tm_planes_product with_slices_joined(tm_planes_product planes) {
    tm_schedule *schedule = &planes.product.schedule;
    schedule->work_tiles /= schedule->splits.value;
    schedule->slice_k *= schedule->splits.value;
    schedule->splits = tm_make_divisor(1);
    return planes;
}

/* `scaled` is NULL unless the kernel is a quantised one. */
static void multiply(const char *kernel, const tm_planes_product *given, const tm_hopper_extended *scaled) {
    if (strstr(kernel, "_residues_")) {
        multiply_residues(kernel, given);
        return;
    }
    if (given->product.groups.bounds) {
        multiply_extended(kernel, given, NULL);
        return;
    }
    const tm_planes_product played = given->product.schedule.reduces_in_cluster ? with_slices_joined(*given) : *given;
    const tm_planes_product *planes = &played;
    const tm_product *p = &planes->product;
    const int64_t slices = p->schedule.work_tiles / p->schedule.tiles.value;
    double_driver.unread_flags += p->meta.a.rows != NULL;
    const epilogue out = of_epilogue(kernel, &p->out, slices, p->m, p->n);
    for (int64_t slice = out.d.origin ? 0 : slices - 1; slice < slices; slice++) {
        const tm_work_tile tile = tm_locate(&p->schedule, (uint32_t)slice * p->schedule.tiles.value);
        number *acc = out.d.origin ? allocate((size_t)(p->m * p->n) * sizeof *acc) : NULL;
        for (int pass = planes->group_start[tile.group]; pass < planes->group_start[tile.group + 1]; pass++)
            add_pass(kernel, planes, scaled, planes->passes[pass], tile, acc);
        for (int64_t index = 0; acc && index < p->m * p->n; index++)
            apply_epilogue(&out, tile.out_batch, index / p->n, index % p->n, acc[index]);
        free(acc);
    }
}

/* The map must show TMA the same elements as the strides beside it. */
static void check_map(const char *kernel, const tm_tensor_map *opaque, const void *data, int32_t type,
                      const int64_t sizes[3], const int64_t strides[2]) {
    tensor_map map;
    memcpy(&map, opaque, sizeof map);
    bool same = map.magic == TENSOR_MAP_MAGIC && map.address == (uintptr_t)data &&
                map.element_bytes == (uint64_t)types[type].bytes;
    for (int axis = 0; axis < 3; axis++)
        same =
            same && map.sizes[axis] == (uint64_t)sizes[axis] &&
            (axis == 0 || sizes[axis] == 1 || map.strides[axis - 1] == (uint64_t)strides[axis - 1] * map.element_bytes);
    if (!same) violation(kernel, "a tensor map disagrees with its operand");
}

static void check_cp_async(const char *kernel, const tm_operand *x, int64_t row_length, int multicast_width) {
    const bool k_major = x->flags & TM_K_MAJOR;
    const int64_t counts = row_length | x->batch_stride | (k_major ? x->mn_stride : x->k_stride);
    if ((k_major ? x->k_stride : x->mn_stride) != 1 || (uintptr_t)x->data % 4 != 0 ||
        counts % 4 * types[x->type].bytes % 4 != 0 || multicast_width != 1)
        violation(kernel, "an operand that cannot be loaded by cp.async");
}

/* A map whose boxes may end early has a layer for each row, and one more. */
static void check_ragged_map(const char *kernel, const tm_tensor_map *opaque, const void *data, int32_t type,
                             int64_t inner, int64_t rows, int64_t stride) {
    tensor_map map;
    memcpy(&map, opaque, sizeof map);
    if (rows == 1 && !stride) stride = (int64_t)map.strides[0] / types[type].bytes;
    check_map(kernel, opaque, data, type, (int64_t[]){inner, (int64_t)map.sizes[1], rows + 1},
              (int64_t[]){stride, stride});
}

/* `extended` is NULL unless the kernel is a grouped one. */
static void check_operand_map(const char *kernel, const tm_hopper_product *launch, const tm_hopper_extended *extended,
                              bool is_b) {
    const tm_product *p = &launch->planes.product;
    const tm_operand *x = is_b ? &p->b : &p->a;
    const tm_tensor_map *opaque = is_b ? launch->b_maps : launch->a_maps;
    const int64_t mn_size = is_b ? p->n << (extended && extended->gate) : p->m,
                  plane_stride = is_b ? launch->planes.b_plane_stride : launch->planes.a_plane_stride;
    const int64_t per_batch = (is_b ? launch->b_fetch : launch->a_fetch).layers_per_batch;
    const bool k_major = x->flags & TM_K_MAJOR;
    if (extended && extended->rows && !is_b) {
        if (!k_major || !(x->flags & TM_VECTORS)) violation(kernel, "rows that cannot be gathered");
        return;
    }
    if (!(x->flags & TM_VECTORS)) {
        check_cp_async(kernel, x, k_major ? p->k : mn_size, (is_b ? launch->b_fetch : launch->a_fetch).multicast_width);
        return;
    }
    tensor_map map;
    memcpy(&map, opaque, sizeof map);
    if (p->groups.bounds && !p->groups.list) {
        const int64_t planes = ((int64_t)map.sizes[2] - 1) / p->k;
        if (k_major || (planes > 1 && plane_stride != p->k * x->k_stride)) violation(kernel, "groups cannot cut its k");
        check_ragged_map(kernel, opaque, x->data, x->type, mn_size, planes * p->k, x->k_stride);
        return;
    }
    const int64_t layers = per_batch ? per_batch * p->schedule.batch.value : (int64_t)map.sizes[2];
    if (!per_batch != !x->batch_stride || (k_major ? x->k_stride : x->mn_stride) != 1)
        violation(kernel, "strides that no map has");
    check_map(
        kernel, opaque, x->data, x->type, (int64_t[]){k_major ? p->k : mn_size, k_major ? mn_size : p->k, layers},
        (int64_t[]){k_major ? x->mn_stride : x->k_stride, per_batch ? x->batch_stride / per_batch : plane_stride});
}

static void multiply_through_maps(const char *kernel, const tm_hopper_product *launch) {
    for (const tm_sample *sample = launch->samples; sample < launch->samples + 2; sample++)
        if (sample->first)
            checked(kernel, sample->first, TILEMM_F32, 0, (int64_t[]){sample->step, 0, 0}, (int64_t[]){32, 1, 1});
    const tm_product *p = &launch->planes.product;
    const tm_hopper_extended *extended = strstr(kernel, "_grouped") ? (const tm_hopper_extended *)launch : NULL;
    check_operand_map(kernel, launch, extended, false);
    check_operand_map(kernel, launch, extended, true);
    const tm_view *d = &p->out.d;
    if (launch->d_map.opaque[0] == TENSOR_MAP_MAGIC && p->groups.list)
        check_ragged_map(kernel, &launch->d_map, d->data, d->type, p->n, p->m, d->row_stride);
    else if (launch->d_map.opaque[0] == TENSOR_MAP_MAGIC && !(d->flags & TM_VECTORS) && d->row_stride == 1)
        check_map(kernel, &launch->d_map, d->data, d->type,
                  (int64_t[]){p->m, p->n, p->schedule.work_tiles / p->schedule.tiles.value},
                  (int64_t[]){d->col_stride, d->batch_stride});
    else if (launch->d_map.opaque[0] == TENSOR_MAP_MAGIC)
        check_map(kernel, &launch->d_map, d->data, d->type,
                  (int64_t[]){p->n, p->m, p->schedule.work_tiles / p->schedule.tiles.value},
                  (int64_t[]){d->row_stride, d->batch_stride});
    const tm_hopper_extended *scaled = is_quantised_kernel(kernel) ? (const tm_hopper_extended *)launch : NULL;
    if (scaled) check_scales(kernel, scaled);
    if (extended && (p->groups.bounds || extended->rows || extended->gate))
        multiply_extended(kernel, &launch->planes, extended);
    else
        multiply(kernel, &launch->planes, scaled);
}

static void splitk_reduce(const char *kernel, const tm_reduce *p) {
    const int groups = strstr(kernel, "digits") ? TM_MAX_GROUPS : 1;
    const grid partials = of_view(kernel, p->partials, p->batch * p->splits * groups, p->m, p->n);
    const epilogue out = of_epilogue(kernel, &p->out, p->batch, p->m, p->n);
    for (int64_t index = 0; partials.origin && index < p->batch * p->m * p->n; index++) {
        const int64_t batch = index / p->n / p->m, row = index / p->n % p->m, column = index % p->n;
        number sum = {0};
        for (int slice = 0; slice < p->splits * groups; slice++)
            sum = multiply_add(get(&partials, slice * p->batch + batch, row, column),
                               integer((uint64_t)1 << 8 * (groups - 1 - slice / p->splits)), sum);
        apply_epilogue(&out, batch, row, column, sum);
    }
}

/* The model's planes hold everything, so there is nothing to fix up. */
static void fix_up(const char *kernel, const tm_product *p) {
    const int64_t batch = p->schedule.batch.value;
    of_operand(kernel, p->a, 0, batch, p->m, p->k);
    of_operand(kernel, p->b, 0, batch, p->n, p->k);
    of_epilogue(kernel, &p->out, batch, p->m, p->n);
    check_meta(kernel, p->meta.a, batch, p->m);
    check_meta(kernel, p->meta.b, batch, p->n);
    double_driver.unread_flags--;
}

/* The counts start afresh unless they are kept. By the time of a verdict, each row must have been counted once. */
static void count_rows(const char *kernel, const tm_pack *p, bool classifies, bool gives_verdict) {
    static _Thread_local int64_t counted[2];
    char *meta = device_bytes(kernel, (uintptr_t)p->meta.summary, 4 * (uint64_t)p->meta_words);
    if (meta && !classifies && !gives_verdict)
        memset(meta + 4 * p->first_word, 0, 4 * (size_t)(p->meta_words - p->first_word));
    for (int is_b = 0; is_b < 2; is_b++) {
        const tm_pack_operand *x = &p->operands[is_b];
        if (!classifies && !gives_verdict && p->first_word == offsetof(tm_summary, counts) / 4) counted[is_b] = 0;
        if (classifies && x->mn_size) of_operand(kernel, x->from, 0, x->batch, x->mn_size, x->k);
        if (classifies && p->counts_rows) counted[is_b] += x->mn_size * x->batch;
        if (gives_verdict && 1 / (float)counted[is_b] != p->meta.rules.row_shares[is_b])
            violation(kernel, "%lld rows were counted, of %g", (long long)counted[is_b],
                      1 / p->meta.rules.row_shares[is_b]);
    }
}

static void play_pack(const char *kernel, const tm_pack *p) {
    if (strstr(kernel, "f16x2")) count_rows(kernel, p, false, true);
    if (strstr(kernel, "bf16x3")) count_rows(kernel, p, false, false);
    pack(kernel, p, false);
    pack(kernel, p, true);
}

/* A teaching kernel takes A, B, D, m, n and k, all dense and by rows. */
static void multiply_plainly(const char *kernel, void *const *arguments) {
    const int32_t type = strstr(kernel, "_f32") ? TILEMM_F32 : strstr(kernel, "_f64") ? TILEMM_F64 : TILEMM_I32;
    const int m = *(int *)arguments[3], n = *(int *)arguments[4], k = *(int *)arguments[5];
    const tm_divisor one = tm_make_divisor(1);
    tm_planes_product planes = {.product = {m, n, k, .a = {*(void **)arguments[0], k, 1, 0, type, 0},
                                            .b = {*(void **)arguments[1], 1, n, 0, type, 0},
                                            .out.d = {*(void **)arguments[2], n, 1, 0, type, 0},
                                            .schedule = {.slice_k = k,
                                                         .work_tiles = 1,
                                                         .tiles = one,
                                                         .batch = one,
                                                         .splits = one,
                                                         .raster_tiles = one,
                                                         .last_raster_rows = one}},
                                .group_start = {0, k > 0}};
    store_number((tilemm_type)type, &planes.product.out.alpha, integer(1));
    multiply(kernel, &planes, NULL);
}

void play_kernel(const char *name, void *const *all_arguments) {
    const void *arguments = all_arguments[0];
    const tm_pack *packing = arguments;
    if (play_expert_kernel(name, arguments) || play_grouped_kernel(name, arguments)) return;
    if (strcmp(name, "amax") == 0 || play_residue_kernel(name, arguments) || play_quantised_kernel(name, arguments))
        return;
    if (strcmp(name, "clear") == 0 || strcmp(name, "classify") == 0 || starts_with(name, "repack_")) {
        count_rows(name, packing, strcmp(name, "clear") != 0, starts_with(name, "repack_"));
    } else if (starts_with(name, "pack_")) {
        play_pack(name, packing);
    } else if (starts_with(name, "splitk_reduce_")) {
        splitk_reduce(name, arguments);
    } else if (starts_with(name, "ladder_")) {
        multiply_plainly(name, all_arguments);
    } else if (starts_with(name, "hopper_")) {
        multiply_through_maps(name, arguments);
    } else if (starts_with(name, "fix_up_")) {
        fix_up(name, arguments);
    } else {
        multiply(name, arguments, NULL);
    }
}
