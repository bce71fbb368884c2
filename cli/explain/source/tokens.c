#include "explain/source/tokens.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/report.h"
#include "explain/model/launch.h"

static bool is_word_character(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80); }

static const char *end_of_quoted(const char *text) {
    const char *next = text + 1;
    while (*next && *next != *text && *next != '\n') next += next[0] == '\\' && next[1] ? 2 : 1;
    return next + (*next == *text);
}

/* `text` is at the quote of R"tag( ... )tag". */
static const char *end_of_raw_string(const char *text) {
    char closer[24];
    snprintf(closer, sizeof closer, ")%.*s\"", (int)strcspn(text + 1, "("), text + 1);
    const char *end = strstr(text, closer);
    return end ? end + strlen(closer) : end_of_quoted(text);
}

static const char *end_of_token(const char *text) {
    if (*text == '"' || *text == '\'') return end_of_quoted(text);
    if (text[0] == 'R' && text[1] == '"') return end_of_raw_string(text + 1);
    const bool is_number = isdigit((unsigned char)*text);
    const char *next = text;
    while (is_word_character(*next) || (is_number && (*next == '.' || *next == '\''))) next++;
    return next + (next == text);
}

int explain_add_file(explain_files *files, const char *path) {
    if (!strncmp(path, "./", 2)) path += 2;
    for (int file = 0; file < files->count; file++)
        if (!strcmp(files->paths[file], path)) return file;
    if (files->count == EXPLAIN_MOST_FILES || !(files->paths[files->count] = strdup(path))) return -1;
    return files->count++;
}

/* The number of the file whose quoted name starts at `quote`, or -1 if there is no room for it. */
static int file_number(const char *quote, explain_files *files) {
    char path[4096];
    size_t length = 0;
    for (const char *c = quote + 1; *c && *c != '"' && length < sizeof path - 1; c++)
        path[length++] = *(c += c[0] == '\\' && c[1]);
    path[length] = 0;
    return explain_add_file(files, path);
}

typedef struct {
    const char *quoted_name; /* of the current file */
    int file, line;          /* `file` is -1 until a token needs it */
    bool in_system_header;
} position;

/* `# 12 "name" flags`, in which flag 3 marks a system header. */
static void read_marker(const char *text, position *at) {
    char *end = NULL;
    const long line = strtol(text + 1, &end, 10);
    if (end == text + 1 || end[0] != ' ' || end[1] != '"') return;
    const char *flags = end_of_quoted(end + 1);
    *at = (position){end + 1, -1, (int)line - 1, memchr(flags, '3', strcspn(flags, "\n")) != NULL};
}

static bool append(explain_tokens *tokens, int *capacity, explain_token token) {
    if (tokens->count + 2 > *capacity) {
        explain_token *grown = realloc(tokens->at, (size_t)(*capacity = 2 * *capacity + 4096) * sizeof *grown);
        if (!grown) return false;
        tokens->at = grown;
    }
    tokens->at[tokens->count++] = token;
    tokens->at[tokens->count] = (explain_token){.text = ""};
    return true;
}

int explain_tokenise(char *text, explain_tokens *tokens, explain_files *files) {
    int capacity = 0;
    position at = {.in_system_header = true};
    *tokens = (explain_tokens){.text = text};
    bool has_room = append(tokens, &capacity, (explain_token){.text = text});
    for (const char *next = text; *next && has_room;) {
        if (*next == '#' && (next == text || next[-1] == '\n')) {
            read_marker(next, &at);
            if (!at.in_system_header && at.quoted_name[1] != '<') at.file = file_number(at.quoted_name, files);
            next += strcspn(next, "\n");
        } else if (isspace((unsigned char)*next)) {
            at.line += *next++ == '\n';
        } else if (at.in_system_header) {
            next += strcspn(next, "\n");
        } else {
            if (at.file < 0 && (at.file = file_number(at.quoted_name, files)) < 0)
                return cli_fail("the kernel's file includes more than %d headers of its own", EXPLAIN_MOST_FILES);
            const char *end = end_of_token(next);
            const bool is_word = is_word_character(*next) && !isdigit((unsigned char)*next) && end[-1] != '"';
            has_room = append(tokens, &capacity,
                              (explain_token){next, (int)(end - next), at.file, at.line, is_word, false, NULL});
            next = end;
        }
    }
    return has_room ? CLI_DONE : cli_fail("out of memory");
}

/* Copies what lies between two tokens, less the pragmas that would turn on optimisation or need a dropped loop. */
static void write_gap(const char *from, const char *end, FILE *to) {
    while (from < end) {
        const char *newline = memchr(from, '\n', (size_t)(end - from)), *stop = newline ? newline : end;
        if (strncmp(from, "#pragma GCC optimize", 20) != 0 && strncmp(from, "#pragma GCC unroll", 18) != 0)
            fwrite(from, 1, (size_t)(stop - from), to);
        if (newline) fputc('\n', to);
        from = stop + (newline != NULL);
    }
}

void explain_write_tokens(const explain_tokens *tokens, FILE *to) {
    const char *written = tokens->text;
    for (const explain_token *token = tokens->at + 1; token < tokens->at + tokens->count; token++) {
        write_gap(written, token->text, to);
        written = token->text + token->length;
        if (token->is_dropped) {
            for (const char *c = token->text; c < written; c++) fputc(*c == '\n' ? '\n' : ' ', to);
        } else if (token->replacement) {
            fputs(token->replacement, to);
        } else {
            fwrite(token->text, 1, (size_t)token->length, to);
        }
    }
    write_gap(written, written + strlen(written), to);
}

void explain_free_tokens(explain_tokens *tokens) {
    for (int i = 0; i < tokens->count; i++) free(tokens->at[i].replacement);
    free(tokens->at);
    free(tokens->text);
}

bool explain_is(const explain_token *token, const char *choices) {
    while (*choices) {
        const size_t length = strcspn(choices, " ");
        if (length == (size_t)token->length && !memcmp(choices, token->text, length)) return true;
        choices += length + (choices[length] == ' ');
    }
    return false;
}

bool explain_same(const explain_token *a, const explain_token *b) {
    return a->length == b->length && !memcmp(a->text, b->text, (size_t)a->length);
}

int explain_find(const explain_tokens *tokens, int from, int to, const char *choices) {
    for (int i = from; i < to; i++)
        if (explain_is(&tokens->at[i], choices)) return i;
    return 0;
}

int explain_closer(const explain_tokens *tokens, int open) {
    const bool is_angle = explain_is(&tokens->at[open], "<");
    int depth = 0, angles = 0;
    for (int i = open; i < tokens->count; i++) {
        const explain_token *token = &tokens->at[i];
        depth += explain_is(token, "( [ {") - explain_is(token, ") ] }");
        if (is_angle && (depth < 0 || explain_is(token, ";"))) return 0;
        if (is_angle && !depth) angles += explain_is(token, "<") - explain_is(token, ">");
        if (!depth && !angles) return i;
    }
    return 0;
}

bool explain_is_attribute(const explain_token *token) {
    return explain_is(
        token, "__attribute__ __attribute alignas __declspec __cluster_dims__ __launch_bounds__ decltype __typeof__");
}

bool explain_opens_block(const explain_token *token) {
    return explain_is(token, "{") && explain_is(token - 1, ") ; { } : else do try");
}

int explain_skip(const explain_tokens *tokens, int at) {
    const explain_token *token = &tokens->at[at];
    int closer = 0;
    if (explain_is_attribute(token) && explain_is(token + 1, "(")) closer = explain_closer(tokens, at + 1);
    if (explain_is(token, "( [ {") || (explain_is(token, "<") && token[-1].is_word))
        closer = explain_closer(tokens, at);
    return (closer ? closer : at) + 1;
}

int explain_end_of_item(const explain_tokens *tokens, int from) {
    while (from < tokens->count && !explain_is(&tokens->at[from], ", ) ;")) from = explain_skip(tokens, from);
    return from;
}

int explain_list_item(const explain_tokens *tokens, int open, int index) {
    int first = open + 1;
    for (; index > 0; index--) {
        first = explain_end_of_item(tokens, first) + 1;
        if (!explain_is(&tokens->at[first - 1], ",")) return 0;
    }
    return explain_is(&tokens->at[first], ")") ? 0 : first;
}

void explain_spell(const explain_tokens *tokens, int from, int to, char *text, size_t size) {
    for (const explain_token *token = &tokens->at[from]; token < &tokens->at[to]; token++) {
        const bool has_gap = token > &tokens->at[from] && token[-1].text + token[-1].length != token->text;
        explain_append(text, size, "%s%.*s", has_gap ? " " : "", token->length, token->text);
    }
}

void explain_replace(explain_token *token, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) text = NULL; /* the compiler then rejects the token as it was */
    va_end(arguments);
    free(token->replacement);
    token->replacement = text;
}
