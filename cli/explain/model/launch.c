/* Reads --grid, --block and --args. */
#include "explain/model/launch.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"

static const int64_t most_elements = (int64_t)1 << 30;

explain_label explain_place_label(uint64_t rank, explain_dim size) {
    const explain_dim at = explain_place(rank, size);
    explain_label label;
    const char *format = size.z > 1 ? "(%u,%u,%u)" : size.y > 1 ? "(%u,%u)" : "%u";
    snprintf(label.text, sizeof label.text, format, at.x, at.y, at.z);
    return label;
}

int explain_parse_dim(const char *option, const char *text, explain_dim *size) {
    if (!text) return cli_usage_error("%s is needed", option);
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

static int parse_shape_item(const explain_launch *launch, explain_argument *argument) {
    const char letter = argument->text[0];
    const int64_t m = launch->m, n = launch->n, k = launch->k;
    if (!m) return cli_usage_error("%c in --args needs --shape MxNxK", letter);
    if (islower((unsigned char)letter)) {
        argument->is_whole = true;
        argument->integer = letter == 'm' ? m : letter == 'n' ? n : k;
        argument->real = (double)argument->integer;
        return CLI_DONE;
    }
    argument->role = (explain_role)(letter - 'A');
    const int64_t rows = letter == 'B' ? k : m, columns = letter == 'A' ? k : n;
    if (rows > most_elements / columns)
        return cli_usage_error("--shape gives %c more than 2^30 elements; a smaller one shows the same", letter);
    argument->integer = rows * columns;
    return CLI_DONE;
}

static int parse_item(const explain_launch *launch, explain_argument *argument) {
    const char *text = argument->text;
    char *end = NULL;
    argument->role = EXPLAIN_NUMBER;
    if (!text[1] && strchr("ABCmnk", text[0])) return parse_shape_item(launch, argument);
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
        return cli_usage_error("'%s' in --args is none of A, B, C, m, n, k, a number or [N]", text);
    argument->is_whole = fabs(argument->real) < 0x1p63 && argument->real == rint(argument->real);
    argument->integer = argument->is_whole ? (int64_t)argument->real : 0;
    return CLI_DONE;
}

int explain_parse_arguments(const char *text, explain_launch *launch) {
    bool in_braces = false;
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
        next += length + strspn(next + length, " ");
        if (*next == '}' && in_braces) {
            in_braces = false;
            next += 1 + strspn(next + 1, " ");
        }
        launch->parameter_count += !in_braces;
        if (*next == ',') next++;
    }
    return in_braces ? cli_usage_error("--args has a { without its }") : CLI_DONE;
}
