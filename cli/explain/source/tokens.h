/* The preprocessor's output as tokens that can be edited in place and written back, line markers and all. */
#ifndef EXPLAIN_TOKENS_H
#define EXPLAIN_TOKENS_H

#include <stdbool.h>
#include <stdio.h>

enum { EXPLAIN_MOST_FILES = 128 };

/* The user's files: the one named on the command line, and its own headers. */
typedef struct {
    int count;
    char *paths[EXPLAIN_MOST_FILES];
} explain_files;

/* The file's number, or -1 if there is no room for it. */
int explain_add_file(explain_files *files, const char *path);

typedef struct {
    const char *text; /* not terminated; punctuation comes one character at a time */
    int length, file, line;
    bool is_word;
    bool is_dropped;
    char *replacement;
} explain_token;

/* Only the user's tokens are listed: system headers pass through untouched. An empty token stands at each end. */
typedef struct {
    char *text;
    explain_token *at;
    int count;
} explain_tokens;

/* `text` is freed with the tokens. */
int explain_tokenise(char *text, explain_tokens *tokens, explain_files *files);
void explain_write_tokens(const explain_tokens *tokens, FILE *to);
void explain_free_tokens(explain_tokens *tokens);

/* Whether the token is one of `choices`, which are separated by spaces. */
bool explain_is(const explain_token *token, const char *choices);
bool explain_same(const explain_token *a, const explain_token *b);

/* The first token in [from, to) that is one of `choices`, or 0. */
int explain_find(const explain_tokens *tokens, int from, int to, const char *choices);

/* The token that closes the (, [, { or < at `open`, or 0. */
int explain_closer(const explain_tokens *tokens, int open);

/* The token after `at`, skipping whatever `at` opens: a bracket, template arguments or an attribute. */
int explain_skip(const explain_tokens *tokens, int at);
bool explain_opens_block(const explain_token *token); /* of statements, and not a list of values or members */
bool explain_is_attribute(const explain_token *token);

/* The first token of item `index` in the list that opens at `open`, or 0; and the , or ) that ends the item at `from`.
 */
int explain_list_item(const explain_tokens *tokens, int open, int index);
int explain_end_of_item(const explain_tokens *tokens, int from);

/* Adds the tokens of [from, to) to the text in a buffer of `size` bytes, on one line. */
void explain_spell(const explain_tokens *tokens, int from, int to, char *text, size_t size);

__attribute__((format(printf, 2, 3))) void explain_replace(explain_token *token, const char *format, ...);

#endif
