/* Plays the kernels of a product by residues, and the modular kernel. Scales, the guard and the weights come from the
 * kernels' own code in cuda/abi/, so results are right for any data. Bytes keep their plain order. */
#include "cuda/abi/residue_params.h"

#include "model.h"

static void *contents(const char *kernel, const void *address, int64_t bytes) {
    return device_bytes(kernel, (uintptr_t)address, (uint64_t)bytes);
}

static tm_residue_summary *summary_at(const char *kernel, const void *address) {
    return contents(kernel, address, sizeof(tm_residue_summary));
}

/* Of batch 0. */
static tm_row_profile *profiles_of(const char *kernel, const tm_residue_operand *x) {
    const int64_t count = (x->batch - 1) * x->profiles_batch_stride + x->mn_size;
    return x->profiles ? contents(kernel, x->profiles, count * (int64_t)sizeof *x->profiles) : NULL;
}

static uint32_t *tile_word(const char *kernel, const tm_tile_map *map, int64_t batch, int64_t row, int64_t column) {
    return contents(kernel, tm_tile_word(map, batch, row, column), 4);
}

static double magnitude_of(number x) { return fmax(fabs(x.real), fabs(x.imag)); }

static void scan(const char *kernel, const tm_residue_pass *p, int is_b) {
    const tm_residue_operand *x = &p->operands[is_b];
    const grid from = of_operand(kernel, x->from, 0, x->batch, x->mn_size, p->k);
    tm_row_profile *profiles = profiles_of(kernel, x);
    tm_residue_summary *summary = summary_at(kernel, p->summary);
    for (int64_t index = 0; summary && index < x->batch * x->mn_size; index++) {
        double magnitudes = 0, squares = 0;
        int64_t largest = 0;
        for (int64_t k = 0; k < p->k; k++) {
            const number value = get(&from, index / x->mn_size, index % x->mn_size, k);
            const int64_t whole = tm_centred(value.integer, &p->modulus);
            magnitudes += magnitude_of(value);
            squares += value.real * value.real + value.imag * value.imag;
            largest = most(largest, whole < 0 ? ~whole : whole);
        }
        if (profiles) {
            profiles[index] = tm_profile_of(magnitudes, squares, p->k, p->radius);
            largest = (int64_t)(profiles[index].unevenness * 0x1p40F);
        }
        summary->largest[is_b] = (uint64_t)most((int64_t)summary->largest[is_b], largest);
    }
}

static void decide(const tm_residue_pass *p, tm_residue_summary *summary) {
    summary->planes = tm_decide_planes(p, summary);
    summary->first_channel = p->first_channel;
    for (int part = 0; part <= (p->first_channel > 0); part++)
        for (int plane = 0; plane < tm_product_planes((int)summary->planes); plane++)
            tm_set_weight(summary, part, plane, &p->modulus);
    tm_set_negated_product(summary, &p->modulus);
}

/* A row without a norm may have any bytes. */
static uint8_t byte_of(const tm_residue_pass *p, const tm_row_profile *row, number value, int planes, int channel) {
    const uint64_t modulus = tm_channel_modulus(channel);
    if (!row) return (uint8_t)tm_residue(tm_centred(value.integer, &p->modulus), modulus);
    if (isnan(row->norm)) return 0x5a;
    if (planes == 1) return (uint8_t)fmin(ldexp(magnitude_of(value), row->shift) / row->unit, INT8_MAX);
    return (uint8_t)((tm_residue(llrint(ldexp(value.real, row->shift)), modulus) +
                      tm_residue(llrint(ldexp(value.imag, row->shift)), modulus) * tm_channel_root(channel)) %
                     modulus);
}

static void pack(const char *kernel, const tm_residue_pass *p, const tm_residue_operand *x) {
    if (!x->to_pack.blocks) return;
    const int64_t padded_k = round_up(p->k, TM_RESIDUE_PACK_K);
    if (x->to_pack.blocks != x->batch * (padded_k / TM_RESIDUE_PACK_K) * ((x->mn_size - 1) / TM_RESIDUE_PACK_ROWS + 1))
        violation(kernel, "the pieces do not cover the operand");
    const grid from = of_operand(kernel, x->from, 0, x->batch, x->mn_size, p->k);
    const tm_row_profile *profiles = profiles_of(kernel, x);
    const tm_residue_summary *summary = summary_at(kernel, p->summary);
    uint8_t *planes = contents(kernel, x->planes, x->batch * x->batch_bytes);
    for (int plane = 0; summary && plane < (int)summary->planes; plane++)
        for (int64_t index = 0; index < x->batch * x->mn_size; index++) {
            const int64_t batch = index / x->mn_size, mn = index % x->mn_size;
            const tm_row_profile *row = profiles ? &profiles[batch * x->profiles_batch_stride + mn] : NULL;
            uint8_t *to = planes + batch * x->batch_bytes + plane * x->plane_bytes + mn * x->row_bytes;
            memset(to, 0, (size_t)padded_k);
            for (int64_t k = 0; k < p->k; k++)
                to[k] = byte_of(p, row, get(&from, batch, mn, k), (int)summary->planes, (int)p->first_channel + plane);
        }
}

static uint32_t dot(const char *a, const char *b, int64_t k, bool is_signed) {
    uint32_t sum = 0;
    for (int64_t i = 0; i < k; i++)
        sum += (uint32_t)(is_signed ? (int8_t)a[i] * (int8_t)b[i] : (uint8_t)a[i] * (uint8_t)b[i]);
    return sum;
}

void multiply_residues(const char *kernel, const tm_planes_product *planes) {
    const tm_product *p = &planes->product;
    const int64_t batches = p->schedule.batch.value, room = p->schedule.work_tiles / p->schedule.tiles.value / batches;
    const tm_residue_summary *summary = summary_at(kernel, p->meta.summary);
    const int count = summary ? (int)summary->planes : (int)room;
    if (count > room || p->k > TM_RESIDUE_MOST_K) violation(kernel, "more planes than tiles, or sums that may wrap");
    if (!count) return;
    const grid d =
        of_view(kernel, p->out.d, batches * tm_product_planes(count), p->m, round_up(p->n, TM_RESIDUE_GROUP_COLS));
    for (int plane = 0; plane < count; plane++) {
        const grid a = of_operand(kernel, p->a, plane * planes->a_plane_stride, batches, p->m, p->k);
        const grid b = of_operand(kernel, p->b, plane * planes->b_plane_stride, batches, p->n, p->k);
        for (int64_t index = 0; summary && index < batches * p->m * p->n; index++) {
            const int64_t batch = index / p->n / p->m, row = index / p->n % p->m, column = index % p->n;
            uint32_t sum = dot(address(&a, batch, row, 0), address(&b, batch, column, 0), p->k, count == 1);
            if (count > 1) sum %= tm_channel_modulus((int)summary->first_channel + plane);
            for (int byte = 0; byte < (count == 1 ? TM_WHOLE_SUM_PLANES : 1); byte++)
                *address(&d, (plane + byte) * batches + batch, row, column) = (char)(sum >> 8 * byte);
        }
    }
}

static void finish_modular(const epilogue *out, const tm_modulus *modulus, int64_t batch, int64_t row, int64_t column,
                           tm_u128 sum) {
    uint64_t x = tm_wide_multiple(modulus->alpha, sum);
    x = tm_add_multiple(x, modulus->beta, get(&out->c, batch, row, column).integer);
    x = tm_add_multiple(x, modulus->one.low, get(&out->bias, batch, row, column).integer);
    store_number(out->d.type, address(&out->d, batch, row, column), (number){.integer = (int64_t)x});
}

static tm_u128 joined(const tm_residue_summary *summary, const uint8_t *bytes, int64_t plane_bytes, int part,
                      int limbs) {
    uint32_t totals[TM_FLOAT_LIMBS] = {0};
    for (int plane = 0; plane < tm_product_planes((int)summary->planes); plane++)
        for (int limb = 0; limb < limbs; limb++)
            totals[limb] += (uint32_t)bytes[plane * plane_bytes] * summary->weights[part][plane / 2][limb][plane % 2];
    return tm_join_limbs(totals, limbs, summary->negated_product);
}

static void recombine(const char *kernel, const tm_residue_pass *p, bool only_guards) {
    tm_residue_summary *summary = summary_at(kernel, p->summary);
    const epilogue out = of_epilogue(kernel, &p->out, p->batch, p->m, p->n);
    const tm_row_profile *rows = profiles_of(kernel, &p->operands[0]), *columns = profiles_of(kernel, &p->operands[1]);
    if (p->float_planes) tile_word(kernel, &p->native, p->batch - 1, p->m - 1, p->n - 1);
    if (!summary || !summary->planes) return;
    const grid products = of_view(kernel, p->products, p->batch * tm_product_planes((int)summary->planes), p->m, p->n);
    const int64_t step = p->batch * p->products.batch_stride;
    for (int64_t index = 0; index < p->batch * p->m * p->n; index++) {
        const int64_t batch = index / p->n / p->m, row = index / p->n % p->m, column = index % p->n;
        const uint8_t *bytes = (const uint8_t *)address(&products, batch, row, column);
        const tm_u128 whole = joined(summary, bytes, step, 0, TM_INTEGER_LIMBS);
        if (p->modulus.value) {
            finish_modular(&out, &p->modulus, batch, row, column, whole);
        } else if (!p->float_planes) {
            apply_epilogue(&out, batch, row, column, (number){.integer = (int64_t)whole});
        } else if (!*tile_word(kernel, &p->native, batch, row, column)) {
            const tm_row_profile a = rows[batch * p->operands[0].profiles_batch_stride + row],
                                 b = columns[batch * p->operands[1].profiles_batch_stride + column];
            double parts[2] = {0};
            for (int part = 0; part <= (p->first_channel > 0); part++)
                parts[part] =
                    ldexp(tm_joined_float(joined(summary, bytes, step, part, TM_FLOAT_LIMBS)), -a.shift - b.shift);
            if (!only_guards) {
                apply_epilogue(&out, batch, row, column, (number){parts[0], parts[1], 0});
            } else if (!tm_keeps_bound(a, b, (uint32_t)whole, p->k)) {
                *tile_word(kernel, &p->native, batch, row, column) = 1;
                summary->native_tiles++;
            }
        }
    }
}

static void multiply_natively(const char *kernel, const tm_guarded_product *launch) {
    const tm_product *p = &launch->product;
    const int64_t batches = p->schedule.batch.value;
    const tm_residue_summary *summary = summary_at(kernel, launch->summary);
    const grid a = of_operand(kernel, p->a, 0, batches, p->m, p->k),
               b = of_operand(kernel, p->b, 0, batches, p->n, p->k);
    const epilogue out = of_epilogue(kernel, &p->out, batches, p->m, p->n);
    for (int64_t index = 0; summary && index < batches * p->m * p->n; index++) {
        const int64_t batch = index / p->n / p->m, row = index / p->n % p->m, column = index % p->n;
        if (summary->planes && !*tile_word(kernel, &launch->native, batch, row, column)) continue;
        number sum = {0};
        for (int64_t k = 0; k < p->k; k++) sum = multiply_add(get(&a, batch, row, k), get(&b, batch, column, k), sum);
        apply_epilogue(&out, batch, row, column, as_stored(out.d.type, sum));
        double_driver.native_elements++;
    }
}

static void multiply_modular(const char *kernel, const tm_modular_product *launch) {
    const tm_product *p = &launch->product;
    const int64_t batches = p->schedule.batch.value;
    const uint64_t modulus = launch->modulus.value;
    const grid a = of_operand(kernel, p->a, 0, batches, p->m, p->k),
               b = of_operand(kernel, p->b, 0, batches, p->n, p->k);
    const epilogue out = of_epilogue(kernel, &p->out, batches, p->m, p->n);
    for (int64_t index = 0; out.d.origin && index < batches * p->m * p->n; index++) {
        const int64_t batch = index / p->n / p->m, row = index / p->n % p->m, column = index % p->n;
        uint64_t sum = 0;
        for (int64_t k = 0; k < p->k; k++)
            sum = tm_add_product_modulo(sum, tm_residue(get(&a, batch, row, k).integer, modulus),
                                        tm_residue(get(&b, batch, column, k).integer, modulus), modulus);
        finish_modular(&out, &launch->modulus, batch, row, column, sum);
    }
}

bool play_residue_kernel(const char *name, const void *arguments) {
    const tm_residue_pass *pass = arguments;
    if (starts_with(name, "residues_scan_")) {
        for (int is_b = 0; is_b < 2; is_b++) scan(name, pass, is_b);
    } else if (starts_with(name, "residues_pack_")) {
        for (int is_b = 0; is_b < 2; is_b++) pack(name, pass, &pass->operands[is_b]);
    } else if (strcmp(name, "residues_decide") == 0) {
        tm_residue_summary *summary = summary_at(name, pass->summary);
        if (summary) decide(pass, summary);
    } else if (starts_with(name, "recombine_") || strcmp(name, "residues_guard") == 0) {
        recombine(name, pass, !starts_with(name, "recombine_"));
    } else if (starts_with(name, "guarded_")) {
        multiply_natively(name, arguments);
    } else if (strcmp(name, "modular") == 0) {
        multiply_modular(name, arguments);
    } else {
        return false;
    }
    return true;
}
