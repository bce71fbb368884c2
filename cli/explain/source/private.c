/* g++ checks a private array only where it is indexed by name. Any variable whose address is taken is therefore
 * renamed, and its name given to a copy that the machine watches: `float r[4];` gains `auto &r =
 * explain::guard(r_explain, "r");`. */
#include "explain/source/rewrite.h"

static int count_subscripts(const explain_tokens *tokens, int name) {
    int count = 0;
    for (int i = name + 1; explain_is(&tokens->at[i], "["); i = explain_skip(tokens, i)) count++;
    return count;
}

/* Whether anything by this name is declared as an array. */
static bool is_array(const explain_tokens *tokens, int name) {
    const explain_token *at = tokens->at;
    for (int i = 1; i < name; i++)
        if (explain_same(&at[i], &at[name]) && at[i - 1].is_word && explain_is(&at[i + 1], "[")) return true;
    return false;
}

/* For a struct, a vector or a scalar: `&name`, or `name.array` without a subscript. */
static bool is_pointed_into(const explain_tokens *tokens, int use) {
    const explain_token *at = tokens->at;
    if (explain_is(&at[use - 1], "&") && explain_is(&at[use - 2], "( ) , =")) return true;
    return explain_is(&at[use + 1], ".") && !explain_is(&at[use + 3], "[ (") && is_array(tokens, use + 2);
}

static bool is_used(const explain_tokens *tokens, int name, int from, int to) {
    while (from < to && !explain_same(&tokens->at[from], &tokens->at[name])) from++;
    return from < to;
}

static bool escapes(const explain_tokens *tokens, int name, int from, int to) {
    const explain_token *at = tokens->at;
    for (int i = from; i < to; i++) {
        if (!explain_same(&at[i], &at[name]) || explain_is(&at[i - 1], ".")) continue;
        if (!count_subscripts(tokens, name)) {
            if (is_pointed_into(tokens, i)) return true;
            continue;
        }
        if (count_subscripts(tokens, i) < count_subscripts(tokens, name)) return true;
        if (explain_is(&at[i - 1 - explain_is(&at[i - 1], "(")], "&")) return true;
        if (explain_is(&at[i - 1], "(") && explain_is(&at[i - 2], ">")) return true; /* a cast to a reference */
    }
    return false;
}

/* The statement is [from, end], in a block that ends at `close`. */
static void guard_statement(explain_tokens *tokens, int from, int end, int close) {
    explain_token *at = tokens->at;
    if (!at[from].is_word || explain_is(&at[from], "return if for while else do case default delete goto")) return;
    if (explain_find(tokens, from, end,
                     "static extern typedef using constexpr __shared__ __local local __constant constant"))
        return;
    const bool is_constant = explain_find(tokens, from, end, "const");
    bool is_declaration = false, is_in_value = false;
    for (int i = explain_skip(tokens, from); i < end; i = explain_skip(tokens, i)) {
        const bool has_type = at[i - 1].is_word || (explain_is(&at[i - 1], ">") && !explain_is(&at[i - 2], "-"));
        if (!is_declaration && explain_is(&at[i], "= . ?")) return;
        if (explain_is(&at[i], "= ,")) is_in_value = explain_is(&at[i], "=");
        if (is_in_value || !at[i].is_word || !(has_type || (is_declaration && explain_is(&at[i - 1], ",")))) continue;
        is_declaration = true;
        if (!explain_is(&at[i + 1], "[ = { , ; __attribute__") || (is_constant && !count_subscripts(tokens, i)))
            continue;
        if (is_used(tokens, i, i + 1, end) || !escapes(tokens, i, end, close)) continue;
        const int length = at[i].length;
        explain_replace(&at[i], "%.*s_explain", length, at[i].text);
        explain_replace(&at[end], "%s auto &%.*s = explain::guard(%s, \"%.*s\");",
                        at[end].replacement ? at[end].replacement : ";", length, at[i].text, at[i].replacement, length,
                        at[i].text);
    }
}

static void guard_block(explain_tokens *tokens, int open) {
    const int close = explain_closer(tokens, open);
    for (int from = open + 1, i = from; i < close; i = explain_skip(tokens, i)) {
        if (explain_opens_block(&tokens->at[i])) guard_block(tokens, i);
        if (explain_is(&tokens->at[i], ";")) guard_statement(tokens, from, i, close);
        if (explain_is(&tokens->at[i], ";") || explain_opens_block(&tokens->at[i])) from = explain_skip(tokens, i);
    }
}

void explain_guard_arrays(explain_tokens *tokens, const explain_declaration *function) {
    if (!explain_find(tokens, function->from, function->name, "constexpr")) guard_block(tokens, function->body);
}
