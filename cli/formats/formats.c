#include "formats/formats.h"

#include <strings.h>

#include "common/options.h"

static bool ends_in(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot + 1, extension);
}

int cli_read_matrix(const char *path, const cli_read_options *options, cli_matrix *matrix) {
    *matrix = CLI_NO_ROWS;
    cli_source *source = &matrix->source;
    CLI_TRY(cli_source_open(source, path));
    if (!cli_size(source->text)) return cli_fail("%s is empty", source->name);
    if (cli_is_npy(source)) return cli_read_npy(matrix, options);
    CLI_TRY(cli_source_decode(source));
    if (ends_in(path, "npy")) return cli_fail("%s does not open with the signature of a .npy file", path);
    /* Read as a table, a list of coordinates that lost its banner would look like three columns. */
    if (cli_is_matrix_market(source) || ends_in(path, "mtx"))
        CLI_TRY(cli_read_matrix_market(matrix, options));
    else
        CLI_TRY(cli_is_octave(source) ? cli_read_octave(matrix, options) : cli_read_table(matrix, options));
    return cli_source_close(source);
}

int cli_choose_format(const char *name, const char *path, cli_format *format) {
    static const char *const names[] = {"csv", "tsv", "npy", "mtx"};
    static const char *const foreign[] = {"npz", "xlsx", "xls", "ods", "mat", "gz", "zip", "h5", "json", "parquet"};
    for (size_t i = 0; i < CLI_COUNT(names); i++) {
        *format = (cli_format)i;
        if (name ? !strcmp(name, names[i]) : ends_in(path, names[i])) return CLI_DONE;
    }
    if (name) return cli_usage_error("there is no format '%s'; the formats are csv tsv npy mtx", name);
    for (size_t i = 0; i < CLI_COUNT(foreign); i++)
        if (ends_in(path, foreign[i]))
            return cli_usage_error("cannot write .%s files; name the output .npy, .csv, .tsv or .mtx", foreign[i]);
    *format = CLI_FORMAT_CSV;
    return CLI_DONE;
}
