/* What `tilemm explain` is to run: as the user asked, with the gaps filled in from the source. */
#ifndef EXPLAIN_LAUNCH_H
#define EXPLAIN_LAUNCH_H

#include "common/options.h"
#include "explain/runtime/port.h"

enum { EXPLAIN_MOST_THREADS = 1024, EXPLAIN_MOST_ARGUMENTS = 64, EXPLAIN_NAME_BYTES = 48 };

/* EXPLAIN_C is where the product goes. If --args calls that D, its C is the addend, which beta scales. */
typedef enum { EXPLAIN_A, EXPLAIN_B, EXPLAIN_C, EXPLAIN_ADDEND, EXPLAIN_BUFFER, EXPLAIN_NUMBER } explain_role;

typedef enum { EXPLAIN_ANY_ENGINE, EXPLAIN_SOURCE_ENGINE, EXPLAIN_PTX_ENGINE } explain_engine;

typedef struct {
    explain_role role;
    int parameter;   /* which of the kernel's parameters it is, or is a field of */
    bool is_field;   /* it stood in braces */
    char size[4];    /* "m", "lda" and their like; else empty */
    bool is_whole;   /* a number that `integer` holds */
    int64_t integer; /* or the elements of a buffer */
    double real;     /* a number's value */
    struct {
        int rows, columns, swizzle_bytes;
    } box; /* of a matrix that is passed as a tensor map; else zeros */
    char text[EXPLAIN_NAME_BYTES];

    /* From the kernel's signature. */
    char name[EXPLAIN_NAME_BYTES];
    bool is_local;
} explain_argument;

typedef struct {
    const char *path, *kernel_option, *host_option, *arguments_option;
    char kernel[256]; /* the kernel that was chosen */
    char host[256];   /* the host function that is called to launch it, or empty */
    bool is_opencl;
    explain_engine engine; /* as asked, and then as chosen */
    cli_list macros, include_folders;
    explain_geometry geometry; /* sizes of 0, and shared_bytes of -1, until they are known */
    int64_t m, n, k;           /* 0 without a shape */
    unsigned by_columns;       /* a bit for each of A, B and C */
    bool has_layout;           /* else the product decides it */
    explain_type types[2];     /* of A and B, and of C, if they are not the signature's */
    int banks;
    bool counts_as_written;
    int argument_count, parameter_count;
    explain_argument arguments[EXPLAIN_MOST_ARGUMENTS];
    char signature[1024]; /* of the function that takes them */
    char inferred[1024];  /* the options that the source supplied */
    bool has_inferred_shape;
    bool keeps_shared_limit; /* the launch is the file's, which never raises the limit on shared memory */
} explain_launch;

static inline uint64_t explain_volume(explain_dim size) { return (uint64_t)size.x * size.y * size.z; }

/* The coordinates of item `rank` in a box of `size`, x running fastest. */
static inline explain_dim explain_place(uint64_t rank, explain_dim size) {
    return (explain_dim){(unsigned)(rank % size.x), (unsigned)(rank / size.x % size.y),
                         (unsigned)(rank / size.x / size.y)};
}

/* The grid, counted in clusters. Without clusters, each block is one. */
static inline explain_dim explain_cluster_grid(const explain_launch *launch) {
    const explain_dim grid = launch->geometry.grid, cluster = launch->geometry.cluster;
    return (explain_dim){grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z};
}

/* The coordinates in the grid of block `member` of a cluster. */
explain_dim explain_block_place(const explain_launch *launch, uint64_t cluster, int member);

/* How A, B or C lies in memory: so many rows, each so long. */
typedef struct {
    int64_t rows, columns;
} explain_extent;
explain_extent explain_stored_extent(const explain_launch *launch, explain_role role);

/* Whether `entry` is the kernel's name without its scope and template arguments, or has that in its mangling. */
bool explain_is_entry(const explain_launch *launch, const char *entry);

/* "(3,1)", with as many coordinates as `size` needs. */
typedef struct {
    char text[40];
} explain_label;
explain_label explain_place_label(explain_dim place, explain_dim size);
explain_label explain_size_label(explain_dim size); /* "16,16" */

typedef struct {
    char text[512];
} explain_words;

/* Adds to the text in a buffer of `size` bytes, as far as there is room. */
__attribute__((format(printf, 3, 4))) void explain_append(char *text, size_t size, const char *format, ...);

/* "X[,Y[,Z]]", as the value of `option`. NULL leaves `size` as it is. */
int explain_parse_dim(const char *option, const char *text, explain_dim *size);

int explain_parse_layout(const char *text, explain_launch *launch);
int explain_parse_types(const char *text, explain_launch *launch);

/* Sets a parameter to a tensor map of the matrix at `data`, or to a pointer to one. Returns NULL, or what is wrong. */
const char *explain_bind_map(const explain_port *port, const explain_launch *launch, const explain_argument *item,
                             void *data, explain_type parameter, void *value);

/* The value of --args. The shape must be set by then. */
int explain_parse_arguments(const char *text, explain_launch *launch);

/* Gives the arguments that are sizes their values, some of which depend on the layout. */
void explain_set_sizes(explain_launch *launch);

#endif
