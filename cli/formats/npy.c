/* NumPy's .npy files: a signature, a version, a Python dictionary that describes the array, and the elements. */
#include <stdlib.h>

#include "common/element.h"
#include "common/options.h"
#include "formats/formats.h"

static const char signature[] = "\x93NUMPY";
static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
enum { HEADER_ALIGNMENT = 64 };

typedef struct {
    const char *code, *aliases; /* NumPy's other names for the type, between spaces */
    size_t bytes;
    tilemm_type type; /* may be wider than the stored element */
} npy_type;

/* A type is written as the first of its rows. ml_dtypes saves bfloat16 as two opaque bytes. */
static const npy_type npy_types[] = {
    {"f8", " d float64 double float ", 8, TILEMM_F64},
    {"f4", " f float32 single ", 4, TILEMM_F32},
    {"f2", " e float16 half ", 2, TILEMM_F16},
    {"i1", " b int8 ", 1, TILEMM_I8},
    {"u1", " B uint8 ", 1, TILEMM_U8},
    {"i4", " i int32 ", 4, TILEMM_I32},
    {"i8", " l q p int64 int ", 8, TILEMM_I64},
    {"c8", " F complex64 ", 8, TILEMM_C64},
    {"c16", " D complex128 complex ", 16, TILEMM_C128},
    {"b1", " ? bool ", 1, TILEMM_U8},
    {"i2", " h int16 ", 2, TILEMM_I32},
    {"u2", " H uint16 ", 2, TILEMM_I32},
    {"u4", " I uint32 ", 4, TILEMM_I64},
    {"u8", " L Q P uint64 ", 8, TILEMM_I64},
    {"V2", "", 2, TILEMM_BF16},
};

bool cli_is_npy(const cli_source *source) { return cli_opens_with(source->text, signature); }

/* What follows a key of the dictionary, or "". */
static const char *value_of(const char *dictionary, const char *key) {
    const char *at = strstr(dictionary, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": \t\r\n") : "";
}

static int parse_shape(cli_matrix *matrix, const char *dictionary) {
    const char *name = matrix->source.name;
    const char *order = value_of(dictionary, "fortran_order"), *at = value_of(dictionary, "shape");
    long long sizes[4] = {1, 1, 1, 1}, span = 16; /* an empty array's other sizes must not overflow a stride either */
    const bool opens = *at == '(';
    int count = 0;
    for (at += opens; cli_is_digit(*(at += strspn(at, "L, \t\r\n"))); count++) { /* Python 2 wrote 3 as 3L */
        const long long size = sizes[MIN(count, 3)] = strtoll(at, (char **)&at, 10);
        if (size && __builtin_mul_overflow(span, size, &span))
            return cli_fail("%s: the shape in its header is larger than any memory", name);
    }
    matrix->fortran_order = !strncmp(order, "True", 4);
    if (!opens || *at != ')' || (!matrix->fortran_order && strncmp(order, "False", 5) != 0) ||
        !*value_of(dictionary, "descr"))
        return cli_fail("%s has a damaged header, which lacks a type, an order or a shape", name);
    matrix->dimensions = count;
    matrix->batch = count == 3 ? sizes[0] : 1;
    matrix->rows = sizes[count == 3];
    matrix->cols = sizes[1 + (count == 3)];
    return count >= 1 && count <= 3 ? CLI_DONE : cli_fail("%s has %d dimensions; it must have 1, 2 or 3", name, count);
}

/* Sets the shape, and gives the type as NumPy spells it. */
static int read_header(cli_matrix *matrix, char descr[32], const char **payload) {
    const cli_source *source = &matrix->source;
    const uint8_t *bytes = (const uint8_t *)source->text.at;
    if (cli_size(source->text) < 12) return cli_fail("%s ends inside its header", source->name);
    if (bytes[6] < 1 || bytes[6] > 3)
        return cli_fail("%s is .npy version %d.%d; versions 1 to 3 can be read", source->name, bytes[6], bytes[7]);
    const size_t start = bytes[6] == 1 ? 10 : 12;
    size_t length = 0;
    for (size_t i = start; i-- > 8;) length = length << 8 | bytes[i];
    if (length > cli_size(source->text) - start) return cli_fail("%s ends inside its header", source->name);
    *payload = source->text.at + start + length;
    char *dictionary = strndup(source->text.at + start, length);
    if (!dictionary) return cli_no_memory(source);
    sscanf(value_of(dictionary, "descr"), "%31[^'\"]", descr);
    const int status = parse_shape(matrix, dictionary);
    free(dictionary);
    return status;
}

static int find_type(const char *name, const char *descr, tilemm_type wanted, const npy_type **stored) {
    const char *code = descr + cli_is_one_of(*descr, "<>|=");
    char word[40];
    snprintf(word, sizeof word, " %s ", code);
    for (*stored = npy_types; *stored < npy_types + CLI_COUNT(npy_types); ++*stored) {
        if (strcmp(code, (*stored)->code) != 0 && !strstr((*stored)->aliases, word)) continue;
        if ((*stored)->type != TILEMM_BF16 || wanted == TILEMM_BF16) return CLI_DONE;
        return cli_fail("%s holds opaque 2-byte elements ('%s'); if they are bfloat16, give --type bf16", name, descr);
    }
    if (*descr == '[') return cli_fail("%s holds records with named fields; save a plain array", name);
    return cli_fail("%s holds elements of type '%s'; it must hold booleans, integers, or floats or complex numbers of "
                    "up to double precision",
                    name, CLI_QUOTE(((cli_text){descr, strchr(descr, 0)})));
}

/* For elements that the library cannot read where they lie. Unsigned 64-bit ones are taken as I64, or rounded to F64 if
 * that is the matrix's type. */
static int copy_elements(cli_matrix *matrix, const char *payload, const npy_type *stored, bool swapped) {
    CLI_TRY(cli_matrix_allocate(matrix, NULL));
    const size_t bytes = stored->bytes, part_bytes = cli_is_complex(matrix->type) ? bytes / 2 : bytes;
    for (int64_t index = 0, count = cli_matrix_count(matrix); index < count; index++, payload += bytes) {
        union {
            uint8_t bytes[16];
            int16_t i2;
            uint16_t u2;
            uint32_t u4;
            uint64_t u8;
        } element = {{0}};
        for (size_t i = 0; i < bytes; i++) element.bytes[i] = (uint8_t)payload[swapped ? i ^ (part_bytes - 1) : i];
        const int64_t narrow = bytes == 4 ? (int64_t)element.u4 : *stored->code == 'i' ? element.i2 : element.u2;
        if (matrix->type != stored->type)
            cli_store(matrix->data, matrix->type, index, (double)element.u8, 0);
        else if (*stored->code == 'u' && bytes == 8 && element.u8 > INT64_MAX)
            return cli_fail("%s: element %lld, %llu, is out of range for i64; --type f64 rounds it",
                            matrix->source.name, (long long)index + 1, (unsigned long long)element.u8);
        else if (bytes == tilemm_type_size(matrix->type))
            memcpy((char *)matrix->data + index * bytes, element.bytes, bytes);
        else
            cli_store_integer(matrix->data, matrix->type, index, narrow);
        if (index % 65536 == 0) cli_source_pass(&matrix->source, payload);
    }
    return cli_source_close(&matrix->source);
}

int cli_read_npy(cli_matrix *matrix, const cli_read_options *options) {
    char descr[32] = "";
    const char *name = matrix->source.name, *payload = NULL;
    const npy_type *stored = NULL;
    CLI_TRY(read_header(matrix, descr, &payload));
    CLI_TRY(find_type(name, descr, options->type, &stored));
    const size_t needed = cli_matrix_count(matrix) * stored->bytes, held = matrix->source.text.end - payload;
    if (needed != held)
        return cli_fail("%s %s: its shape needs %zu bytes of elements, and it has %zu", name,
                        needed > held ? "is cut short" : "holds more than one array, or is damaged", needed, held);
    const bool swapped = stored->bytes > 1 && *descr == (native_order == '<' ? '>' : '<');
    const bool unsigned_64 = !strcmp(stored->code, "u8");
    matrix->type = unsigned_64 && options->type && !cli_is_integer(options->type) ? TILEMM_F64 : stored->type;
    matrix->typed = true;
    if (swapped || unsigned_64 || stored->bytes != tilemm_type_size(stored->type) || (uintptr_t)payload % stored->bytes)
        return copy_elements(matrix, payload, stored, swapped);
    matrix->data = (void *)payload;
    return CLI_DONE;
}

static void write_header(FILE *to, const cli_matrix *matrix, tilemm_type type) {
    const npy_type *stored = npy_types;
    while (stored->type != type) stored++;
    char shape[80] = "", text[192];
    if (matrix->dimensions == 1) sprintf(shape, "%lld,", matrix->rows);
    if (matrix->dimensions == 2) sprintf(shape, "%lld, %lld", matrix->rows, matrix->cols);
    if (matrix->dimensions == 3) sprintf(shape, "%lld, %lld, %lld", matrix->batch, matrix->rows, matrix->cols);
    const int used = snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%s), }",
                              native_order, stored->code, shape);
    const int length = (10 + used + HEADER_ALIGNMENT) / HEADER_ALIGNMENT * HEADER_ALIGNMENT - 10;
    fprintf(to, "%s%c%c%c%c%-*s\n", signature, 1, 0, length & 0xff, length >> 8, length - 1, text);
}

/* NumPy has no bfloat16, so that is written as float32, which holds it exactly. */
void cli_write_npy(FILE *to, const cli_matrix *matrix) {
    enum { CHUNK = 16384 };
    const tilemm_type type = matrix->type == TILEMM_BF16 ? TILEMM_F32 : matrix->type;
    const size_t bytes = tilemm_type_size(type);
    const int64_t count = cli_matrix_count(matrix);
    write_header(to, matrix, type);
    for (int64_t first = 0; first < count && !ferror(to); first += CHUNK) {
        const int64_t length = MIN(count - first, CHUNK);
        float wide[CHUNK];
        for (int64_t i = 0; type != matrix->type && i < length; i++)
            wide[i] = (float)cli_load(matrix->data, matrix->type, first + i);
        fwrite(type == matrix->type ? (char *)matrix->data + first * bytes : (char *)wide, bytes, (size_t)length, to);
        cli_progress("writing", (double)first / (double)count);
    }
}
