/* A matrix as read from a file or to be written to one, and the memory that holds it. */
#ifndef CLI_MATRIX_H
#define CLI_MATRIX_H

#include "formats/source.h"
#include "tilemm.h"

/* The elements are dense, in C or Fortran order. A vector has one column. */
typedef struct {
    tilemm_type type;
    bool typed;     /* false: the file gave no type, and `type` is just the first of I64, F64, C128 that holds it */
    int dimensions; /* 0 to 3 */
    bool fortran_order;
    long long batch, rows, cols;
    void *data;
    size_t allocated_bytes; /* 0 if `data` points into the source */
    cli_source source;      /* its name is the matrix's, in messages */
} cli_matrix;

static inline int64_t cli_matrix_count(const cli_matrix *matrix) { return matrix->batch * matrix->rows * matrix->cols; }

/* The limit, less what matrices have taken. */
size_t cli_memory_left(void);
void cli_limit_memory(size_t bytes);

/* Gives zeroed `data` to a matrix whose type and sizes are set. `at` is where the sizes stand in its file, or NULL. */
int cli_matrix_allocate(cli_matrix *matrix, const char *at);

/* Changes the room in allocated `data`, keeping what it holds. */
int cli_matrix_reserve(cli_matrix *matrix, size_t bytes);

/* Fails as cli_source_close does. */
int cli_matrix_free(cli_matrix *matrix);

tilemm_matrix cli_matrix_view(const cli_matrix *matrix);

/* Fails unless the number, which is written as `text`, can be held in `type`. Floating types round. */
int cli_check_fit(const cli_matrix *matrix, cli_text text, const cli_number *number, tilemm_type type);

/* Fails, naming the element, if one does not fit. */
int cli_matrix_convert(cli_matrix *matrix, tilemm_type type);

#endif
