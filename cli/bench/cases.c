#include "cases.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/element.h"
#include "common/options.h"
#include "common/report.h"

enum { MAX_CASES = 100000 };

static const struct {
    const char *name, *fallback;
} columns[BENCH_COLUMNS] = {
    [BENCH_TYPE] = {"type", "f32"},
    [BENCH_OUT_TYPE] = {"out_type", ""},
    [BENCH_DATA] = {"data", "normal"},
    [BENCH_MODULUS] = {"modulus", "none"},
    [BENCH_SCALES] = {"scales", "none"},
    [BENCH_WEIGHTS] = {"weights", "none"},
    [BENCH_HOST] = {"host", "no"},
    [BENCH_CLASS] = {"class", ""},
    [BENCH_NAME] = {"name", ""},
    [BENCH_SHAPE] = {"shape", ""},
    [BENCH_M] = {"m", ""},
    [BENCH_N] = {"n", ""},
    [BENCH_K] = {"k", ""},
    [BENCH_BATCH] = {"batch", "1"},
    [BENCH_GROUPS] = {"groups", "none"},
    [BENCH_GROUPS_ALONG] = {"groups_along", "m"},
    [BENCH_A_ROWS] = {"a_rows", "none"},
    [BENCH_LAYOUT] = {"layout", "NN"},
    [BENCH_ACCURACY] = {"accuracy", "default"},
    [BENCH_KERNEL] = {"kernel", "auto"},
    [BENCH_BIAS] = {"bias", "no"},
    [BENCH_ACTIVATION] = {"activation", "none"},
    [BENCH_GATE] = {"gate", "none"},
    [BENCH_BATCH_INVARIANT] = {"batch_invariant", "no"},
    [BENCH_PACKED] = {"packed", "no"},
};

#define STRUCTURES(prefix)                                                                                             \
    prefix "kernel", prefix "decay", prefix "softmax", prefix "gated", prefix "hilbert", prefix "huge", prefix "rows", \
        prefix "graded", prefix "nan", prefix "inf", prefix "one-row", prefix "quarter", prefix "worst"
enum { STRUCTURE_COUNT = BENCH_DATA_WORST - BENCH_DATA_SMALL };
static const char *const data_names[] = {"normal", "positive",     "wide",           "cancelling",
                                         "small",  STRUCTURES(""), STRUCTURES("b-"), NULL};
static const char *const activation_names[] = {"none", "relu", "gelu", "gelu_tanh", "silu", NULL};
static const char *const scales_names[] = {"none", "tensor", "rows", "zeros", "blocks", "groups", NULL};
static const char *const weights_names[] = {"none", "int4", "int8", "e4m3", "mxfp4", NULL};
static const char *const gate_names[] = {"none", "halves", "interleaved", NULL};
static const char *const axis_names[] = {"m", "k", NULL};
static const char *const layout_names[] = {"NN", "NT", "TN", "TT", NULL};
static const char *const switch_names[] = {"no", "yes", "0", "1", NULL};

const char *bench_data_name(const bench_shape *shape) {
    return data_names[shape->data + shape->data_is_in_b * STRUCTURE_COUNT];
}

const char *bench_scales_name(bench_scales scales) { return scales_names[scales]; }
const char *bench_weights_name(bench_weights weights) { return weights_names[weights]; }
const char *bench_activation_name(tilemm_activation activation) { return activation_names[activation]; }
const char *bench_gate_name(tilemm_gate gate) { return gate_names[gate]; }

/* One row, with one item chosen from each cell. */
typedef struct {
    const char *cells[BENCH_COLUMNS];
    char words[BENCH_COLUMNS][BENCH_WORD_BYTES];
} choice;

static int parse_word(const choice *row, bench_column column, const char *const *names, int *index) {
    char known[384] = "";
    for (*index = 0; names[*index]; ++*index) {
        if (strcmp(row->words[column], names[*index]) == 0) return CLI_DONE;
        snprintf(known + strlen(known), sizeof known - strlen(known), " %s", names[*index]);
    }
    return cli_usage_error("%s is '%s'; the choices are%s", columns[column].name, row->words[column], known);
}

static int parse_switch(const choice *row, bench_column column, bool *value) {
    int index = 0;
    CLI_TRY(parse_word(row, column, switch_names, &index));
    *value = index % 2;
    return CLI_DONE;
}

static int parse_size(const choice *row, bench_column column, int64_t *value) {
    return cli_parse_integer(columns[column].name, row->words[column], 1, INT64_MAX, value);
}

static int parse_types(const choice *row, bench_shape *shape) {
    const char *type = row->words[BENCH_TYPE];
    int scales = 0, weights = 0;
    shape->type = !strcmp(type, "e4m3") ? TILEMM_E4M3 : !strcmp(type, "e5m2") ? TILEMM_E5M2 : TILEMM_ABSENT;
    if (!shape->type) CLI_TRY(cli_parse_type(type, &shape->type));
    CLI_TRY(parse_word(row, BENCH_SCALES, scales_names, &scales));
    shape->scales = (bench_scales)scales;
    if (scales && (tilemm_type_size(shape->type) > 1 || (scales == BENCH_SCALES_ZEROS && cli_is_fp8(shape->type))))
        return cli_usage_error("scales is '%s', which %s does not take", scales_names[scales], type);
    CLI_TRY(parse_word(row, BENCH_WEIGHTS, weights_names, &weights));
    shape->weights = (bench_weights)weights;
    if (weights && (tilemm_type_size(shape->type) != 2 || shape->batch > 1))
        return cli_usage_error("weights is '%s', which needs the type f16 or bf16, and no batch",
                               weights_names[weights]);
    shape->out_type = bench_usual_out_type(shape);
    if (*row->words[BENCH_OUT_TYPE]) CLI_TRY(cli_parse_type(row->words[BENCH_OUT_TYPE], &shape->out_type));
    const bool is_half = shape->type == TILEMM_F16 || shape->type == TILEMM_BF16,
               is_quantised = scales || cli_is_fp8(shape->type);
    if (shape->out_type == bench_usual_out_type(shape) ||
        ((is_half || is_quantised) && shape->out_type == TILEMM_F32) || (is_quantised && shape->out_type == TILEMM_F16))
        return CLI_DONE;
    return cli_usage_error("a product of %s cannot be %s", type, row->words[BENCH_OUT_TYPE]);
}

/* 0 for none. */
static int parse_index_count(const choice *row, bench_column column, int64_t *count) {
    if (strcmp(row->words[column], "none") == 0) return CLI_DONE;
    return cli_parse_integer(columns[column].name, row->words[column], 1, INT32_MAX, count);
}

static int parse_groups_and_gate(const choice *row, bench_case *item) {
    bench_shape *shape = &item->shape;
    int64_t groups = 0;
    int is_along_k = 0, gate = 0;
    CLI_TRY(parse_index_count(row, BENCH_GROUPS, &groups));
    CLI_TRY(parse_index_count(row, BENCH_A_ROWS, &shape->a_rows));
    CLI_TRY(parse_word(row, BENCH_GROUPS_ALONG, axis_names, &is_along_k));
    CLI_TRY(parse_word(row, BENCH_GATE, gate_names, &gate));
    item->gate = (tilemm_gate)gate;
    if (!groups && is_along_k) return cli_usage_error("groups_along is k, but there are no groups");
    if (groups && shape->batch > 1) return cli_usage_error("give groups or a batch, not both");
    if (groups && (is_along_k ? shape->k : shape->m) > INT32_MAX)
        return cli_usage_error("groups cut at most 2^31 - 1 rows or terms");
    if (is_along_k && (shape->a_rows || shape->weights))
        return cli_usage_error("groups along k take neither a_rows nor weights");
    if (gate && shape->n % 2)
        return cli_usage_error("n is %lld, but a gate needs it even: it counts B's columns", (long long)shape->n);
    if (gate && (cli_is_integer(shape->out_type) || cli_is_complex(shape->out_type)))
        return cli_usage_error("a gate is for real floats and quantised products, and the type is %s",
                               row->words[BENCH_TYPE]);
    if ((groups || shape->a_rows || gate) && (bench_has_structure(shape->data) || shape->data == BENCH_DATA_CANCELLING))
        return cli_usage_error("%s data is not for groups, a_rows or a gate", row->words[BENCH_DATA]);
    if (groups) shape->batch = groups, shape->grouping = is_along_k ? BENCH_GROUPS_ALONG_K : BENCH_GROUPS_OF_ROWS;
    return CLI_DONE;
}

static int parse_shape(const choice *row, bench_shape *shape) {
    if (*row->words[BENCH_SHAPE]) {
        CLI_TRY(cli_parse_shape(row->words[BENCH_SHAPE], &shape->m, &shape->n, &shape->k));
    } else {
        CLI_TRY(parse_size(row, BENCH_M, &shape->m));
        CLI_TRY(parse_size(row, BENCH_N, &shape->n));
        CLI_TRY(parse_size(row, BENCH_K, &shape->k));
    }
    CLI_TRY(parse_size(row, BENCH_BATCH, &shape->batch));
    CLI_TRY(parse_types(row, shape));
    int layout = 0, data = 0;
    CLI_TRY(parse_word(row, BENCH_LAYOUT, layout_names, &layout));
    CLI_TRY(parse_word(row, BENCH_DATA, data_names, &data));
    shape->a_by_columns = layout / 2;
    shape->b_by_columns = layout % 2;
    shape->data_is_in_b = data > BENCH_DATA_WORST;
    shape->data = (bench_data)(data - shape->data_is_in_b * STRUCTURE_COUNT);
    if (shape->type == TILEMM_F16 && shape->data >= BENCH_DATA_HUGE && shape->data != BENCH_DATA_NAN &&
        shape->data != BENCH_DATA_INF)
        return cli_usage_error("%s data lies beyond the range of f16", data_names[data]);
    if (cli_is_fp8(shape->type) && data > BENCH_DATA_SMALL)
        return cli_usage_error("%s data lies beyond the range of FP8", data_names[data]);
    if (cli_is_integer(shape->type) && data != BENCH_DATA_NORMAL && data != BENCH_DATA_SMALL)
        return cli_usage_error("%s data is for floating types, and the type is %s", data_names[data],
                               row->words[BENCH_TYPE]);
    if (strcmp(row->words[BENCH_MODULUS], "none") != 0) {
        if (!cli_is_integer(shape->type))
            return cli_usage_error("a modulus is for integer types, and the type is %s", row->words[BENCH_TYPE]);
        CLI_TRY(cli_parse_modulus(row->words[BENCH_MODULUS], &shape->modulus));
    }
    return parse_switch(row, BENCH_HOST, &shape->host);
}

static int parse_case(const choice *row, bench_case *item) {
    int activation = 0;
    memcpy(item->class_name, row->words[BENCH_CLASS], BENCH_WORD_BYTES);
    memcpy(item->name, row->words[BENCH_NAME], BENCH_WORD_BYTES);
    memcpy(item->kernel, row->words[BENCH_KERNEL], BENCH_WORD_BYTES);
    CLI_TRY(parse_shape(row, &item->shape));
    CLI_TRY(parse_groups_and_gate(row, item));
    CLI_TRY(cli_parse_accuracy(row->words[BENCH_ACCURACY], &item->accuracy));
    CLI_TRY(parse_word(row, BENCH_ACTIVATION, activation_names, &activation));
    item->activation = (tilemm_activation)activation;
    const tilemm_type type = item->shape.type;
    const bool is_fast_f64 = (type == TILEMM_F64 || type == TILEMM_C128) && item->accuracy == TILEMM_ACCURACY_FAST;
    const bool heeds_accuracy = bench_has_modes(type) || is_fast_f64 || cli_is_fp8(type) ||
                                (type == TILEMM_BF16 && !strchr(row->cells[BENCH_ACCURACY], ','));
    if (!heeds_accuracy) item->accuracy = TILEMM_ACCURACY_DEFAULT;
    CLI_TRY(parse_switch(row, BENCH_BIAS, &item->bias));
    CLI_TRY(parse_switch(row, BENCH_PACKED, &item->packed));
    if (item->packed && (item->shape.batch > 1 || item->shape.host))
        return cli_usage_error("packed takes no batch, and no host operands");
    return parse_switch(row, BENCH_BATCH_INVARIANT, &item->batch_invariant);
}

static bool same_kind(const bench_case *a, const bench_case *b) {
    return a->shape.type == b->shape.type && a->shape.out_type == b->shape.out_type && a->shape.data == b->shape.data &&
           a->shape.data_is_in_b == b->shape.data_is_in_b && a->shape.host == b->shape.host &&
           a->shape.modulus == b->shape.modulus && a->shape.scales == b->shape.scales &&
           a->shape.weights == b->shape.weights && a->shape.grouping == b->shape.grouping &&
           !a->shape.a_rows == !b->shape.a_rows && strcmp(a->class_name, b->class_name) == 0;
}

bool bench_same_operands(const bench_case *a, const bench_case *b) {
    const bench_shape *x = &a->shape, *y = &b->shape;
    return x->m == y->m && x->n == y->n && x->k == y->k && x->batch == y->batch && x->a_rows == y->a_rows &&
           x->a_by_columns == y->a_by_columns && x->b_by_columns == y->b_by_columns && same_kind(a, b) &&
           strcmp(a->name, b->name) == 0;
}

bool bench_same_options(const bench_case *a, const bench_case *b) {
    return a->accuracy == b->accuracy && a->activation == b->activation && a->gate == b->gate && a->bias == b->bias &&
           a->batch_invariant == b->batch_invariant && a->packed == b->packed && same_kind(a, b) &&
           strcmp(a->kernel, b->kernel) == 0;
}

/* It goes after the last case with its operands, or else with its type, so that pools are made once. */
int bench_add_case(bench_cases *cases, const bench_case *item) {
    int after_operands = 0, after_type = cases->count;
    for (int i = 0; i < cases->count; i++) {
        if (cases->items[i].shape.type == item->shape.type) after_type = i + 1;
        if (!bench_same_operands(&cases->items[i], item)) continue;
        if (bench_same_options(&cases->items[i], item)) return CLI_DONE;
        after_operands = i + 1;
    }
    if (cases->count == MAX_CASES) return cli_usage_error("the lists multiply to more than %d cases", MAX_CASES);
    if (cases->count == cases->capacity) {
        bench_case *items = realloc(cases->items, (size_t)(2 * cases->capacity + 16) * sizeof *items);
        if (!items) return cli_fail("out of memory");
        cases->items = items;
        cases->capacity = 2 * cases->capacity + 16;
    }
    const int place = after_operands ? after_operands : after_type;
    memmove(cases->items + place + 1, cases->items + place, (size_t)(cases->count++ - place) * sizeof *item);
    cases->items[place] = *item;
    return CLI_DONE;
}

/* Copies a list's first item, and returns the rest, or NULL after the last. */
static const char *take_item(const char *list, char word[BENCH_WORD_BYTES]) {
    const int length = (int)strcspn(list, ",");
    snprintf(word, BENCH_WORD_BYTES, "%.*s", length, list);
    return list[length] ? list + length + 1 : NULL;
}

static bool matches(const char *patterns, const char *text) {
    if (!patterns) return true;
    while (patterns) {
        char pattern[BENCH_WORD_BYTES];
        patterns = take_item(patterns, pattern);
        if (fnmatch(pattern, text, 0) == 0) return true;
    }
    return false;
}

static int expand(choice *row, int column, bench_cases *cases) {
    if (column == BENCH_COLUMNS) {
        bench_case item = {0};
        CLI_TRY(parse_case(row, &item));
        return bench_add_case(cases, &item);
    }
    for (const char *rest = row->cells[column]; rest;) {
        if (strcspn(rest, ",") >= BENCH_WORD_BYTES)
            return cli_usage_error("%s '%.20s...' is longer than %d characters", columns[column].name, rest,
                                   BENCH_WORD_BYTES - 1);
        rest = take_item(rest, row->words[column]);
        CLI_TRY(expand(row, column + 1, cases));
    }
    return CLI_DONE;
}

static int add_row(const bench_request *request, choice *row, bench_cases *cases) {
    for (int column = 0; column < BENCH_COLUMNS; column++) {
        if (request->cells[column]) row->cells[column] = request->cells[column];
        if (!row->cells[column] || strcmp(row->cells[column], "-") == 0) row->cells[column] = columns[column].fallback;
    }
    if (!matches(request->classes, row->cells[BENCH_CLASS]) || !matches(request->names, row->cells[BENCH_NAME]))
        return CLI_DONE;
    return expand(row, 0, cases);
}

typedef struct {
    int count;
    int order[BENCH_COLUMNS];
} header;

static const char blanks[] = " \t\r\n";

static int read_header(char *line, header *head) {
    bool seen[BENCH_COLUMNS] = {false};
    char *rest = NULL;
    for (const char *word = strtok_r(line, blanks, &rest); word; word = strtok_r(NULL, blanks, &rest)) {
        int column = 0;
        while (column < BENCH_COLUMNS && strcmp(word, columns[column].name) != 0) column++;
        if (column == BENCH_COLUMNS) return cli_fail("the header names '%s', which is not a column of a suite", word);
        if (seen[column]) return cli_fail("the header names '%s' twice", word);
        seen[column] = true;
        head->order[head->count++] = column;
    }
    if (seen[BENCH_SHAPE] || (seen[BENCH_M] && seen[BENCH_N] && seen[BENCH_K])) return CLI_DONE;
    return cli_fail("the header needs the columns m, n and k, or shape");
}

static int read_row(const bench_request *request, char *line, const header *head, bench_cases *cases) {
    choice row = {0};
    char *rest = NULL;
    int count = 0;
    for (const char *word = strtok_r(line, blanks, &rest); word; word = strtok_r(NULL, blanks, &rest), count++)
        if (count < head->count) row.cells[head->order[count]] = word;
    if (count != head->count) return cli_fail("the row has %d cells, and the header %d", count, head->count);
    return add_row(request, &row, cases);
}

static int read_suite(const bench_request *request, FILE *file, bench_cases *cases) {
    header head = {0};
    char *line = NULL;
    size_t capacity = 0;
    int status = CLI_DONE, number = 0;
    while (status == CLI_DONE && getline(&line, &capacity, file) >= 0) {
        char *text = line + (++number == 1 && strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
        text += strspn(text, blanks);
        if (*text == '#' || !*text) continue;
        status = head.count ? read_row(request, text, &head, cases) : read_header(text, &head);
    }
    free(line);
    if (status != CLI_DONE) return cli_fail("%s: stopped at line %d", request->suite, number);
    return ferror(file) ? cli_fail("cannot read %s: %s", request->suite, strerror(errno)) : CLI_DONE;
}

int bench_read_cases(const bench_request *request, bench_cases *cases) {
    if (!request->suite) {
        choice row = {0};
        return add_row(request, &row, cases);
    }
    FILE *file = strcmp(request->suite, "-") == 0 ? stdin : fopen(request->suite, "r");
    if (!file) return cli_fail("cannot open %s: %s", request->suite, strerror(errno));
    const int status = read_suite(request, file, cases);
    if (file != stdin) fclose(file);
    if (status != CLI_DONE || cases->count > 0) return status;
    return cli_fail("%s has no rows%s", request->suite, request->classes || request->names ? " that match" : "");
}
