#include "explain/source/rewrite.h"

#include <ctype.h>
#include <stdlib.h>

#include "explain/source/select.h"

static const struct {
    const char *words, *what;
} unsupported[] = {
    {"wmma mma_sync load_matrix_sync", "tensor cores"},
    {"cute cutlass", "CuTe or CUTLASS"},
    {"CUtensorMap memcpy_async __pipeline_memcpy_async async_work_group_copy async_work_group_strided_copy",
     "asynchronous copies"},
    {"tex1Dfetch tex1D tex2D tex3D cudaTextureObject_t image1d_t image2d_t image3d_t", "textures or images"},
    {"this_grid this_cluster __cluster_dims__", "clusters or grid-wide barriers"},
    {"get_sub_group_id get_sub_group_local_id sub_group_barrier sub_group_broadcast", "sub-group functions"},
};

/* `asm volatile("" ::: "memory")` holds no instruction. */
static bool is_empty_assembly(const explain_token *token) {
    if (!explain_is(token, "asm __asm __asm__")) return false;
    token += 1 + explain_is(token + 1, "volatile __volatile__");
    return explain_is(token, "(") && explain_is(token + 1, "\"\"") && explain_is(token + 2, ": )");
}

static explain_words refusal(const explain_outline *file, const explain_files *files, const explain_token *token,
                             const char *what) {
    explain_words words = {""};
    explain_append(words.text, sizeof words.text, "%s:%d: cannot run %s (%.*s) as plain C++ on the host%s",
                   files->paths[token->file], token->line, what, token->length, token->text,
                   file->is_opencl ? "" : "; the PTX engine needs nvcc");
    return words;
}

explain_words explain_find_unsupported(const explain_outline *file, const explain_files *files, bool is_strict) {
    EACH_DECLARATION(item, file) {
        for (const explain_token *token = &file->tokens.at[item->from];
             item->is_needed && token < &file->tokens.at[item->to]; token++) {
            if (is_strict && explain_is(token, "asm __asm __asm__") && !is_empty_assembly(token))
                return refusal(file, files, token, "inline PTX");
            for (size_t i = 0; token->is_word && i < CLI_COUNT(unsupported); i++)
                if (explain_is(token, unsupported[i].words)) return refusal(file, files, token, unsupported[i].what);
        }
    }
    return (explain_words){""};
}

static void drop(explain_tokens *tokens, int from, int to) {
    while (from < to) tokens->at[from++].is_dropped = true;
}

static void refuse_if_reached(explain_outline *file, const explain_files *files, int keyword) {
    explain_tokens *tokens = &file->tokens;
    const int open = explain_find(tokens, keyword, tokens->count, "(");
    explain_replace(&tokens->at[keyword], "explain::refuse(R\"why(%s)why\")",
                    refusal(file, files, &tokens->at[keyword], "inline PTX").text);
    drop(tokens, keyword + 1, explain_closer(tokens, open) + 1);
}

/* A kernel's limits on its block become checks at the start of its body. */
static void check_block_limits(explain_tokens *tokens, const explain_declaration *item) {
    const int end = item->body ? item->body : item->to;
    const int limit = explain_find(tokens, item->from, end, "__launch_bounds__ reqd_work_group_size");
    if (!limit) return;
    const bool is_exact = explain_is(&tokens->at[limit], "reqd_work_group_size");
    const int after = explain_skip(tokens, limit + 1);
    char arguments[1024] = "";
    explain_spell(tokens, limit + 1, after, arguments, sizeof arguments);
    drop(tokens, limit, after);
    if (item->body)
        explain_replace(&tokens->at[item->body], "{ explain::%s%s;", is_exact ? "require_block" : "bound_threads",
                        arguments);
}

/* For a flat array that is declared as a[X * Y], the factor by which its subscripts multiply: its rows' length. */
static void spell_row_length(const explain_tokens *tokens, int name, char *text, size_t size) {
    const explain_token *at = tokens->at;
    const int first = name + 2, second = explain_skip(tokens, first) + 1;
    if (!explain_is(&at[name + 1], "[") || !explain_is(&at[second - 1], "*") ||
        !explain_is(&at[explain_skip(tokens, second)], "]"))
        return;
    char factors[2][128] = {"", ""};
    explain_spell(tokens, first, second - 1, factors[0], sizeof *factors);
    explain_spell(tokens, second, explain_skip(tokens, second), factors[1], sizeof *factors);
    for (int use = second; use < tokens->count; use++) {
        if (at[use].is_dropped || !explain_same(&at[use], &at[name]) || !explain_is(&at[use + 1], "[")) continue;
        for (int i = use + 2, end = explain_closer(tokens, use + 1); i < end; i = explain_skip(tokens, i)) {
            char factor[sizeof *factors] = "";
            explain_spell(tokens, i, explain_skip(tokens, i), factor, sizeof factor);
            if (!explain_is(&at[i - 1], "*") && !explain_is(&at[explain_skip(tokens, i)], "*")) continue;
            if (strcmp(factor, factors[0]) != 0 && strcmp(factor, factors[1]) != 0) continue;
            snprintf(text, size, "%s", factor);
            return;
        }
    }
}

/* The ; of the declaration that goes on at `from`, or 0 if this is a parameter, a cast, a function or has a value. */
static int end_of_variables(const explain_tokens *tokens, int from) {
    for (int i = from; i < tokens->count; i = explain_skip(tokens, i)) {
        if (explain_is(&tokens->at[i], ";")) return i;
        if (explain_is(&tokens->at[i], "( ) = }")) return 0;
    }
    return 0;
}

/* Makes `name` a typedef's, and adds a reference by the old name after the declaration's `end`. */
static void declare_reference(const explain_tokens *tokens, explain_token *name, explain_token *end,
                              const char *space) {
    char row_length[128] = "0";
    spell_row_length(tokens, (int)(name - tokens->at), row_length, sizeof row_length);
    char *word = strndup(name->text, (size_t)name->length);
    if (!word) return;
    explain_replace(name, "%s_explain_type", word);
    explain_replace(end,
                    "%s static char %s_explain_tag; static %s_explain_type &%s = "
                    "explain::declare<%s_explain_type>(&%s_explain_tag, \"%s\", %s, %s);",
                    end->replacement ? end->replacement : ";", word, word, word, word, word, word, space, row_length);
    free(word);
}

/* `__shared__ float a[4], b[8];` becomes a typedef of each array's type and a reference to memory that the machine
 * hands out. That tells the machine each array's name and shape, and sets the arrays far enough apart to catch strays.
 */
static void move_to_machine(explain_tokens *tokens, int keyword, int end, const char *space) {
    explain_token *at = tokens->at, *name = NULL;
    int first = keyword;
    while (first > 1 && !explain_is(&at[first - 1], "; { } :")) first--;
    for (int i = first; i < end; i++) {
        if (explain_is(&at[i], "static extern __device__ __managed__")) at[i].is_dropped = i != keyword;
        for (int j = i; explain_is(&at[i], "alignas") && j < explain_skip(tokens, i); j++) at[j].is_dropped = true;
    }
    explain_replace(&at[keyword], "typedef");
    for (int i = keyword + 1; i <= end; i = explain_skip(tokens, i)) {
        if (at[i].is_word && !explain_is_attribute(&at[i])) name = &at[i];
        if (name && explain_is(&at[i], ", ;")) declare_reference(tokens, name, &at[end], space);
    }
}

static void rewrite_cuda(explain_tokens *tokens, int i) {
    explain_token *token = &tokens->at[i];
    if (explain_is(token, "__shared__")) {
        const int end = end_of_variables(tokens, i);
        if (end) move_to_machine(tokens, i, end, "EXPLAIN_SHARED");
    } else if (explain_is(token, "__device__")) {
        const int end = end_of_variables(tokens, i);
        if (end && !explain_find(tokens, i - 1, end, "__shared__ __constant__ operator"))
            move_to_machine(tokens, i, end, "EXPLAIN_GLOBAL");
        else
            token->is_dropped = true;
    } else if (explain_is(token, "__global__ __host__ __constant__ __managed__ __noinline__")) {
        token->is_dropped = true;
    }
}

static bool is_vector_type(const explain_tokens *tokens, const explain_token *token) {
    explain_token scalar = *token;
    while (scalar.length && isdigit((unsigned char)scalar.text[scalar.length - 1])) scalar.length--;
    if (scalar.length < token->length &&
        explain_is(&scalar, "char uchar short ushort int uint long ulong half float double"))
        return true;
    for (const explain_token *earlier = tokens->at + 1; earlier + 2 < token; earlier++)
        if (explain_same(earlier + 2, token) && explain_is(earlier, "typedef"))
            return is_vector_type(tokens, earlier + 1);
    return false;
}

/* Whether some struct or union of the file has a member by this name. */
static bool is_member(const explain_tokens *tokens, const explain_token *name) {
    for (int i = 1; (i = explain_find(tokens, i, tokens->count, "struct union")); i++) {
        const int open = i + 1 + tokens->at[i + 1].is_word;
        if (!explain_is(&tokens->at[open], "{")) continue;
        for (int j = open, close = explain_closer(tokens, open); j < close; j++)
            if (explain_same(&tokens->at[j], name)) return true;
    }
    return false;
}

/* `.wzyx` and `.s3210` become `.pick<3,2,1,0>()`. The run-time has x and s0 and their like as plain members. */
static void rewrite_swizzle(const explain_tokens *tokens, explain_token *token) {
    if (is_member(tokens, token)) return;
    if (explain_is(token, "lo hi even odd")) explain_replace(token, "pick_%.*s()", token->length, token->text);
    const bool is_numeric = tolower((unsigned char)token->text[0]) == 's';
    const char *digits = is_numeric ? "0123456789abcdef" : "xyzw";
    if (token->length < 2 || token->length > 17) return;
    if (token->length == 2 && token->text[0] == 's' && !isupper((unsigned char)token->text[1])) return;
    char list[64] = "";
    for (int i = is_numeric, length = 0; i < token->length; i++) {
        const char *digit = strchr(digits, tolower((unsigned char)token->text[i]));
        if (!digit) return;
        length += snprintf(list + length, sizeof list - length, "%s%d", length ? "," : "", (int)(digit - digits));
    }
    explain_replace(token, "pick<%s>()", list);
}

static void rewrite_opencl(explain_tokens *tokens, int i) {
    explain_token *token = &tokens->at[i];
    if (explain_is(token, "__local local")) {
        const int end = end_of_variables(tokens, i);
        bool is_array = end && !explain_is(token - 1, "typedef");
        for (int j = i; j < end; j = explain_skip(tokens, j)) is_array &= !explain_is(&tokens->at[j], "*");
        if (is_array) move_to_machine(tokens, i, end, "EXPLAIN_SHARED");
        token->is_dropped = !is_array;
    } else if (explain_is(token, "__constant constant")) {
        explain_replace(token, "const");
        token->is_dropped = explain_is(token - 1, "const") || explain_find(tokens, i + 1, i + 3, "const");
    } else if (explain_is(token, "__kernel kernel __global global __private private __read_only __write_only")) {
        token->is_dropped = true;
    } else if (explain_is(token, "new delete class this template public protected operator try catch namespace")) {
        explain_replace(token, "%.*s_", token->length, token->text);
    } else if (explain_is(token - 1, ".") || (i > 2 && explain_is(token - 1, ">") && explain_is(token - 2, "-"))) {
        rewrite_swizzle(tokens, token);
    } else if (explain_is(token - 1, "(") && explain_is(token + 1, ")") && explain_is(token + 2, "(") &&
               is_vector_type(tokens, token)) {
        const int close = explain_closer(tokens, i + 2);
        token[1].is_dropped = true; /* (float4)(a, b) becomes (float4(a, b)) */
        if (close) explain_replace(&tokens->at[close], "))");
    }
}

void explain_rewrite(explain_outline *file, const explain_files *files) {
    explain_tokens *tokens = &file->tokens;
    drop(tokens, explain_find(tokens, 1, tokens->count, EXPLAIN_KERNEL_MARK), tokens->count);
    EACH_DECLARATION(item, file) {
        if (!item->is_needed) drop(tokens, item->from, item->to);
        if (item->is_needed && item->name) check_block_limits(tokens, item);
        if (item->is_needed && item->body) explain_guard_arrays(tokens, item);
    }
    for (int i = 1; i < tokens->count; i++) {
        explain_token *token = &tokens->at[i];
        if (!token->is_word || token->is_dropped || token->replacement) continue;
        if (explain_is(token, "asm __asm __asm__") && !is_empty_assembly(token)) refuse_if_reached(file, files, i);
        if (explain_is(token, "memcpy memset")) explain_replace(token, "explain_%.*s", token->length, token->text);
        (file->is_opencl ? rewrite_opencl : rewrite_cuda)(tokens, i);
    }
}
