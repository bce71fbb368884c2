/* This is no parser: it only cuts the file into top-level declarations and follows names from one to another. Where
 * it is unsure it keeps too much, and the compiler has the last word. */
#include "explain/source/select.h"

#include <stdlib.h>

#include "common/report.h"

typedef struct {
    int from, to;   /* its tokens */
    int name;       /* a function's name, else 0 */
    int parameters; /* a function's ( */
    bool has_body, is_kernel, is_for_host, is_needed;
    char scope[128]; /* "outer::inner::" */
} declaration;

typedef struct {
    explain_tokens *tokens;
    bool is_opencl;
    declaration *items;
    int count;
} outline;

/* Whether the ( at `open` starts a function's parameters, and if so the token that names the function. */
static int function_name(const explain_tokens *tokens, int from, int open) {
    const explain_token *at = tokens->at;
    if (explain_find(tokens, from, open, "typedef") || explain_is(&at[open + 1], "* &")) return 0;
    if (at[open + 1].text[0] >= '0' && at[open + 1].text[0] <= '9') return 0;
    for (int i = from; i < open; i = explain_skip(tokens, i))
        if (at[i].is_word && (i + 1 == open || explain_skip(tokens, i + 1) == open) && explain_is(&at[i + 1], "( <"))
            return i;
    return 0;
}

static declaration read_declaration(const explain_tokens *tokens, int from, int end) {
    declaration item = {.from = from, .to = end};
    bool has_value = false;
    for (int i = from; i < end; i = explain_skip(tokens, i)) {
        const explain_token *token = &tokens->at[i];
        if (!item.name && !has_value && explain_is(token, "operator")) {
            item.name = i;
            item.parameters = explain_find(tokens, i, end, "(");
            if (item.parameters) i = item.parameters;
        } else if (!item.name && !has_value && explain_is(token, "(")) {
            item.name = function_name(tokens, from, i);
            item.parameters = i;
        }
        has_value |= explain_is(token, "=");
        item.has_body = item.name && explain_is(token, "{");
        if (item.has_body || explain_is(token, ";")) {
            item.to = explain_skip(tokens, i);
            break;
        }
    }
    return item;
}

/* Device code can use no other function or variable, whatever names it shares with them. */
static bool is_for_device(const explain_tokens *tokens, const declaration *item) {
    if (item->name) return explain_find(tokens, item->from, item->name, "__device__ constexpr");
    return explain_find(tokens, item->from, item->to,
                        "typedef using namespace struct class union enum const constexpr __device__ __constant__ "
                        "__shared__ __managed__");
}

/* Reads [from, end), looking through namespaces and `extern "C"` blocks. */
static void read_scope(outline *file, int from, int end, const char *scope, int depth) {
    const explain_tokens *tokens = file->tokens;
    while (from < end) {
        const explain_token *first = &tokens->at[from];
        const int open = explain_find(tokens, from, end, "{ ; ="), close = open ? explain_closer(tokens, open) : 0;
        const bool is_namespace = explain_is(first + explain_is(first, "inline"), "namespace");
        const bool is_linkage = explain_is(first, "extern") && first[1].text[0] == '"' && open == from + 2;
        if ((is_namespace || is_linkage) && close > open && depth < 32) {
            char inner[sizeof file->items->scope];
            int length = snprintf(inner, sizeof inner, "%s", scope);
            for (const explain_token *word = first; is_namespace && word < &tokens->at[open]; word++)
                if (word->is_word && !explain_is(word, "inline namespace") && length < (int)sizeof inner)
                    length += snprintf(inner + length, sizeof inner - length, "%.*s::", word->length, word->text);
            read_scope(file, open + 1, close, inner, depth + 1);
            from = close + 1;
            continue;
        }
        declaration item = read_declaration(tokens, from, end);
        item.is_kernel = explain_find(tokens, from, item.name, file->is_opencl ? "__kernel kernel" : "__global__");
        item.is_for_host = !file->is_opencl && !item.is_kernel && !is_for_device(tokens, &item);
        snprintf(item.scope, sizeof item.scope, "%s", scope);
        file->items[file->count++] = item;
        from = item.to;
    }
}

static bool declares(const explain_tokens *tokens, const declaration *item, const explain_token *word) {
    const explain_token *at = tokens->at;
    if (item->name) return explain_same(&at[item->name], word);
    const bool looks_inside = explain_find(tokens, item->from, item->to, "enum") || item->parameters;
    bool in_value = false;
    for (int i = item->from; i < item->to; i = looks_inside ? i + 1 : explain_skip(tokens, i)) {
        if (explain_is(&at[i], "= ,")) in_value = explain_is(&at[i], "=");
        if (in_value || !explain_same(&at[i], word) || explain_is(word, "int float double char long short unsigned"))
            continue;
        if (explain_is(&at[i + 1], "= ; , [ { } ( ) < __attribute__") ||
            (explain_is(&at[i + 1], ":") && !explain_is(&at[i + 2], ":")))
            return true;
    }
    return false;
}

/* Keeps whatever declares a word of [from, to), and what that needs in turn. */
static void keep_what_is_named(outline *file, int from, int to) {
    const explain_tokens *tokens = file->tokens;
    for (const explain_token *word = &tokens->at[from]; word < &tokens->at[to]; word++) {
        for (declaration *item = file->items; word->is_word && item < file->items + file->count; item++) {
            if (item->is_needed || item->is_for_host || (item->is_kernel && !file->is_opencl)) continue;
            if (!declares(tokens, item, word)) continue;
            item->is_needed = true;
            keep_what_is_named(file, item->from, item->to);
        }
    }
}

/* Operators and `using namespace` are used without being named. */
static bool is_used_unnamed(const explain_tokens *tokens, const declaration *item) {
    const explain_token *first = &tokens->at[item->from];
    if (item->name) return !item->is_for_host && explain_is(&tokens->at[item->name], "operator");
    if (!explain_is(first, "using") || !explain_is(first + 1, "namespace")) return false;
    for (const explain_token *earlier = tokens->at + 2; earlier < first; earlier++)
        if (explain_is(earlier, "namespace") && !explain_is(earlier - 1, "using") &&
            explain_same(earlier + 1, first + 2))
            return true;
    return explain_is(first + 2, "std cooperative_groups") && explain_is(first + 3, ";");
}

static void list_kernels(const outline *file, char *list, size_t size) {
    size_t length = 0;
    list[0] = 0;
    for (const declaration *item = file->items; item < file->items + file->count && length < size; item++) {
        const explain_token *name = &file->tokens->at[item->name];
        if (item->is_kernel && item->has_body)
            length += (size_t)snprintf(list + length, size - length, "%s%s%.*s", length ? ", " : "", item->scope,
                                       name->length, name->text);
    }
}

/* `wanted` is the last word of --kernel before any template arguments, or NULL. */
static int choose(const outline *file, const explain_launch *launch, const explain_token *wanted,
                  const declaration **kernel) {
    char list[512];
    list_kernels(file, list, sizeof list);
    if (!list[0])
        return cli_fail("%s defines no %s function", launch->path, file->is_opencl ? "__kernel" : "__global__");
    for (const declaration *item = file->items; item < file->items + file->count; item++) {
        const explain_token *name = &file->tokens->at[item->name];
        if (!item->is_kernel || !item->has_body || (wanted && !explain_same(name, wanted))) continue;
        if (*kernel && !explain_same(name, &file->tokens->at[(*kernel)->name]))
            return cli_usage_error("%s has several kernels (%s); choose one with --kernel", launch->path, list);
        if (!*kernel) *kernel = item;
    }
    return *kernel ? CLI_DONE : cli_fail("%s has no kernel '%s'; it has %s", launch->path, launch->kernel_option, list);
}

static void read_parameters(const explain_tokens *tokens, const declaration *kernel, explain_launch *launch) {
    const int end = explain_closer(tokens, kernel->parameters);
    for (int i = kernel->parameters + 1, parameter = 0; i < end; i = explain_skip(tokens, i)) {
        const explain_token *token = &tokens->at[i];
        parameter += explain_is(token, ",");
        for (explain_argument *item = launch->arguments; item < launch->arguments + launch->argument_count; item++) {
            if (item->parameter != parameter || !token->is_word || explain_is_attribute(token)) continue;
            item->is_local |= launch->is_opencl && explain_is(token, "__local local");
            snprintf(item->name, sizeof item->name, "%.*s", token->length, token->text);
        }
    }
}

/* Writes the kernel's expression: --kernel's tokens from `mark` on, with the scope and <> if they are left out. */
static void spell_kernel(const explain_tokens *tokens, const declaration *kernel, int mark, int wanted,
                         explain_launch *launch) {
    const explain_token *first = &tokens->at[wanted ? mark + 1 : kernel->name];
    const explain_token *last = wanted ? &tokens->at[tokens->count - 1] : first;
    const bool needs_angles = explain_find(tokens, kernel->from, kernel->name, "template") && !explain_is(last, ">");
    snprintf(launch->kernel, sizeof launch->kernel, "%s%.*s%s", wanted > mark + 1 ? "" : kernel->scope,
             (int)(last->text + last->length - first->text), first->text, needs_angles ? "<>" : "");
}

static int prune(outline *file, int mark, explain_launch *launch) {
    explain_tokens *tokens = file->tokens;
    int wanted = 0;
    for (int i = mark + 1; i < tokens->count && !explain_is(&tokens->at[i], "<"); i++)
        if (tokens->at[i].is_word) wanted = i;
    if (launch->kernel_option && !wanted) return cli_usage_error("--kernel '%s' is not a name", launch->kernel_option);
    const declaration *kernel = NULL;
    CLI_TRY(choose(file, launch, wanted ? &tokens->at[wanted] : NULL, &kernel));
    read_parameters(tokens, kernel, launch);
    spell_kernel(tokens, kernel, mark, wanted, launch);

    keep_what_is_named(file, mark, tokens->count);
    for (declaration *item = file->items; item < file->items + file->count; item++) {
        const bool is_chosen = item->is_kernel && explain_same(&tokens->at[item->name], &tokens->at[kernel->name]);
        if (!is_chosen && !is_used_unnamed(tokens, item)) continue;
        item->is_needed = true;
        keep_what_is_named(file, item->from, item->to);
    }
    for (const declaration *item = file->items; item < file->items + file->count; item++)
        for (int i = item->from; i < item->to; i++) tokens->at[i].is_dropped = !item->is_needed;
    for (int i = mark; i < tokens->count; i++) tokens->at[i].is_dropped = true;
    return CLI_DONE;
}

/* Brackets that do not pair up would make nonsense of the outline, so they are reported first. */
static int check_brackets(const explain_tokens *tokens, int end, const explain_files *files) {
    const explain_token *open[256], *wrong = NULL;
    int depth = 0;
    for (const explain_token *token = tokens->at + 1; token < tokens->at + end && !wrong; token++) {
        if (explain_is(token, "( [ {")) {
            if (depth == (int)CLI_COUNT(open)) return CLI_DONE;
            open[depth++] = token;
        } else if (explain_is(token, ") ] }")) {
            const char opener = token->text[0] == ')' ? '(' : token->text[0] == ']' ? '[' : '{';
            if (!depth || open[--depth]->text[0] != opener)
                wrong = token->text[0] == '}' && depth ? open[depth] : token;
        }
    }
    if (!wrong && depth) wrong = open[depth - 1];
    if (!wrong) return CLI_DONE;
    return cli_fail("the kernel does not compile:\n%s:%d: error: this '%c' has no partner", files->paths[wrong->file],
                    wrong->line, wrong->text[0]);
}

int explain_select_kernel(explain_tokens *tokens, const explain_files *files, explain_launch *launch) {
    const int mark = explain_find(tokens, 1, tokens->count, EXPLAIN_KERNEL_MARK);
    if (!mark) return cli_fail("%s ends in the middle of a macro or a comment", launch->path);
    CLI_TRY(check_brackets(tokens, mark, files));
    outline file = {tokens, launch->is_opencl, calloc((size_t)mark, sizeof(declaration)), 0};
    if (!file.items) return cli_fail("out of memory");
    read_scope(&file, 1, mark, "", 0);
    const int status = prune(&file, mark, launch);
    free(file.items);
    return status;
}
