/* What the files that read PTX share. */
#ifndef EXPLAIN_READER_H
#define EXPLAIN_READER_H

#include "explain/ptx/program.h"

/* ---- lexer.c ---- */

/* A word takes in its dots and double colons. */
typedef struct {
    const char *text; /* of the current token; empty at the end */
    int length, line;
} ptx_lexer;

void ptx_advance(ptx_lexer *at);
bool ptx_is(const ptx_lexer *at, const char *word);
bool ptx_same(const ptx_lexer *a, const ptx_lexer *b);
bool ptx_take(ptx_lexer *at, const char *word);
void ptx_expect(ptx_lexer *at, const char *word);
bool ptx_is_number(const ptx_lexer *at);
uint64_t ptx_take_number(ptx_lexer *at, ptx_type type); /* a decimal fraction becomes the bits of `type` */
__attribute__((noreturn)) void ptx_reject(const ptx_lexer *at, const char *why);

/* ---- module.c ---- */

void *ptx_keep(const void *data, size_t bytes); /* a copy that lasts */
int ptx_constant(uint64_t value);

/* Reads what follows a state space, up to any value, and finds the variable a place. Returns its address's slot. */
int ptx_declare(ptx_lexer *at, ptx_lexer *name, ptx_variable *variable);

/* A variable of the file. False if there is none by this name. */
bool ptx_find_variable(const ptx_lexer *name, int *slot);

/* Reads the function if that has not been done. NULL if the file does not define it. */
const ptx_function *ptx_find_function(const ptx_lexer *name);

/* ---- body.c ---- */

void ptx_add_symbol(const ptx_lexer *name, int slot, int count);

/* `at` is on the {. The symbols so far are forgotten after it. */
void ptx_read_body(ptx_lexer *at, ptx_function *function);

/* ---- opcodes.c ---- */

bool ptx_read_type(const char *word, size_t length, ptx_type *type);
void ptx_decode(ptx_instruction *in);

/* ---- locations.c ---- */

int ptx_read_location(ptx_lexer *at); /* after .loc */
void ptx_set_lines(const explain_ptx *source);

#endif
