/* Finds which terms a set of wrong sums lack or repeat. The sums are added up with random weights, modulo 2^64, so that
 * one comparison tries a guess on all of them. */
#include <stdio.h>
#include <stdlib.h>

#include "explain/machine/machine.h"

enum { LEAST_SUMS = 16, WIDEST_TILE = 256, MOST_STAGES = 8, LONGEST_K = 1 << 16 };

typedef struct {
    const explain_wrong_sum *sums;
    int count;
    int64_t k;
    uint64_t excess;
    uint64_t *before; /* the weighted sum of all terms before each k */
} evidence;

static uint64_t weight_of(int sum) {
    const uint64_t mixed = (uint64_t)(sum + 1) * 0x9e3779b97f4a7c15u;
    return (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9u | 1;
}

/* `length` terms, with A's factors taken from one k on and B's from another. */
static uint64_t terms(const evidence *from, int64_t in_a, int64_t in_b, int64_t length) {
    uint64_t total = 0;
    for (int i = 0; i < from->count; i++) {
        int64_t sum = 0;
        for (int64_t j = 0; j < length; j++) sum += from->sums[i].row[in_a + j] * from->sums[i].column[in_b + j];
        total += weight_of(i) * (uint64_t)sum;
    }
    return total;
}

static explain_label range_label(int64_t first, int64_t end) {
    explain_label label;
    snprintf(label.text, sizeof label.text, end > first + 1 ? "k = %d to %d" : "k = %d", (int)first, (int)end - 1);
    return label;
}

static bool find_range(const evidence *from, explain_words *words) {
    for (int64_t first = 0; first < from->k; first++) {
        for (int64_t end = first + 1; end <= from->k; end++) {
            const uint64_t range = from->before[end] - from->before[first];
            if (range != from->excess && range != -from->excess) continue;
            snprintf(words->text, sizeof words->text, "; they %s %s", range == from->excess ? "count twice" : "lack",
                     range_label(first, end).text);
            return true;
        }
    }
    return false;
}

/* The same part is missing from every tile of k. */
static bool find_period(const evidence *from, explain_words *words) {
    for (int tile = 2; tile <= WIDEST_TILE && tile < from->k; tile *= 2) {
        uint64_t parts[WIDEST_TILE] = {0};
        for (int64_t i = 0; i < from->k; i++) parts[i % tile] += from->before[i + 1] - from->before[i];
        for (int first = 0; first < tile; first++) {
            uint64_t missing = 0;
            for (int last = first; last < tile; last++) {
                if ((missing += parts[last]) != -from->excess) continue;
                snprintf(words->text, sizeof words->text, "; they lack %s of every tile of %d",
                         range_label(first, last + 1).text, tile);
                return true;
            }
        }
    }
    return false;
}

/* One tile of k, or every tile from one on, takes A, B or both from a buffer that holds an earlier tile. */
static bool find_stale_tile(const evidence *from, int tile, int lag, int stale, explain_words *words) {
    static const char *const operands[] = {"", "A's tile", "B's tile", "the tiles"};
    uint64_t onward = 0;
    for (int64_t first = (from->k - 1) / tile * tile; first >= lag; first -= tile) {
        const int64_t length = from->k - first < tile ? from->k - first : tile;
        const uint64_t change = terms(from, first - (stale & 1 ? lag : 0), first - (stale & 2 ? lag : 0), length) -
                                (from->before[first + length] - from->before[first]);
        onward += change;
        if (change != from->excess && onward != from->excess) continue;
        snprintf(words->text, sizeof words->text, "; for %s they use %s of %s%s",
                 range_label(first, first + length).text, operands[stale],
                 range_label(first - lag, first - lag + length).text, change == from->excess ? "" : ", and so on");
        return true;
    }
    return false;
}

explain_words explain_diagnose(const explain_wrong_sum *sums, int count, bool *is_stale) {
    explain_words words = {""};
    evidence from = {sums, count, machine.launch->k, 0, NULL};
    if (count < LEAST_SUMS || from.k > LONGEST_K) return words;
    from.before = explain_reserve((size_t)(from.k + 1) * sizeof *from.before);
    for (int i = 0; i < count; i++) from.excess += weight_of(i) * (uint64_t)sums[i].excess;
    for (int64_t i = 0; i < from.k; i++) from.before[i + 1] = from.before[i] + terms(&from, i, i, 1);
    if (!from.excess || find_range(&from, &words) || find_period(&from, &words)) return words;
    for (int tile = WIDEST_TILE; tile >= 4 && !*is_stale; tile /= 2)
        for (int guess = 0; guess < 3 * MOST_STAGES && !*is_stale; guess++)
            *is_stale = find_stale_tile(&from, tile, (1 + guess / 3) * tile, 3 - guess % 3, &words);
    return words;
}
