/* Reads the options that describe a launch. */
#include "explain/model/launch.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"

static const int64_t most_elements = (int64_t)1 << 30;

explain_dim explain_block_place(const explain_launch *launch, uint64_t cluster, int member) {
    const explain_dim size = launch->geometry.cluster, inner = explain_place((uint64_t)member, size);
    const explain_dim outer = explain_place(cluster, explain_cluster_grid(launch));
    return (explain_dim){outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z};
}

explain_extent explain_stored_extent(const explain_launch *launch, explain_role role) {
    const int64_t rows = role == EXPLAIN_B ? launch->k : launch->m, columns = role == EXPLAIN_A ? launch->k : launch->n;
    const bool by_columns = launch->by_columns >> (role == EXPLAIN_ADDEND ? EXPLAIN_C : role) & 1;
    return by_columns ? (explain_extent){columns, rows} : (explain_extent){rows, columns};
}

bool explain_is_entry(const explain_launch *launch, const char *entry) {
    const char *kernel = launch->kernel, *end = kernel + strcspn(kernel, "<"), *name = end;
    while (name > kernel && name[-1] != ':') name--;
    char mangled[sizeof launch->kernel + 8];
    const int digits = snprintf(NULL, 0, "%d", (int)(end - name));
    snprintf(mangled, sizeof mangled, "%d%.*s", (int)(end - name), (int)(end - name), name);
    return !*kernel || !strcmp(entry, mangled + digits) || (!strncmp(entry, "_Z", 2) && strstr(entry, mangled));
}

explain_label explain_place_label(explain_dim place, explain_dim size) {
    explain_label label;
    const char *format = size.z > 1 ? "(%u,%u,%u)" : size.y > 1 ? "(%u,%u)" : "%u";
    snprintf(label.text, sizeof label.text, format, place.x, place.y, place.z);
    return label;
}

explain_label explain_size_label(explain_dim size) {
    explain_label label;
    snprintf(label.text, sizeof label.text,
             size.z > 1   ? "%u,%u,%u"
             : size.y > 1 ? "%u,%u"
                          : "%u",
             size.x, size.y, size.z);
    return label;
}

void explain_append(char *text, size_t size, const char *format, ...) {
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

int explain_parse_dim(const char *option, const char *text, explain_dim *size) {
    if (!text) return CLI_DONE;
    unsigned extents[3] = {1, 1, 1};
    const char *next = text;
    for (int axis = 0; axis < 3 && isdigit((unsigned char)*next); axis++) {
        char *end = NULL;
        const long long extent = strtoll(next, &end, 10), most = axis ? UINT16_MAX : INT32_MAX;
        if (extent < 1 || extent > most)
            return cli_usage_error("%s %s: %c must be from 1 to %lld", option, text, "XYZ"[axis], most);
        extents[axis] = (unsigned)extent;
        *size = (explain_dim){extents[0], extents[1], extents[2]};
        if (!*end) return CLI_DONE;
        if (*end != ',') break;
        next = end + 1;
    }
    return cli_usage_error("%s takes X[,Y[,Z]], not '%s'", option, text);
}

int explain_parse_layout(const char *text, explain_launch *launch) {
    if (!text) return CLI_DONE;
    const size_t length = strspn(text, "NT");
    if (length < 2 || length > 3 || text[length])
        return cli_usage_error("--layout takes N (by rows) or T (by columns) for A, B and perhaps C, not '%s'", text);
    for (size_t i = 0; i < length; i++) launch->by_columns |= (unsigned)(text[i] == 'T') << i;
    launch->has_layout = true;
    return CLI_DONE;
}

int explain_parse_types(const char *text, explain_launch *launch) {
    static const struct {
        const char *name;
        int scalar, bytes;
    } known[] = {{"f64", EXPLAIN_FLOAT, 8},   {"f32", EXPLAIN_FLOAT, 4},   {"f16", EXPLAIN_FLOAT, 2},
                 {"bf16", EXPLAIN_BFLOAT, 2}, {"e4m3", EXPLAIN_E4M3, 1},   {"e5m2", EXPLAIN_E5M2, 1},
                 {"i8", EXPLAIN_SIGNED, 1},   {"u8", EXPLAIN_UNSIGNED, 1}, {"i32", EXPLAIN_SIGNED, 4},
                 {"i64", EXPLAIN_SIGNED, 8}};
    for (int i = 0; text && i < 2; i++) {
        const char *name = i && strchr(text, ',') ? strchr(text, ',') + 1 : text;
        const size_t length = strcspn(name, name == text ? "," : "");
        for (size_t j = 0; j < CLI_COUNT(known); j++)
            if (strlen(known[j].name) == length && !strncmp(name, known[j].name, length))
                launch->types[i] =
                    (explain_type){true, known[j].scalar, known[j].bytes, known[j].bytes, known[j].bytes};
        if (!launch->types[i].bytes)
            return cli_usage_error("--type takes one or two of f64, f32, f16, bf16, e4m3, e5m2, i8, u8, i32 and i64, "
                                   "not '%s'",
                                   text);
    }
    return CLI_DONE;
}

void explain_set_sizes(explain_launch *launch) {
    for (explain_argument *item = launch->arguments; item < launch->arguments + launch->argument_count; item++) {
        if (!item->size[0]) continue;
        item->is_whole = true;
        item->integer = item->size[0] == 'm' ? launch->m : item->size[0] == 'n' ? launch->n : launch->k;
        if (item->size[0] == 'l')
            item->integer = explain_stored_extent(launch, (explain_role)(item->size[2] - 'a')).columns;
        item->real = (double)item->integer;
    }
}

/* ":ROWSxCOLUMNS[:SWIZZLE]". The swizzle spans a row of the box, unless it is given. */
static int parse_box(const char *text, explain_argument *argument) {
    char *end = NULL;
    const long rows = strtol(text + 1, &end, 10), columns = *end == 'x' ? strtol(end + 1, &end, 10) : 0;
    const long swizzle = *end == ':' ? strtol(end + 1, &end, 10) : -1;
    const bool is_swizzle = swizzle == -1 || swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128;
    if (*end || rows < 1 || rows > 256 || columns < 1 || columns > 256 || !is_swizzle)
        return cli_usage_error("'%s' in --args: a tensor map is like A:128x64, for boxes of up to 256 x 256, and may "
                               "end in a swizzle of :0, :32, :64 or :128",
                               argument->text);
    argument->box.rows = (int)rows, argument->box.columns = (int)columns, argument->box.swizzle_bytes = (int)swizzle;
    return CLI_DONE;
}

static int parse_matrix(const explain_launch *launch, const char *text, explain_argument *argument) {
    argument->role = *text == 'D' ? EXPLAIN_C : (explain_role)(*text - 'A');
    const explain_extent extent = explain_stored_extent(launch, argument->role);
    if (extent.rows > most_elements / extent.columns)
        return cli_usage_error("--shape gives %c more than 2^30 elements; a smaller one shows the same", *text);
    argument->integer = extent.rows * extent.columns;
    return text[1] ? parse_box(text + 1, argument) : CLI_DONE;
}

static int parse_item(const explain_launch *launch, explain_argument *argument) {
    const char *text = argument->text, *equals = strchr(text, '=');
    char *end = NULL;
    argument->role = EXPLAIN_NUMBER;
    if (equals && equals[1]) {
        memcpy(argument->name, text, (size_t)(equals - text));
        text = equals + 1;
    }
    const bool is_matrix = strchr("ABCD", text[0]) && (!text[1] || text[1] == ':');
    const bool is_size = (!text[1] && strchr("mnk", text[0])) ||
                         (strlen(text) == 3 && !strncmp(text, "ld", 2) && strchr("abc", text[2]));
    if ((is_matrix || is_size) && !launch->m) return cli_usage_error("%s in --args needs --shape MxNxK", text);
    if (is_matrix) return parse_matrix(launch, text, argument);
    if (is_size) return memcpy(argument->size, text, strlen(text)), CLI_DONE;
    if (text[0] == '[') {
        argument->role = EXPLAIN_BUFFER;
        argument->integer = strtoll(text + 1, &end, 10);
        if (strcmp(end, "]") == 0 && argument->integer >= 1 && argument->integer <= most_elements) return CLI_DONE;
        return cli_usage_error("'%s' in --args: a buffer is [N], with N from 1 to 2^30", text);
    }
    errno = 0;
    argument->integer = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);
    argument->real = (double)argument->integer;
    argument->is_whole = !*end && !errno;
    if (argument->is_whole) return CLI_DONE;
    argument->real = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "f") != 0))
        return cli_usage_error("'%s' in --args is none of A, B, C, D, m, n, k, lda, ldb, ldc, a number or [N]", text);
    argument->is_whole = fabs(argument->real) < 0x1p63 && argument->real == rint(argument->real);
    argument->integer = argument->is_whole ? (int64_t)argument->real : 0;
    return CLI_DONE;
}

int explain_parse_arguments(const char *text, explain_launch *launch) {
    bool in_braces = false, has_d = false;
    launch->argument_count = launch->parameter_count = 0;
    memset(launch->arguments, 0, sizeof launch->arguments);
    for (const char *next = text + strspn(text, " "); *next; next += strspn(next, " ")) {
        if (launch->argument_count == EXPLAIN_MOST_ARGUMENTS)
            return cli_usage_error("--args takes %d items at most", EXPLAIN_MOST_ARGUMENTS);
        explain_argument *argument = &launch->arguments[launch->argument_count++];
        if (*next == '{' && !in_braces) {
            in_braces = true;
            next += 1 + strspn(next + 1, " ");
        }
        const size_t length = strcspn(next, ", }");
        if (!length || length >= sizeof argument->text)
            return cli_usage_error("item %d of --args is %s", launch->argument_count, length ? "too long" : "empty");
        memcpy(argument->text, next, length);
        argument->parameter = launch->parameter_count;
        argument->is_field = in_braces;
        CLI_TRY(parse_item(launch, argument));
        has_d |= argument->text[0] == 'D';
        next += length + strspn(next + length, " ");
        if (*next == '}' && in_braces) {
            in_braces = false;
            next += 1 + strspn(next + 1, " ");
        }
        launch->parameter_count += !in_braces;
        if (*next == ',') next++;
    }
    for (int i = 0; has_d && i < launch->argument_count; i++)
        if (launch->arguments[i].role == EXPLAIN_C && launch->arguments[i].text[0] == 'C')
            launch->arguments[i].role = EXPLAIN_ADDEND;
    explain_set_sizes(launch);
    return in_braces ? cli_usage_error("--args has a { without its }") : CLI_DONE;
}

const char *explain_bind_map(const explain_port *port, const explain_launch *launch, const explain_argument *item,
                             void *data, explain_type parameter, void *value) {
    enum { MAP_BYTES = 128 };
    static const int data_types[] = {[1] = 0, [2] = 1, [4] = 2, [8] = 4}; /* the driver's unsigned types */
    const explain_extent extent = explain_stored_extent(launch, item->role);
    const int bytes = launch->types[item->role >= EXPLAIN_C].bytes;
    const int swizzle = item->box.swizzle_bytes < 0 ? item->box.columns * bytes : item->box.swizzle_bytes;
    const explain_tensor tensor = {data,
                                   data_types[bytes],
                                   2,
                                   .swizzle = swizzle == 128  ? 3
                                              : swizzle == 64 ? 2
                                                              : swizzle == 32,
                                   .sizes = {(uint64_t)extent.columns, (uint64_t)extent.rows},
                                   .strides = {(uint64_t)(extent.columns * bytes)},
                                   .box = {(uint32_t)item->box.columns, (uint32_t)item->box.rows},
                                   .steps = {1, 1}};
    _Alignas(64) char map[MAP_BYTES];
    if (!port->encode || !(parameter.is_pointer || parameter.bytes == MAP_BYTES)) return "that is no CUtensorMap";
    if (!port->encode(map, &tensor)) return "the driver would refuse such a map";
    if (parameter.is_pointer)
        port->copy(*(void **)value = port->allocate(MAP_BYTES), map, MAP_BYTES);
    else
        memcpy(value, map, MAP_BYTES);
    return NULL;
}
