/* Checks C against alpha A B + beta C. A kernel does not say how its matrices are stored, nor whether it adds to C, so
 * the reading that fits a few elements best is chosen, all the rest must fit that one, and the verdict names it. */
#include <math.h>
#include <stdio.h>

#include "explain/machine/machine.h"
#include "explain/model/numbers.h"

enum { MOST_PROBES = 64, ENOUGH_WRONG = 100000, ONLY_C_BY_COLUMNS = 1 << EXPLAIN_C };

typedef struct {
    unsigned by_columns;
    double alpha, beta;
} reading;

/* One element of C. */
typedef struct {
    const int8_t *row, *column;
    double got, term_unit, product, addend; /* the right value is the sum of the last two */
} element;

typedef struct {
    int64_t checked, wrong, unwritten, rounded;
    int64_t first_unwritten, wrong_ones[MOST_PROBES];
} verdict;

static const explain_argument *find_factor(const char *name) {
    const explain_launch *launch = machine.launch;
    for (const explain_argument *item = launch->arguments; item < launch->arguments + launch->argument_count; item++)
        if (item->role == EXPLAIN_NUMBER && !item->is_field && strcasestr(item->name, name)) return item;
    for (const explain_argument *item = launch->arguments; item < launch->arguments + launch->argument_count; item++)
        if (item->role == EXPLAIN_NUMBER && !strncmp(item->text, name, strlen(name))) return item;
    return NULL;
}

static explain_type type_of_c(void) { return machine.trace->types[EXPLAIN_C]; }
static int64_t element_count(void) { return machine.launch->m * machine.launch->n; }

/* The first element from `index` on that may have been written, or a number past the last. */
static int64_t skip_untouched(int64_t index) {
    const bool *is_filled = machine.memories[machine.matrices[EXPLAIN_C]].is_filled;
    const int shift = __builtin_ctz((unsigned)(EXPLAIN_PAGE_BYTES / type_of_c().scalar_bytes));
    while (is_filled && index < element_count() && !is_filled[index >> shift]) index = ((index >> shift) + 1) << shift;
    return index;
}

static explain_stamp writer_of(int64_t index) {
    return explain_writer_of(machine.matrices[EXPLAIN_C], index * type_of_c().scalar_bytes);
}

/* ---- One element ---- */

static element element_at(int64_t index, reading as) {
    const int64_t m = machine.launch->m, n = machine.launch->n, k = machine.launch->k;
    const bool by_columns = as.by_columns >> EXPLAIN_C & 1;
    const char *data = machine.memories[machine.matrices[EXPLAIN_C]].data;
    const explain_role addend = machine.matrices[EXPLAIN_ADDEND] >= 0 ? EXPLAIN_ADDEND : EXPLAIN_C;
    element at = {explain_line_of(EXPLAIN_A, by_columns ? index % m : index / n, as.by_columns),
                  explain_line_of(EXPLAIN_B, by_columns ? index / m : index % n, as.by_columns),
                  explain_load_number(data + index * type_of_c().scalar_bytes, type_of_c()),
                  as.alpha * explain_unit_of(EXPLAIN_A) * explain_unit_of(EXPLAIN_B),
                  0,
                  as.beta * explain_unit_of(addend) * explain_units_at(addend, index)};
    for (int64_t start = 0; start < k; start += 1 << 20) {
        const int8_t *row = at.row + start, *column = at.column + start;
        int32_t sum = 0;
        for (int i = 0, count = (int)(k - start < 1 << 20 ? k - start : 1 << 20); i < count; i++)
            sum += row[i] * column[i];
        at.product += sum;
    }
    at.product *= at.term_unit;
    return at;
}

static double expected(const element *at) {
    const double exact = at->product + at->addend;
    char rounded[8];
    explain_store_number(rounded, type_of_c(), exact, fabs(exact) < 0x1p62 ? (int64_t)exact : 0);
    return explain_load_number(rounded, type_of_c());
}

/* The sums are exact, so only scaling them and storing them may round. NaN is never right. */
static bool is_right(const element *at, reading as) {
    const double wanted = expected(at), k = (double)machine.launch->k, size = fabs(at->product) + fabs(at->addend);
    if (at->got == wanted || !explain_is_floating(type_of_c())) return at->got == wanted;
    if (as.alpha == 1 && as.beta == 0 && wanted == at->product) return false;
    const double in_f32 = 0x1p-24 * (4 * k * fabs(as.alpha) + 2 * sqrt(k) * size);
    return fabs(at->got - wanted) <= in_f32 + 3 * ldexp(size, -explain_least_precision());
}

/* Whether a sum in the narrowest type outgrows its precision on the way, and may be off by as much as this one is. */
static bool may_have_rounded(const element *at) {
    int64_t sum = 0, least = 0, most = 0;
    for (int64_t i = 0; i < machine.launch->k; i++) {
        sum += at->row[i] * at->column[i];
        if (sum < least) least = sum;
        if (sum > most) most = sum;
    }
    const double reach = ldexp((double)(most - least), -explain_least_precision());
    const double allowed = 4 * reach * sqrt((double)machine.launch->k) * fabs(at->term_unit);
    return explain_is_floating(type_of_c()) && reach > 1 && fabs(at->got - expected(at)) <= allowed;
}

/* ---- The reading ---- */

/* Some written elements, spread evenly over them all. */
static int find_probes(int64_t *probes) {
    int count = 0;
    for (int64_t index = 0, seen = 0, step = 1; (index = skip_untouched(index)) < element_count(); index++) {
        if (!writer_of(index).time || seen++ % step) continue;
        probes[count++] = index;
        if (count < MOST_PROBES) continue;
        for (count = 0; count < MOST_PROBES / 3; count++) probes[count] = probes[3 * count];
        step *= 3;
    }
    return count;
}

static double misfit(reading as, const int64_t *probes, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
        const element at = element_at(probes[i], as);
        const double typical = 25 * sqrt((double)machine.launch->k) * fabs(at.term_unit) + fabs(at.addend);
        if (!is_right(&at, as)) sum += fmin(fabs(at.got - expected(&at)), typical);
    }
    return sum;
}

/* The least of the kernel's as it is, and if it ignores alpha and beta, so that such a mistake hides no layout. */
static double misfit_of_layout(reading as, const int64_t *probes, int count) {
    const double plain = find_factor("beta") ? misfit((reading){as.by_columns, 1, 0}, probes, count) : INFINITY;
    return fmin(misfit(as, probes, count), plain);
}

/* A transposed C alone is taken for a mistake, unless --layout asks for it. */
static reading choose_reading(void) {
    const explain_launch *launch = machine.launch;
    const explain_argument *alpha = find_factor("alpha"), *beta = find_factor("beta");
    reading best = {launch->by_columns, alpha ? alpha->real : 1, beta ? beta->real : 0};
    int64_t probes[MOST_PROBES];
    const int count = find_probes(probes);
    double least = misfit_of_layout(best, probes, count);
    for (unsigned choice = 0; choice < 16 && least > 0; choice++) {
        const reading other = {choice / 2, best.alpha, beta ? beta->real : choice % 2};
        if (launch->has_layout ? other.by_columns != launch->by_columns : other.by_columns == ONLY_C_BY_COLUMNS)
            continue;
        const double found = misfit_of_layout(other, probes, count);
        if (found < least / 2) best = other, least = found;
    }
    return best;
}

static bool has_matrices(void) {
    return machine.matrices[EXPLAIN_A] >= 0 && machine.matrices[EXPLAIN_B] >= 0 && machine.matrices[EXPLAIN_C] >= 0;
}

/* A tensor map has its layout built in, so a run with another would be of another kernel. */
bool explain_finds_other_layout(void) {
    explain_launch *launch = machine.launch;
    if (!has_matrices() || launch->has_layout || !machine.written.is_touched) return false;
    for (int i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].box.rows) return false;
    const unsigned by_columns = choose_reading().by_columns;
    if (by_columns == launch->by_columns || machine.has_atomic_c) return false;
    launch->by_columns = by_columns;
    launch->has_layout = true;
    return launch->m != launch->k || launch->n != launch->k;
}

bool explain_is_right_so_far(void) {
    int64_t probes[MOST_PROBES];
    return has_matrices() && !machine.has_atomic_c && misfit(choose_reading(), probes, find_probes(probes)) == 0;
}

static verdict compare(reading as) {
    verdict result = {0};
    for (int64_t index = 0; index < element_count() && result.wrong < ENOUGH_WRONG; index++) {
        if (machine.trace->sample_count && (index = skip_untouched(index)) >= element_count()) break;
        if (!writer_of(index).time) {
            if (!machine.trace->sample_count && !result.unwritten++) result.first_unwritten = index;
            continue;
        }
        const element at = element_at(index, as);
        result.checked++;
        if (is_right(&at, as)) continue;
        if (may_have_rounded(&at))
            result.rounded++;
        else if (result.wrong++ < MOST_PROBES)
            result.wrong_ones[result.wrong - 1] = index;
    }
    return result;
}

/* ---- Where a wrong result began ---- */

static bool fits(reading as, const int64_t *wrong_ones, int count) {
    return count >= 4 && misfit(as, wrong_ones, count) == 0;
}

/* Whether an element shows the pattern that memory and variables start with. */
static bool is_unset(int64_t index, reading as) {
    return !(fabs(element_at(index, as).got) < (explain_is_floating(type_of_c()) ? 1e30 : 1e7));
}

/* The end of the message, in which an @ stands for the line of `*site`. */
static explain_words find_cause(reading as, const int64_t *wrong_ones, int count, int *site) {
    explain_words cause = {""};
    explain_wrong_sum sums[MOST_PROBES];
    int exact_count = 0;
    bool is_stale = false;
    if (is_unset(wrong_ones[0], as)) {
        machine.may_use_unset_variable = true;
        *site = machine.unset_read - 1;
        return machine.unset_read ? (explain_words){"; @ reads shared memory that nothing has written"} : cause;
    }
    if (fits((reading){as.by_columns, as.alpha, 0}, wrong_ones, count)) return (explain_words){"; beta is ignored"};
    if (fits((reading){as.by_columns, as.alpha, 1}, wrong_ones, count))
        return (explain_words){"; what C held is added as it is, where beta should scale it"};
    if (fits((reading){as.by_columns, 1, as.beta}, wrong_ones, count)) return (explain_words){"; alpha is ignored"};
    if (fits((reading){as.by_columns, 1, 0}, wrong_ones, count)) return (explain_words){"; alpha and beta are ignored"};
    for (unsigned by_columns = 0; by_columns < 8; by_columns++) {
        if (!fits((reading){by_columns, as.alpha, as.beta}, wrong_ones, count)) continue;
        snprintf(cause.text, sizeof cause.text,
                 "; it is right for --layout %c%c%c, where T is a matrix stored by columns", "NT"[by_columns & 1],
                 "NT"[by_columns >> 1 & 1], "NT"[by_columns >> 2]);
        return cause;
    }
    const explain_type c = type_of_c();
    const double most_exact = explain_is_floating(c) ? ldexp(1, explain_precision(c.scalar, c.scalar_bytes)) : 0x1p53;
    for (int i = 0; i < count; i++) {
        const element at = element_at(wrong_ones[i], as);
        if (fabs(at.got) < most_exact * fabs(at.term_unit))
            sums[exact_count++] =
                (explain_wrong_sum){at.row, at.column, llround((at.got - at.product - at.addend) / at.term_unit)};
    }
    cause = explain_diagnose(sums, exact_count, &is_stale);
    if (is_stale && machine.stale_read) {
        *site = machine.stale_read - 1;
        const int region = machine.trace->sites[*site].region;
        explain_append(cause.text, sizeof cause.text, "; @ reads %s again before it is refilled",
                       explain_element_words(region, machine.stale_offset % machine.memories[region].stride).text);
    } else if (machine.unset_read) {
        *site = machine.unset_read - 1;
        explain_append(cause.text, sizeof cause.text, "; @ reads shared memory that nothing has written");
    }
    return cause;
}

/* ---- The verdict ---- */

static explain_where first_store_to_c(void) {
    const explain_trace *trace = machine.trace;
    for (const explain_site *site = trace->sites; site < trace->sites + trace->site_count; site++)
        if (site->is_store && site->region == machine.matrices[EXPLAIN_C]) return site->where;
    return trace->site_count ? trace->sites[0].where : (explain_where){0};
}

static explain_words name_of(int64_t index) {
    return explain_element_words(machine.matrices[EXPLAIN_C], index * type_of_c().scalar_bytes);
}

static void report_wrong(const verdict *result, reading as) {
    const explain_site *sites = machine.trace->sites;
    const int64_t index = result->wrong_ones[0];
    const element at = element_at(index, as);
    int site = -1;
    const explain_words cause =
        find_cause(as, result->wrong_ones, (int)(result->wrong < MOST_PROBES ? result->wrong : MOST_PROBES), &site);
    explain_add_fault(EXPLAIN_WRONG_RESULT, sites[writer_of(index).site].where, site >= 0 ? &sites[site].where : NULL,
                      "%s is %.9g, but should be %.9g; %lld of the %lld elements checked are wrong%s",
                      name_of(index).text, isnan(at.got) ? NAN : at.got, expected(&at), (long long)result->wrong,
                      (long long)result->checked, cause.text);
}

/* The first buffer of --args or of the host code's own that the kernel stores to, or that it only loads from. */
static const char *find_other_buffer(bool is_stored) {
    const explain_trace *trace = machine.trace;
    for (int region = 0; region < trace->region_count; region++) {
        bool loads = false, stores = false;
        for (const explain_site *site = trace->sites; site < trace->sites + trace->site_count; site++)
            if (site->region == region) *(site->is_store ? &stores : &loads) = true;
        const explain_region *about = &trace->regions[region];
        if (about->space != EXPLAIN_GLOBAL || about->role != EXPLAIN_BUFFER || about->is_untyped != is_stored) continue;
        if (is_stored ? stores : loads && !stores) return about->name;
    }
    return NULL;
}

static void describe_reading(reading as, char *text, size_t size) {
    static const char *const matrices[] = {"", "A", "B", "A and B", "C", "A and C", "B and C", "A, B and C"};
    if (as.by_columns) explain_append(text, size, ", with %s stored by columns", matrices[as.by_columns]);
    if (as.beta != 0 && !find_factor("beta"))
        explain_append(
            text, size,
            machine.matrices[EXPLAIN_ADDEND] >= 0
                ? ", as D = A B + C"
                : ", as C += A B: the kernel adds to C, so for the plain product its caller must zero C first");
}

void explain_check_product(void) {
    explain_trace *trace = machine.trace;
    char *summary = trace->product;
    const size_t size = sizeof trace->product;
    if (!machine.launch->m) return;
    if (!has_matrices() || (trace->sample_count && machine.has_atomic_c)) {
        snprintf(summary, size, "not checked: %s",
                 has_matrices() ? "blocks add to C atomically, and only some were traced; try a smaller --shape"
                                : "--args must hold A, B and C");
        return;
    }
    if (trace->has_other_launches) {
        snprintf(summary, size, "not checked: the host function launches other kernels too, which were not run");
        return;
    }
    const int earlier_faults = trace->fault_count;
    const reading as = choose_reading();
    const verdict result = compare(as);
    if (!result.checked && find_other_buffer(true)) {
        snprintf(summary, size, "not checked: the kernel writes to the host function's own memory, and not to C");
        return;
    }
    const char *other_input =
        result.wrong && !result.unwritten && !is_unset(result.wrong_ones[0], as) ? find_other_buffer(false) : NULL;
    if (other_input) {
        snprintf(summary, size, "not checked: C is not the plain product, but the kernel reads %s too", other_input);
        return;
    }
    bool is_regular = false;
    const int64_t gap = trace->sample_count && trace->state != EXPLAIN_CUT_SHORT ? explain_infer_gap(&is_regular) : -1;
    if (result.wrong) report_wrong(&result, as);
    machine.may_use_unset_variable = false;
    if (result.unwritten)
        explain_add_fault(EXPLAIN_WRONG_RESULT, first_store_to_c(), NULL,
                          "%lld elements of C are never written, first %s; check the guard and the grid",
                          (long long)result.unwritten, name_of(result.first_unwritten).text);
    else if (gap >= 0)
        explain_add_fault(EXPLAIN_WRONG_RESULT, first_store_to_c(), NULL,
                          "%s is never written, to judge by the traced blocks; check the guard and the grid",
                          name_of(gap).text);
    else if (!result.checked)
        explain_add_fault(EXPLAIN_WRONG_RESULT, first_store_to_c(), NULL, "no traced block writes to C");

    const bool is_wrong = trace->fault_count > earlier_faults, is_blurred = 16 * result.rounded > result.checked;
    if (!is_wrong && (earlier_faults || is_blurred)) {
        snprintf(summary, size, "not proven: %s",
                 earlier_faults ? "its values agree in this run, but the faults may change them on a GPU"
                                : "sums this long round in 16 bits, which would hide a lost term; try a smaller k");
        return;
    }
    trace->product_status = is_wrong ? EXPLAIN_WRONG : EXPLAIN_PASSED;
    snprintf(summary, size, is_wrong ? "wrong" : "right");
    describe_reading(as, summary, size);
    explain_append(summary, size, "; %lld of C's %lld elements were checked%s", (long long)result.checked,
                   (long long)element_count(),
                   trace->sample_count && !is_regular ? ", but not whether the other blocks cover the rest" : "");
}
