/* `tilemm mul`: reads two files, multiplies them as numpy.matmul would, and writes the product. */
#include "mul/mul.h"

#include <ctype.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "common/commands.h"
#include "common/element.h"
#include "common/options.h"
#include "common/output.h"
#include "formats/formats.h"

typedef struct {
    const char *paths[2], *output_path, *device;
    bool transposed[2], verbose;
    tilemm_accuracy accuracy;
    uint64_t modulus;
    tilemm_type type; /* as asked; TILEMM_ABSENT: from the files */
    cli_format format;
    cli_read_options read;
} mul_request;

/* All that must be released, however the command ends. */
typedef struct {
    cli_matrix inputs[2], product;
    cli_output output;
    tilemm_queue *queue;
} mul_resources;

static int parse_marks(const char *delimiter, const char *decimal, cli_read_options *read) {
    if (decimal && strcmp(decimal, ".") != 0 && strcmp(decimal, ",") != 0)
        return cli_usage_error("--decimal is '%s'; it takes . or ,", decimal);
    if (decimal) read->decimal_mark = *decimal;
    if (!delimiter) return CLI_DONE;
    if (!strcmp(delimiter, "tab") || !strcmp(delimiter, "\\t")) delimiter = "\t";
    if (!strcmp(delimiter, "space")) delimiter = " ";
    if (strlen(delimiter) != 1 || isalnum((unsigned char)*delimiter) || strchr("+-.\"#\r\n", *delimiter))
        return cli_usage_error("--delimiter is '%s'; it takes tab, space, or one character that cannot be in a number",
                               delimiter);
    read->delimiter = *delimiter;
    return CLI_DONE;
}

static int parse_presence(const char *option, bool yes, bool no, cli_presence *presence) {
    *presence = yes ? CLI_PRESENT : no ? CLI_ABSENT : CLI_GUESS;
    return yes && no ? cli_usage_error("--%s and --no-%s contradict each other", option, option) : CLI_DONE;
}

/* Text is then read as I64, so that no digit is lost and a fraction is refused by its line. */
static int parse_modulus(const char *text, mul_request *request) {
    CLI_TRY(cli_parse_modulus(text, &request->modulus));
    if (!request->type) request->read.type = TILEMM_I64;
    if (!cli_is_integer(request->read.type))
        return cli_usage_error("--modulus is for integers, but --type is %s", tilemm_type_name(request->type));
    if (request->read.type != TILEMM_I64 && request->modulus > MUL_LARGEST_I32_MODULUS)
        return cli_usage_error("--modulus is %s, which needs --type i64, not %s", text,
                               tilemm_type_name(request->type));
    return CLI_DONE;
}

static int parse_request(int argc, char **argv, mul_request *request) {
    const char *type = NULL, *accuracy = "default", *format = NULL, *delimiter = NULL, *decimal = NULL, *modulus = NULL;
    bool header = false, no_header = false, row_labels = false, no_row_labels = false;
    *request = (mul_request){.output_path = "-", .device = "auto"};
    const cli_option options[] = {
        {"output", 'o', "FILE", "a .npy, .mtx, .tsv or CSV file (default: CSV on standard output)",
         .value = &request->output_path},
        {"format", 0, "F", "write npy, mtx, csv or tsv, whatever the file's name", .value = &format},
        {"device", 0, "D", "cpu, cuda[:N], opencl[:N], or auto: a GPU when it pays (default)",
         .value = &request->device},
        {"type", 0, "T", "f64 f32 f16 bf16 i8 u8 i32 i64 c64 c128 (default: from the files)", .value = &type},
        {"accuracy", 0, "M", "for f32 and c64: default, strict, fast or tf32", .value = &accuracy},
        {"modulus", 0, "P", "multiply whole numbers exactly modulo P, from 2 to 2^63", .value = &modulus},
        {"transpose-a", .help = "use the transpose of A", .flag = &request->transposed[0]},
        {"transpose-b", .help = "use the transpose of B", .flag = &request->transposed[1]},
        {"delimiter", 0, "C", "what separates a table's cells: a character, tab or space", .value = &delimiter},
        {"decimal", 0, "C", "a table's decimal mark: . or ,", .value = &decimal},
        {"header", .help = "each table has a header row, even if it is all numbers", .flag = &header},
        {"no-header", .help = "no table has a header row", .flag = &no_header},
        {"row-labels", .help = "each table's first column labels its rows", .flag = &row_labels},
        {"no-row-labels", .help = "do not warn of columns that look like row numbers", .flag = &no_row_labels},
        {"verbose", 'v', .help = "say which device and kernel ran", .flag = &request->verbose},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "A B [-o C] [OPTIONS]",
        .about =
            "Multiplies two matrices. Each is a .npy file, a Matrix Market or Octave file, or a table such as CSV;\n"
            "- is standard input. A table's layout is worked out from its contents.",
        .example = "tilemm mul a.csv b.npy --type f32 -v -o c.npy",
        .options = options,
        .operand_count = 2};
    CLI_TRY(cli_parse(&syntax, argc, argv, request->paths));
    CLI_TRY(parse_presence("header", header, no_header, &request->read.header));
    CLI_TRY(parse_presence("row-labels", row_labels, no_row_labels, &request->read.row_labels));
    if (type) CLI_TRY(cli_parse_type(type, &request->type));
    request->read.type = request->type;
    if (modulus) CLI_TRY(parse_modulus(modulus, request));
    CLI_TRY(cli_parse_accuracy(accuracy, &request->accuracy));
    CLI_TRY(parse_marks(delimiter, decimal, &request->read));
    return cli_choose_format(format, request->output_path, &request->format);
}

typedef struct {
    char text[96];
} shape_text;

static shape_text describe_shape(mul_factor factor) {
    const long long batch = factor.matrix->batch, rows = mul_rows(factor), cols = mul_cols(factor);
    const char *turned = factor.transposed ? ", transposed" : "";
    shape_text shape;
    if (factor.matrix->dimensions == 1)
        snprintf(shape.text, sizeof shape.text, "a vector of %lld", rows * cols);
    else if (factor.matrix->dimensions == 2)
        snprintf(shape.text, sizeof shape.text, "%lld x %lld%s", rows, cols, turned);
    else
        snprintf(shape.text, sizeof shape.text, "%lld x %lld x %lld%s", batch, rows, cols, turned);
    return shape;
}

static int check_shapes(mul_factor a, mul_factor b) {
    const bool batches_match = a.matrix->batch == b.matrix->batch || a.matrix->batch == 1 || b.matrix->batch == 1;
    if (batches_match && mul_cols(a) == mul_rows(b)) return CLI_DONE;
    const char *why =
        batches_match ? "the columns of the first must match the rows of the second" : "their batches differ";
    const char *hint = "";
    if (batches_match && !a.transposed && mul_rows(a) == mul_rows(b)) hint = "; --transpose-a would fit";
    if (batches_match && !b.transposed && mul_cols(a) == mul_cols(b)) hint = "; --transpose-b would fit";
    return cli_fail("cannot multiply %s (%s) by %s (%s): %s%s", a.matrix->source.name, describe_shape(a).text,
                    b.matrix->source.name, describe_shape(b).text, why, hint);
}

/* A vector's own dimension is dropped from the product, and the remaining ones move up. */
static void shape_product(mul_factor a, mul_factor b, cli_matrix *product) {
    int64_t sizes[3] = {1, 1, 1};
    int count = 0;
    if (a.matrix->dimensions == 3 || b.matrix->dimensions == 3)
        sizes[count++] = a.matrix->batch == 1 ? b.matrix->batch : a.matrix->batch;
    if (a.matrix->dimensions > 1) sizes[count++] = mul_rows(a);
    if (b.matrix->dimensions > 1) sizes[count++] = mul_cols(b);
    const bool batched = count == 3;
    *product = (cli_matrix){.source.name = "the product",
                            .dimensions = count,
                            .batch = batched ? sizes[0] : 1,
                            .rows = sizes[batched],
                            .cols = sizes[batched + 1]};
}

static int check_format(const cli_matrix *product, cli_format format) {
    if (product->batch == 1 || format == CLI_FORMAT_NPY) return CLI_DONE;
    const long long batch = product->batch;
    if (format == CLI_FORMAT_MTX)
        return cli_fail("the product is %lld matrices, and a .mtx file holds one; write .npy", batch);
    cli_note("the product is %lld matrices, written with blank lines between them; .npy keeps its shape", batch);
    return CLI_DONE;
}

/* Text is read as F64, so the option is easily given to no effect. Any type may be asked to be strict. */
static void note_idle_accuracy(tilemm_accuracy accuracy, tilemm_type type) {
    if (accuracy <= TILEMM_ACCURACY_STRICT || type == TILEMM_F32 || type == TILEMM_C64) return;
    cli_note("--accuracy %s is for --type f32 or c64, and does nothing in %s", cli_accuracy_name(accuracy),
             tilemm_type_name(type));
}

/* I8 and U8 files may be multiplied as they are. */
static int convert(cli_matrix *matrix, tilemm_type type, bool asked) {
    const bool both_bytes = tilemm_type_size(type) == 1 && tilemm_type_size(matrix->type) == 1;
    return both_bytes && !asked ? CLI_DONE : cli_matrix_convert(matrix, type);
}

static tilemm_problem make_problem(mul_factor a, mul_factor b, const cli_matrix *product, const mul_request *request) {
    const int64_t m = mul_rows(a), n = mul_cols(b);
    const tilemm_matrix d = tilemm_on_host(tilemm_by_rows(product->data, product->type, n));
    tilemm_problem problem = tilemm_product(m, n, mul_cols(a), mul_view(a), mul_view(b), d);
    problem.batch = a.matrix->batch == 1 ? b.matrix->batch : a.matrix->batch;
    problem.d.batch_stride = problem.batch ? m * n : 0;
    problem.accuracy = (int32_t)request->accuracy;
    problem.modulus = request->modulus;
    return problem;
}

static int read_factors(const mul_request *request, cli_matrix inputs[2], mul_factor *a, mul_factor *b) {
    const bool same_file = !strcmp(request->paths[0], request->paths[1]);
    CLI_TRY(cli_read_matrix(request->paths[0], &request->read, &inputs[0]));
    if (!same_file) CLI_TRY(cli_read_matrix(request->paths[1], &request->read, &inputs[1]));
    a->matrix = &inputs[0];
    b->matrix = &inputs[!same_file];
    /* A vector is a row on the left and a column on the right. */
    a->transposed = a->matrix->dimensions == 1 || request->transposed[0];
    b->transposed = b->matrix->dimensions > 1 && request->transposed[1];
    return check_shapes(*a, *b);
}

/* Linux grants more than it has, and kills the program later, so a granted allocation proves nothing. Swap counts only
 * where no container or job sets a limit. */
static void limit_memory(void) {
    tilemm_device_info cpu = {.size = sizeof cpu};
    struct sysinfo machine;
    if (tilemm_get_device(0, &cpu) != TILEMM_OK || sysinfo(&machine) != 0) return;
    const bool has_whole_machine = cpu.memory_bytes >= machine.totalram * machine.mem_unit;
    cli_limit_memory(cpu.memory_bytes + (has_whole_machine ? machine.totalswap * machine.mem_unit : 0));
}

static int multiply(const mul_request *request, mul_resources *held) {
    if (strcmp(request->device, "auto") != 0) CLI_TRY(cli_open_device(request->device, &held->queue));
    CLI_TRY(cli_output_open(&held->output, request->output_path));
    const bool to_terminal = isatty(fileno(held->output.file));
    if (to_terminal && request->format == CLI_FORMAT_NPY) return cli_usage_error("will not write .npy to a terminal");

    mul_factor a, b;
    cli_matrix *product = &held->product;
    CLI_TRY(read_factors(request, held->inputs, &a, &b));
    shape_product(a, b, product);
    CLI_TRY(check_format(product, request->format));
    const tilemm_type asked = request->type, type = asked ? asked : mul_choose_type(a, b, request->modulus);
    note_idle_accuracy(request->accuracy, type);
    product->type = cli_product_type(type);
    CLI_TRY(cli_matrix_allocate(product, NULL));
    CLI_TRY(convert(a.matrix, type, asked));
    CLI_TRY(convert(b.matrix, type, asked));

    const tilemm_problem problem = make_problem(a, b, product, request);
    CLI_TRY(mul_run(held->queue, &problem, request->verbose));
    if (!request->modulus) mul_warn_of_overflow(a, b, product);
    for (int i = 0; i < 2; i++) CLI_TRY(cli_matrix_free(&held->inputs[i]));
    if (to_terminal) cli_progress_stop();
    if (request->format == CLI_FORMAT_NPY)
        cli_write_npy(held->output.file, product);
    else
        cli_write_text(held->output.file, product, request->format);
    return cli_output_commit(&held->output);
}

int cli_mul(int argc, char **argv) {
    mul_request request;
    CLI_TRY(parse_request(argc, argv, &request));
    limit_memory();
    mul_resources held = {0};
    const int status = multiply(&request, &held);
    cli_progress_end();
    cli_output_discard(&held.output);
    cli_matrix_free(&held.inputs[0]);
    cli_matrix_free(&held.inputs[1]);
    cli_matrix_free(&held.product);
    tilemm_close(held.queue);
    return status;
}
