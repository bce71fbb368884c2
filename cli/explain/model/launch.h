/* What the user asked `tilemm explain` to run. */
#ifndef EXPLAIN_LAUNCH_H
#define EXPLAIN_LAUNCH_H

#include "common/options.h"
#include "explain/runtime/port.h"

enum { EXPLAIN_MOST_THREADS = 1024, EXPLAIN_MOST_ARGUMENTS = 64, EXPLAIN_NAME_BYTES = 48 };

typedef enum { EXPLAIN_A, EXPLAIN_B, EXPLAIN_C, EXPLAIN_BUFFER, EXPLAIN_NUMBER } explain_role;

typedef struct {
    explain_role role;
    int parameter;   /* which of the kernel's parameters it is, or is a field of */
    bool is_field;   /* it stood in braces */
    bool is_whole;   /* a number that `integer` holds */
    int64_t integer; /* or the elements of a buffer */
    double real;     /* a number's value */
    char text[EXPLAIN_NAME_BYTES];

    /* From the kernel's signature. */
    char name[EXPLAIN_NAME_BYTES];
    bool is_local;
} explain_argument;

typedef struct {
    const char *path, *kernel_option;
    char kernel[256]; /* the kernel that was chosen */
    bool is_opencl;
    cli_list macros, include_folders;
    explain_dim grid, block;
    int64_t m, n, k; /* 0 without --shape */
    int64_t shared_bytes;
    int banks;
    int argument_count, parameter_count;
    explain_argument arguments[EXPLAIN_MOST_ARGUMENTS];
} explain_launch;

static inline uint64_t explain_volume(explain_dim size) { return (uint64_t)size.x * size.y * size.z; }

/* The coordinates of item `rank` in a box of `size`, x running fastest. */
static inline explain_dim explain_place(uint64_t rank, explain_dim size) {
    return (explain_dim){(unsigned)(rank % size.x), (unsigned)(rank / size.x % size.y),
                         (unsigned)(rank / size.x / size.y)};
}

/* "(3,1)", with as many coordinates as `size` needs. */
typedef struct {
    char text[40];
} explain_label;
explain_label explain_place_label(uint64_t rank, explain_dim size);

/* "X[,Y[,Z]]", as the value of `option`. */
int explain_parse_dim(const char *option, const char *text, explain_dim *size);

/* The value of --args. The shape must be set by then. */
int explain_parse_arguments(const char *text, explain_launch *launch);

#endif
