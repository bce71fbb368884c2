#include "explain/source/outline.h"

#include <stdlib.h>

#include "common/options.h"
#include "common/report.h"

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

static explain_declaration read_declaration(const explain_tokens *tokens, int from, int end) {
    explain_declaration item = {.from = from, .to = end};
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
        if (item.name && explain_is(token, "{")) item.body = i;
        if (item.body || explain_is(token, ";")) {
            item.to = explain_skip(tokens, i);
            break;
        }
    }
    return item;
}

/* Device code can use no other function or variable, whatever names it shares with them. */
static bool is_for_device(const explain_tokens *tokens, const explain_declaration *item) {
    if (item->name) return explain_find(tokens, item->from, item->name, "__device__ constexpr");
    return explain_find(tokens, item->from, item->to,
                        "typedef using namespace struct class union enum const constexpr __device__ __constant__ "
                        "__shared__ __managed__");
}

/* Reads [from, end), looking through namespaces and `extern "C"` blocks. */
static void read_scope(explain_outline *file, int from, int end, const char *scope, int depth) {
    const explain_tokens *tokens = &file->tokens;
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
        explain_declaration item = read_declaration(tokens, from, end);
        item.is_kernel = explain_find(tokens, from, item.name, file->is_opencl ? "__kernel kernel" : "__global__");
        item.is_for_host = !file->is_opencl && !item.is_kernel && !is_for_device(tokens, &item);
        snprintf(item.scope, sizeof item.scope, "%s", scope);
        file->items[file->count++] = item;
        from = item.to;
    }
}

static bool declares(const explain_tokens *tokens, const explain_declaration *item, const explain_token *word) {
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

static bool ends_in(const char *scope, const explain_token *name) {
    const size_t length = strlen(scope), own = (size_t)name->length + 2;
    return length >= own && !memcmp(scope + length - own, name->text, own - 2) &&
           (length == own || scope[length - own - 1] == ':');
}

/* Whether `word` is written as space::word, and that namespace declares it. No other is meant then. */
static bool is_qualified(const explain_outline *file, const explain_token *word) {
    if (word < file->tokens.at + 3 || !explain_is(word - 1, ":") || !explain_is(word - 2, ":")) return false;
    EACH_DECLARATION(item, file) {
        if (ends_in(item->scope, word - 3) && declares(&file->tokens, item, word)) return true;
    }
    return false;
}

void explain_keep_named(explain_outline *file, int from, int to, bool with_host) {
    const explain_tokens *tokens = &file->tokens;
    for (const explain_token *word = &tokens->at[from]; word < &tokens->at[to]; word++) {
        if (!word->is_word) continue;
        const bool has_space = is_qualified(file, word);
        EACH_DECLARATION(item, file) {
            const bool is_for_host = item->is_for_host || (item->is_kernel && !file->is_opencl);
            if (item->is_needed || (is_for_host && !with_host) || (has_space && !ends_in(item->scope, word - 3)))
                continue;
            if (!declares(tokens, item, word)) continue;
            item->is_needed = true;
            explain_keep_named(file, item->from, item->name ? item->name : item->to, with_host);
            if (item->name) explain_keep_named(file, item->name + 1, item->to, with_host);
        }
    }
}

/* Operators and `using namespace` are used without being named. */
static bool is_used_unnamed(const explain_tokens *tokens, const explain_declaration *item) {
    const explain_token *first = &tokens->at[item->from];
    if (item->name) return !item->is_for_host && explain_is(&tokens->at[item->name], "operator");
    if (!explain_is(first, "using") || !explain_is(first + 1, "namespace")) return false;
    for (const explain_token *earlier = tokens->at + 2; earlier < first; earlier++)
        if (explain_is(earlier, "namespace") && !explain_is(earlier - 1, "using") &&
            explain_same(earlier + 1, first + 2))
            return true;
    return explain_is(first + 2, "std cooperative_groups") && explain_is(first + 3, ";");
}

void explain_keep(explain_outline *file, explain_declaration *item, bool with_host) {
    const explain_token *at = file->tokens.at;
    EACH_DECLARATION(other, file) {
        const bool is_same =
            other == item || (item->is_kernel && other->is_kernel && explain_same(&at[other->name], &at[item->name]));
        if (!is_same && !is_used_unnamed(&file->tokens, other)) continue;
        other->is_needed = true;
        explain_keep_named(file, other->from, other->to, with_host);
    }
}

bool explain_stays(const explain_outline *file, const explain_declaration *item) {
    const explain_token *first = &file->tokens.at[item->from];
    return item->is_needed || (explain_is(first, "using") && explain_is(first + 1, "namespace") &&
                               !explain_find(&file->tokens, item->from, item->to, "torch at thrust"));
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

int explain_read_outline(explain_outline *file, int end, const explain_files *files) {
    CLI_TRY(check_brackets(&file->tokens, end, files));
    file->items = calloc((size_t)end, sizeof *file->items);
    if (!file->items) return cli_fail("out of memory");
    read_scope(file, 1, end, "", 0);
    return CLI_DONE;
}
