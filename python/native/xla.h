/* The part of XLA's foreign function interface, version 0.3, that xla.c uses. XLA keeps its binary layout stable, so
 * the module is built without jaxlib; tests/frameworks compares these declarations with jaxlib's own. */
#ifndef TILEMM_XLA_H
#define TILEMM_XLA_H

#include <stddef.h>
#include <stdint.h>

enum { XLA_MAJOR = 0, XLA_MINOR = 3, XLA_METADATA_EXTENSION = 1 };
enum { XLA_INVALID_ARGUMENT = 3, XLA_RESOURCE_EXHAUSTED = 8, XLA_INTERNAL = 13 };

typedef struct xla_error xla_error;
typedef struct xla_extension xla_extension;

/* Nearly every struct opens with its size and a list of extensions. */
typedef struct {
    size_t bytes;
    xla_extension *extensions;
} xla_header;

typedef struct {
    xla_header header;
    int major, minor;
} xla_version;

typedef struct {
    size_t bytes;
    xla_version version;
    uint32_t traits;
} xla_metadata;

struct xla_extension {
    size_t bytes;
    int kind;
    xla_extension *next;
    xla_metadata *metadata; /* only in XLA_METADATA_EXTENSION */
};

typedef struct {
    xla_header header;
    int type;
    void *data;
    int64_t rank, *shape;
} xla_buffer;

typedef struct {
    xla_header header;
    int64_t count;
    int *kinds;
    xla_buffer **buffers;
} xla_buffers;

typedef struct {
    const char *text;
    size_t bytes;
} xla_string;

typedef struct {
    int type;
    size_t count;
    void *values;
} xla_array;

typedef struct {
    xla_header header;
    int64_t count;
    int *kinds;
    xla_string **names; /* sorted */
    void **values;
} xla_attributes;

/* The arguments of XLA's functions. */
typedef struct {
    xla_header header;
    const char *message;
    int code;
} xla_new_error;

typedef struct {
    xla_header header;
    xla_error *error;
} xla_old_error;

typedef struct {
    xla_header header;
    void *context, *stream;
} xla_stream;

typedef struct {
    xla_header header;
    void *context;
    size_t bytes, alignment;
    void *data;
} xla_new_memory;

typedef struct {
    xla_header header;
    void *context;
    size_t bytes;
    void *data;
} xla_old_memory;

typedef struct {
    xla_header header;
    xla_version version;
    void *internal;
    xla_error *(*create_error)(xla_new_error *arguments);
    void *unused_1;
    void (*destroy_error)(xla_old_error *arguments);
    void *unused_2;
    xla_error *(*get_stream)(xla_stream *arguments);
    void *unused_3[4];
    xla_error *(*allocate)(xla_new_memory *arguments);
    xla_error *(*free)(xla_old_memory *arguments);
} xla_api;

typedef struct {
    xla_header header;
    const xla_api *api;
    void *context;
    int stage;
    xla_buffers inputs, outputs;
    xla_attributes attributes;
} xla_call;

#endif
