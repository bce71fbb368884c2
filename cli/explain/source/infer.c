/* Tells a function's arguments from the usual names of its parameters, and chooses a shape if none is given. */
#include <ctype.h>
#include <stdlib.h>

#include "common/report.h"
#include "explain/source/select.h"

/* Unequal, so that mixing them up shows; and multiples of any usual tile. */
enum { DEFAULT_M = 256, DEFAULT_N = 512, DEFAULT_K = 768 };

typedef struct {
    explain_token name;
    const explain_token *passed; /* by the file's launch, if that is one token */
    int64_t constant;            /* that the launch passes, or 0 */
    bool is_pointer, is_const, is_local, is_map, is_void;
    char item[EXPLAIN_NAME_BYTES]; /* of --args; empty while it is not known */
} parameter;

typedef struct {
    int count;
    parameter at[EXPLAIN_MOST_ARGUMENTS];
    bool is_square; /* one number stands for several sizes */
} signature;

/* In lower case, without underscores or the words that people wrap a name in. */
static explain_token plain_name(const explain_token *name, char *text) {
    static const char *const prefixes[] = {"d_",  "dev_",  "g_",   "gmem_",  "ptr_",  "matrix",  "mat",
                                           "num", "size_", "dim_", "shape_", "prob_", "problem_"};
    static const char *const suffixes[] = {"_d",      "_dev", "_ptr", "ptr",   "_gpu",  "_gmem",
                                           "_global", "_ld",  "_dim", "_size", "_total"};
    const char *first = name->text, *end = first + (name->length < EXPLAIN_NAME_BYTES ? name->length : 0);
    for (size_t i = 0; i < CLI_COUNT(prefixes); i++)
        if ((size_t)(end - first) > strlen(prefixes[i]) && !strncasecmp(first, prefixes[i], strlen(prefixes[i])))
            first += strlen(prefixes[i]);
    for (size_t i = 0; i < CLI_COUNT(suffixes); i++)
        if ((size_t)(end - first) > strlen(suffixes[i]) &&
            !strncasecmp(end - strlen(suffixes[i]), suffixes[i], strlen(suffixes[i])))
            end -= strlen(suffixes[i]);
    explain_token plain = {.text = text};
    for (; first < end; first++)
        if (*first != '_') text[plain.length++] = (char)tolower((unsigned char)*first);
    return plain;
}

/* A matrix's letter and a word for one of its sides, in either order: A_rows, widthB, C_n_cols, numBColumns. */
static const char *side_named(explain_token plain) {
    static const char *const sides[][3] = {{"m", "k", "m"}, {"k", "n", "n"}}; /* the rows and columns of A, B and C */
    for (int is_last = 0; is_last < 2 && plain.length > 1; is_last++) {
        const int matrix = plain.text[is_last ? plain.length - 1 : 0] - 'a';
        const explain_token word = {.text = plain.text + !is_last, .length = plain.length - 1};
        if (matrix < 0 || matrix > 2) continue;
        if (explain_is(&word, "h height row rows nrow nrows numrows")) return sides[0][matrix];
        if (explain_is(&word, "w width col cols columns ncol ncols numcols numcolumns")) return sides[1][matrix];
    }
    return NULL;
}

/* beta is a multiple of alpha, as some integer kernels divide it by that. */
static const char *look_up(const explain_token *name, bool is_pointer) {
    static const char *const matrices[][2] = {
        {"A", "a da ga pa lhs"}, {"B", "b db gb pb rhs"}, {"C", "c dc gc pc"}, {"D", "d dd"}};
    static const char *const numbers[][2] = {{"m", "m"},     {"n", "n"},     {"k", "k"},
                                             {"lda", "lda"}, {"ldb", "ldb"}, {"ldc", "ldc ldd"},
                                             {"2", "alpha"}, {"6", "beta"},  {"0", "stream"}};
    char text[EXPLAIN_NAME_BYTES];
    const explain_token plain = plain_name(name, text);
    for (size_t i = 0; i < (is_pointer ? CLI_COUNT(matrices) : CLI_COUNT(numbers)); i++)
        if (explain_is(&plain, (is_pointer ? matrices : numbers)[i][1])) return (is_pointer ? matrices : numbers)[i][0];
    return is_pointer ? NULL : side_named(plain);
}

const char *explain_size_named(const explain_token *name) {
    const char *item = look_up(name, false);
    return item && strchr("mnk", *item) ? item : NULL;
}

static void set(parameter *to, const char *item) { snprintf(to->item, sizeof to->item, "%s", item ? item : ""); }

static parameter read_parameter(const explain_tokens *tokens, int from) {
    parameter found = {.name.text = ""};
    int i = from;
    for (; i < explain_end_of_item(tokens, from) && !explain_is(&tokens->at[i], "="); i = explain_skip(tokens, i)) {
        const explain_token *token = &tokens->at[i];
        found.is_const |= !found.is_pointer && explain_is(token, "const __constant");
        found.is_pointer |= explain_is(token, "* [");
        found.is_local |= explain_is(token, "__local local");
        found.is_void |= explain_is(token, "void");
        found.is_map |= explain_is(token, "CUtensorMap");
        if (token->is_word && !explain_is_attribute(token)) found.name = *token;
    }
    set(&found, found.is_map ? NULL : look_up(&found.name, found.is_pointer));
    const explain_token *value = &tokens->at[i + 1];
    if (found.item[0] || !explain_is(value - 1, "=") || !explain_is(value + 1, ", )")) return found;
    if (isdigit((unsigned char)*value->text))
        snprintf(found.item, sizeof found.item, "%.*s", value->length, value->text);
    if (explain_is(value, "true false nullptr __null")) set(&found, explain_is(value, "true") ? "1" : "0");
    return found;
}

static parameter *find_item(signature *all, const char *item) {
    for (parameter *one = all->at; one < all->at + all->count; one++)
        if (!strcmp(one->item, item)) return one;
    return NULL;
}

/* Three pointers of other names are A, B and C in order, unless only the first can be written to. */
static void name_by_order(signature *all) {
    parameter *pointers[EXPLAIN_MOST_ARGUMENTS];
    int count = 0;
    for (parameter *one = all->at; one < all->at + all->count; one++)
        if (one->is_pointer && !one->is_local && !one->is_map && strcmp(one->item, "0") != 0) pointers[count++] = one;
    if (count != 3 || (find_item(all, "A") && find_item(all, "B") && find_item(all, "C"))) return;
    const int first = !pointers[0]->is_const && pointers[1]->is_const && pointers[2]->is_const;
    for (int i = 0; i < 3; i++) set(pointers[(first + i) % 3], (const char *[]){"A", "B", "C"}[i]);
}

/* The value of a number or a product of numbers, such as a macro leaves; 0 for anything else. */
static int64_t constant_at(const explain_tokens *tokens, int from) {
    int64_t product = 1;
    for (int i = from, end = explain_end_of_item(tokens, from); i < end; i++) {
        if (explain_is(&tokens->at[i], "( ) *")) continue;
        const int64_t factor = strtoll(tokens->at[i].text, NULL, 0);
        if (!isdigit((unsigned char)*tokens->at[i].text) || __builtin_mul_overflow(product, factor, &product)) return 0;
    }
    return product;
}

static void read_signature(const explain_tokens *tokens, const explain_declaration *function, int call,
                           signature *all) {
    *all = (signature){0};
    for (int from = 0;
         all->count < EXPLAIN_MOST_ARGUMENTS && (from = explain_list_item(tokens, function->parameters, all->count));) {
        if (explain_is(&tokens->at[from], "void") && explain_is(&tokens->at[from + 1], ")")) break;
        const int passed = call ? explain_list_item(tokens, call, all->count) : 0;
        parameter *one = &all->at[all->count++];
        *one = read_parameter(tokens, from);
        if (passed) one->constant = constant_at(tokens, passed);
        if (passed && explain_end_of_item(tokens, passed) == passed + 1) one->passed = &tokens->at[passed];
        if (one->passed && !one->item[0] && !one->is_map) set(one, look_up(one->passed, one->is_pointer));
    }
    name_by_order(all);
    const parameter *m = find_item(all, "m"), *n = find_item(all, "n"), *k = find_item(all, "k");
    for (parameter *one = all->at; one < all->at + all->count && !m && !n && !k; one++) {
        char text[EXPLAIN_NAME_BYTES];
        const explain_token plain = plain_name(&one->name, text);
        if (!one->is_pointer && explain_is(&plain, "width size dim ds w")) set(one, "n");
    }
    const bool shares = m && n && k && m->passed && n->passed && k->passed && m->passed->is_word &&
                        (explain_same(m->passed, n->passed) || explain_same(m->passed, k->passed) ||
                         explain_same(n->passed, k->passed));
    all->is_square = shares || !n || !k;
}

static signature *signature_of(const explain_outline *file, const explain_declaration *function) {
    static signature all;
    read_signature(&file->tokens, function, 0, &all);
    return &all;
}

bool explain_takes_matrices(const explain_outline *file, const explain_declaration *function) {
    signature *all = signature_of(file, function);
    return find_item(all, "A") && find_item(all, "B") && find_item(all, "C");
}

bool explain_has_void_matrices(const explain_outline *file, const explain_declaration *function) {
    const parameter *a = find_item(signature_of(file, function), "A");
    return a && a->is_void;
}

bool explain_can_infer(const explain_outline *file, const explain_declaration *function) {
    return explain_takes_matrices(file, function) && !find_item(signature_of(file, function), "");
}

/* Sizes that the file's launch writes as numbers are built into its grid, so they are the shape. */
static int choose_shape(signature *all, explain_launch *launch) {
    const bool has_leading = find_item(all, "lda") || find_item(all, "ldb"); /* only a square suits every layout */
    int64_t sizes[] = {DEFAULT_M, DEFAULT_N, DEFAULT_K};
    const int64_t given[] = {launch->m, launch->n, launch->k};
    if (all->is_square || (has_leading && !launch->has_layout)) sizes[0] = sizes[2] = DEFAULT_N;
    if (!find_item(all, "A")) return CLI_DONE;
    if (!find_item(all, "m") && !find_item(all, "n") && !find_item(all, "k"))
        return launch->m ? CLI_DONE
                         : cli_usage_error(
                               "the function takes no sizes; give those that it is written for, as --shape MxNxK");
    for (int i = 0; i < 3; i++) {
        const parameter *size = find_item(all, (const char *[]){"m", "n", "k"}[i]);
        if (!size) size = find_item(all, "n");
        const int64_t fixed = size && !launch->geometry.grid.x ? size->constant : 0;
        if (fixed > 0) sizes[i] = fixed;
        if (fixed > 0 && given[i] && given[i] != fixed)
            return cli_usage_error("the file's launch has %c = %lld, not %lld; leave --shape out, or give --grid",
                                   "mnk"[i], (long long)fixed, (long long)given[i]);
    }
    if (launch->m && !launch->has_inferred_shape) return CLI_DONE;
    launch->m = sizes[0], launch->n = sizes[1], launch->k = sizes[2];
    launch->has_inferred_shape = true;
    explain_append(launch->inferred, sizeof launch->inferred, " --shape %lldx%lldx%lld", (long long)launch->m,
                   (long long)launch->n, (long long)launch->k);
    return CLI_DONE;
}

/* `--args tile=16,bias=[64]` sets some parameters and leaves the others to their names. */
static bool set_by_name(signature *all, const char *option) {
    if (option && (!strchr(option, '=') || strchr(option, '{'))) return false;
    for (const char *item = option; item && *item; item += strcspn(item, ","), item += strspn(item, ", ")) {
        const explain_token name = {.text = item, .length = (int)strcspn(item, "=,")};
        parameter *one = all->at;
        while (one < all->at + all->count && !explain_same(&one->name, &name)) one++;
        if (one == all->at + all->count || item[name.length] != '=') return false;
        snprintf(one->item, sizeof one->item, "%.*s", (int)strcspn(item, ",") - name.length - 1,
                 item + name.length + 1);
    }
    return true;
}

int explain_read_arguments(const explain_outline *file, const explain_declaration *function, int call,
                           explain_launch *launch) {
    static signature all;
    char list[1024] = "", declared[1024] = "";
    read_signature(&file->tokens, function, call, &all);
    explain_spell(&file->tokens, function->name, explain_closer(&file->tokens, function->parameters) + 1, declared,
                  sizeof declared);
    const bool infers = set_by_name(&all, launch->arguments_option);
    const parameter *unknown = infers ? find_item(&all, "") : NULL;
    if (unknown)
        return cli_usage_error(
            "cannot tell from its name what to pass as '%.*s' to\n    %s\ngive it as --args %.*s=%s, or list every "
            "argument, or name a function that launches the kernel with --host",
            unknown->name.length, unknown->name.text, declared, unknown->name.length, unknown->name.text,
            unknown->is_map       ? "A:128x64"
            : unknown->is_pointer ? "[1024]"
                                  : "1");
    for (int i = 0; infers && i < all.count; i++)
        explain_append(list, sizeof list, "%s%s", i ? "," : "", all.at[i].item);
    if (list[0]) explain_append(launch->inferred, sizeof launch->inferred, " --args %s", list);
    if (infers) CLI_TRY(choose_shape(&all, launch));
    CLI_TRY(explain_parse_arguments(infers ? list : launch->arguments_option, launch));
    if (launch->parameter_count != all.count)
        return cli_usage_error("--args has %d items, but the function takes %d arguments:\n    %s",
                               launch->parameter_count, all.count, declared);
    snprintf(launch->signature, sizeof launch->signature, "%s", declared);
    for (explain_argument *item = launch->arguments; item < launch->arguments + launch->argument_count; item++) {
        const parameter *own = &all.at[item->parameter];
        item->is_local = launch->is_opencl && own->is_local;
        if (!item->name[0]) snprintf(item->name, sizeof item->name, "%.*s", own->name.length, own->name.text);
    }
    return CLI_DONE;
}
