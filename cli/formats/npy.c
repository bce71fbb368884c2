/* NumPy's .npy files: a signature, a version, a Python dictionary that describes the array, and the elements. */
#include "common/element.h"
#include "common/options.h"
#include "formats/formats.h"

static const char signature[] = "\x93NUMPY";
static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
enum { SIGNATURE_BYTES = 6, HEADER_ALIGNMENT = 64 };

typedef struct {
    const char *code;
    size_t bytes;
    tilemm_type type; /* may be wider than the stored element */
} npy_type;

/* A type is written as the first of its rows. ml_dtypes saves bfloat16 as two opaque bytes. */
static const npy_type npy_types[] = {
    {"f8", 8, TILEMM_F64},    {"f4", 4, TILEMM_F32}, {"f2", 2, TILEMM_F16},  {"i1", 1, TILEMM_I8},
    {"u1", 1, TILEMM_U8},     {"i4", 4, TILEMM_I32}, {"i8", 8, TILEMM_I64},  {"c8", 8, TILEMM_C64},
    {"c16", 16, TILEMM_C128}, {"b1", 1, TILEMM_U8},  {"i2", 2, TILEMM_I32},  {"u2", 2, TILEMM_I32},
    {"u4", 4, TILEMM_I64},    {"u8", 8, TILEMM_I64}, {"V2", 2, TILEMM_BF16},
};

typedef struct {
    cli_excerpt_text descr;
    bool has_descr, has_order, has_shape, fortran_order, structured;
    int dimensions;
    int64_t shape[3];
} npy_header;

bool cli_is_npy(const cli_source *source) {
    return source->end - source->start >= SIGNATURE_BYTES && !memcmp(source->start, signature, SIGNATURE_BYTES);
}

/* Skips white space, and then `word` if it is next. */
static bool take(cli_cursor *cursor, const char *word) {
    while (cursor->at < cursor->end && (cli_is_blank(*cursor->at) || cli_is_newline(*cursor->at))) cursor->at++;
    const size_t length = strlen(word);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, word, length) != 0) return false;
    cursor->at += length;
    return true;
}

static bool take_string(cli_cursor *cursor, cli_excerpt_text *string) {
    if (!take(cursor, "'") && !take(cursor, "\"")) return false;
    const char *close = memchr(cursor->at, cursor->at[-1], (size_t)(cursor->end - cursor->at));
    if (!close) return false;
    *string = cli_excerpt(cursor->at, close);
    cursor->at = close + 1;
    return true;
}

static bool take_shape(cli_cursor *cursor, npy_header *header) {
    if (!take(cursor, "(")) return false;
    for (header->dimensions = 0; !take(cursor, ")"); header->dimensions++) {
        cli_number size;
        const char *stop = cli_scan_number(cursor->at, cursor->end, 0, &size);
        if (!stop || !size.is_whole || size.whole < 0) return false;
        cursor->at = stop;
        if (header->dimensions < 3) header->shape[header->dimensions] = size.whole;
        take(cursor, "L"); /* from Python 2 */
        take(cursor, ",");
    }
    return true;
}

static bool take_entry(cli_cursor *cursor, npy_header *header) {
    cli_excerpt_text key;
    if (!take_string(cursor, &key) || !take(cursor, ":")) return false;
    if (!strcmp(key.text, "shape")) return header->has_shape = take_shape(cursor, header);
    if (!strcmp(key.text, "fortran_order")) {
        header->fortran_order = take(cursor, "True");
        return header->has_order = header->fortran_order || take(cursor, "False");
    }
    if (strcmp(key.text, "descr") != 0) return false;
    header->structured = take(cursor, "[");
    return header->has_descr = !header->structured && take_string(cursor, &header->descr);
}

static bool take_dictionary(cli_cursor *cursor, npy_header *header) {
    if (!take(cursor, "{")) return false;
    while (!take(cursor, "}")) {
        if (!take_entry(cursor, header)) return false;
        take(cursor, ",");
    }
    return header->has_descr && header->has_order && header->has_shape;
}

static int read_header(const cli_source *source, npy_header *header, const char **payload) {
    const uint8_t *bytes = (const uint8_t *)source->start;
    const size_t size = (size_t)(source->end - source->start);
    if (size < 12) return cli_fail("%s ends inside its header", source->name);
    if (bytes[6] < 1 || bytes[6] > 3)
        return cli_fail("%s is .npy version %d.%d; versions 1 to 3 can be read", source->name, bytes[6], bytes[7]);
    const size_t start = bytes[6] == 1 ? 10 : 12;
    size_t length = 0;
    for (size_t i = start; i-- > 8;) length = length << 8 | bytes[i];
    if (length > size - start) return cli_fail("%s ends inside its header", source->name);
    *payload = source->start + start + length;
    cli_cursor cursor = {source->start + start, *payload, 1};
    if (take_dictionary(&cursor, header)) return CLI_DONE;
    if (header->structured) return cli_fail("%s holds records with named fields; save a plain array", source->name);
    return cli_fail("%s has a damaged header, at \"%s\"", source->name, cli_excerpt(cursor.at, cursor.end).text);
}

static int find_type(const char *name, const char *descr, tilemm_type wanted, const npy_type **stored) {
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    for (*stored = npy_types; *stored < npy_types + CLI_COUNT(npy_types); ++*stored) {
        if (strcmp(code, (*stored)->code) != 0) continue;
        if ((*stored)->type != TILEMM_BF16 || wanted == TILEMM_BF16) return CLI_DONE;
        return cli_fail("%s holds opaque 2-byte elements ('%s'); if they are bfloat16, give --type bf16", name, descr);
    }
    return cli_fail("%s holds elements of type '%s'; it must hold booleans, integers, or floats or complex numbers of "
                    "up to double precision",
                    name, descr);
}

static int set_shape(cli_matrix *matrix, const npy_header *header, size_t element_bytes, size_t payload_bytes) {
    const int dimensions = header->dimensions;
    if (dimensions < 1 || dimensions > 3)
        return cli_fail("%s has %d dimensions; it must have 1, 2 or 3", matrix->name, dimensions);
    matrix->dimensions = dimensions;
    matrix->fortran_order = header->fortran_order;
    matrix->batch = dimensions == 3 ? header->shape[0] : 1;
    matrix->rows = header->shape[dimensions == 3];
    matrix->cols = dimensions == 1 ? 1 : header->shape[dimensions - 1];

    int64_t span = 16; /* an empty array's other sizes must not overflow a stride either */
    for (int i = 0; i < dimensions; i++)
        if (header->shape[i] && __builtin_mul_overflow(span, header->shape[i], &span))
            return cli_fail("%s: the shape in its header is larger than any memory", matrix->name);
    const size_t bytes = (size_t)cli_matrix_count(matrix) * element_bytes;
    if (bytes == payload_bytes) return CLI_DONE;
    return cli_fail("%s %s: its shape needs %zu bytes of elements, and it has %zu", matrix->name,
                    bytes > payload_bytes ? "is cut short" : "holds more than one array, or is damaged", bytes,
                    payload_bytes);
}

/* Reverses each part of an element: a complex one has two. */
static void swap_bytes(uint8_t *element, size_t bytes, size_t part_bytes) {
    for (uint8_t *part = element; part < element + bytes; part += part_bytes) {
        for (uint8_t *low = part, *high = part + part_bytes - 1; low < high; low++, high--) {
            const uint8_t kept = *low;
            *low = *high;
            *high = kept;
        }
    }
}

/* For elements that the library cannot read where they lie. */
static int copy_elements(cli_matrix *matrix, const char *payload, const npy_type *stored, bool swapped) {
    CLI_TRY(cli_matrix_allocate(matrix, 0));
    const size_t bytes = stored->bytes, wide_bytes = tilemm_type_size(matrix->type);
    const int64_t count = cli_matrix_count(matrix);
    for (int64_t index = 0; index < count; index++, payload += bytes) {
        union {
            uint8_t bytes[16];
            int16_t i2;
            uint16_t u2;
            uint32_t u4;
        } element = {{0}};
        memcpy(element.bytes, payload, bytes);
        if (swapped) swap_bytes(element.bytes, bytes, cli_is_complex(matrix->type) ? bytes / 2 : bytes);
        if (bytes == wide_bytes)
            memcpy((char *)matrix->data + index * bytes, element.bytes, bytes);
        else if (stored->code[0] == 'i')
            cli_store_integer(matrix->data, matrix->type, index, element.i2);
        else
            cli_store_integer(matrix->data, matrix->type, index, bytes == 2 ? element.u2 : element.u4);
        if (index % 65536 == 0) cli_source_pass(&matrix->source, payload);
    }
    cli_source_close(&matrix->source);
    return CLI_DONE;
}

/* Unsigned 64-bit elements are taken as I64, or rounded to F64 if a floating type is wanted anyway. */
static int settle_unsigned(cli_matrix *matrix, tilemm_type wanted) {
    const bool floating = wanted && !cli_is_integer(wanted);
    const int64_t count = cli_matrix_count(matrix);
    for (int64_t index = 0; index < count; index++) {
        const uint64_t value = (uint64_t)cli_load_integer(matrix->data, TILEMM_I64, index);
        if (floating)
            cli_store(matrix->data, TILEMM_F64, index, (double)value, 0);
        else if (value > INT64_MAX)
            return cli_fail("%s: element %lld, %llu, is out of range for i64; --type f64 rounds it", matrix->name,
                            (long long)index + 1, (unsigned long long)value);
    }
    if (floating) matrix->type = TILEMM_F64;
    return CLI_DONE;
}

int cli_read_npy(cli_matrix *matrix, const cli_read_options *options) {
    npy_header header = {0};
    const char *payload = NULL;
    const npy_type *stored = NULL;
    CLI_TRY(read_header(&matrix->source, &header, &payload));
    CLI_TRY(find_type(matrix->name, header.descr.text, options->type, &stored));
    CLI_TRY(set_shape(matrix, &header, stored->bytes, (size_t)(matrix->source.end - payload)));
    matrix->type = stored->type;
    matrix->typed = true;

    const bool swapped = stored->bytes > 1 && header.descr.text[0] == (native_order == '<' ? '>' : '<');
    const bool unsigned_64 = !strcmp(stored->code, "u8");
    if (swapped || unsigned_64 || stored->bytes != tilemm_type_size(stored->type) || (uintptr_t)payload % stored->bytes)
        CLI_TRY(copy_elements(matrix, payload, stored, swapped));
    else
        matrix->data = (void *)payload;
    return unsigned_64 ? settle_unsigned(matrix, options->type) : CLI_DONE;
}

static void write_header(FILE *to, const cli_matrix *matrix, tilemm_type type) {
    const npy_type *stored = npy_types;
    while (stored->type != type) stored++;
    const long long batch = matrix->batch, rows = matrix->rows, cols = matrix->cols;
    char shape[80] = "", text[192];
    if (matrix->dimensions == 1) snprintf(shape, sizeof shape, "%lld,", rows);
    if (matrix->dimensions == 2) snprintf(shape, sizeof shape, "%lld, %lld", rows, cols);
    if (matrix->dimensions == 3) snprintf(shape, sizeof shape, "%lld, %lld, %lld", batch, rows, cols);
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
        const int64_t length = count - first < CHUNK ? count - first : CHUNK;
        if (type == matrix->type) {
            fwrite((const char *)matrix->data + first * bytes, bytes, (size_t)length, to);
        } else {
            float wide[CHUNK];
            for (int64_t i = 0; i < length; i++) wide[i] = (float)cli_load(matrix->data, matrix->type, first + i);
            fwrite(wide, bytes, (size_t)length, to);
        }
        cli_progress("writing", (double)first / (double)count);
    }
}
