/* Plays the sort of a mixture of experts, in the kernels' three steps, and the sum of gathered rows. */
#include "cuda/abi/experts.h"
#include "model.h"

static void sort(const char *kernel, const tm_sort *p) {
    const int32_t *chosen = integers(kernel, p->chosen, (uint64_t)p->count << p->has_64_bits);
    int32_t *ends = integers(kernel, p->ends, p->groups), *rows = integers(kernel, p->rows, p->count),
            *places = integers(kernel, p->places, p->count);
    if (p->chunks > 1 && (uint64_t)p->chunks * p->groups > p->count) violation(kernel, "rows cannot hold the counts");
    if (!ends) return;
    const bool places_them = strcmp(kernel, "sort_place") == 0;
    if (strcmp(kernel, "sort_count") == 0) memset(rows, 0xff, 4 * (size_t)p->chunks * p->groups);
    if (places_them && p->chunks > 1 && rows[0] != -1) violation(kernel, "the chunks were not counted");
    for (uint32_t index = 0; places_them && index < p->count; index++) places[index] = -1;
    for (uint32_t group = 0, kept = 0; places_them && group < p->groups; ends[group++] = (int32_t)kept)
        for (uint32_t index = 0; index < p->count; index++)
            if ((p->has_64_bits ? ((const int64_t *)chosen)[index] : chosen[index]) == group)
                places[index] = (int32_t)kept++;
    if (strcmp(kernel, p->chunks > 1 ? "sort_invert" : "sort_place") != 0) return;
    for (uint32_t index = 0; index < p->count; index++) {
        if (places[index] >= 0) rows[places[index]] = (int32_t)tm_quotient(index, p->choices);
        if (index >= (uint32_t)ends[p->groups - 1]) rows[index] = 0;
    }
}

static void gather_sum(const char *kernel, const tm_gather_sum *p) {
    const int64_t m = p->pieces.count / p->pieces.across.value, n = p->n;
    const grid x = of_view(kernel, p->x, 1, p->x_rows, n), weights = of_view(kernel, p->weights, 1, m, p->terms),
               d = of_view(kernel, p->d, 1, m, n);
    const int32_t *places = integers(kernel, p->places, (uint64_t)m * p->terms);
    if (strcmp(kernel + strlen("gather_sum_"), types[d.type].name) != 0) violation(kernel, "D has another type");
    for (int64_t index = 0; d.origin && index < m * n; index++) {
        number sum = {0};
        for (int64_t row = index / n, term = 0; term < p->terms; term++) {
            const uint32_t place = (uint32_t)places[row * p->terms + term];
            if (place < p->x_rows)
                sum.real += (weights.origin ? get(&weights, 0, row, term).real : 1) * get(&x, 0, place, index % n).real;
        }
        store_number(d.type, address(&d, 0, index / n, index % n), sum);
    }
}

bool play_expert_kernel(const char *name, const void *arguments) {
    if (starts_with(name, "sort_")) sort(name, arguments);
    if (starts_with(name, "gather_sum_")) gather_sum(name, arguments);
    return starts_with(name, "sort_") || starts_with(name, "gather_sum_");
}
