#include "common/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"

enum { MOST_OPTIONS = 64, FIRST_LONG = 256 };

static const char *const accuracy_names[] = {"default", "strict", "fast", "tf32"};

static bool is_end(const cli_option *option) { return !option->name && !option->letter; }

static void print_help(const cli_syntax *syntax, const char *command) {
    printf("Usage: tilemm %s %s\n\n%s\n\nOptions:\n", command, syntax->usage, syntax->about);
    for (const cli_option *option = syntax->options; !is_end(option); option++) {
        int width = option->letter ? printf("  -%c%s", option->letter, option->name ? ", " : "") : printf("      ");
        if (option->name) width += printf("--%s", option->name);
        if (option->value_name) width += printf(" %s", option->value_name);
        printf("%*s%s\n", width < 26 ? 28 - width : 2, "", option->help);
    }
    printf("%-28sshow this text\n\nExample:\n  %s\n", "  -h, --help", syntax->example);
}

/* getopt_long's view of a table. It answers a long option with FIRST_LONG and the option's place in the table. */
typedef struct {
    char letters[2 * MOST_OPTIONS + 4];
    struct option names[MOST_OPTIONS + 2];
} getopt_table;

static getopt_table describe_options(const cli_option *options) {
    getopt_table table = {"-:h", {{"help", no_argument, NULL, 'h'}}}; /* '-': operands come in their places, as 1 */
    for (int i = 0, named = 1; i < MOST_OPTIONS && !is_end(&options[i]); i++) {
        const cli_option *option = &options[i];
        if (option->letter) sprintf(strchr(table.letters, 0), "%c%s", option->letter, option->flag ? "" : ":");
        if (option->name)
            table.names[named++] =
                (struct option){option->name, option->flag ? no_argument : required_argument, NULL, FIRST_LONG + i};
    }
    return table;
}

/* Names must be whole: an abbreviation would stop working when another option is added. */
static bool is_long_option(const getopt_table *table, const char *word) {
    if (strncmp(word, "--", 2) != 0) return false;
    const size_t length = strcspn(word + 2, "=");
    for (const struct option *option = table->names; option->name; option++)
        if (strlen(option->name) == length && !strncmp(word + 2, option->name, length)) return true;
    return false;
}

static int take_option(const cli_option *options, int code, const char *word) {
    const cli_option *option = options + (code >= FIRST_LONG ? code - FIRST_LONG : 0);
    while (code < FIRST_LONG && option->letter != code) option++;
    if (option->flag)
        *option->flag = true;
    else if (option->value)
        *option->value = optarg;
    else if (option->list->count < CLI_LIST_CAPACITY)
        option->list->items[option->list->count++] = optarg;
    else
        return cli_usage_error("%s is given more than %d times", word, CLI_LIST_CAPACITY);
    return CLI_DONE;
}

static int take_operand(const cli_syntax *syntax, const char *word, const char **operands, int *count) {
    if (*count == syntax->operand_count) return cli_usage_error("unexpected argument '%s'", word);
    operands[(*count)++] = word;
    return CLI_DONE;
}

int cli_parse(const cli_syntax *syntax, int argc, char **argv, const char **operands) {
    const getopt_table table = describe_options(syntax->options);
    int count = 0;
    optind = 0; /* starts afresh */
    for (int at = 1, code; (code = getopt_long(argc, argv, table.letters, table.names, NULL)) != -1; at = optind) {
        const char *word = argv[at];
        const bool is_long = !strncmp(word, "--", 2);
        if (code == 1 && syntax->rest) {
            optind = at;
            break;
        }
        if (is_long ? !is_long_option(&table, word) : code == '?')
            return cli_usage_error("there is no option '%s'", word);
        if (code == '?') return cli_usage_error("'%s': this option takes no value", word);
        if (code == ':' || (optind == at + 2 && is_long_option(&table, argv[at + 1])))
            return cli_usage_error("%s needs a value", word);
        if (code == 'h') {
            print_help(syntax, argv[0]);
            return CLI_HELPED;
        }
        CLI_TRY(code == 1 ? take_operand(syntax, word, operands, &count) : take_option(syntax->options, code, word));
    }
    if (syntax->rest) {
        *syntax->rest = optind;
        return CLI_DONE;
    }
    for (int at = optind; at < argc; at++) CLI_TRY(take_operand(syntax, argv[at], operands, &count)); /* after "--" */
    if (count < syntax->operand_count)
        return cli_usage_error("needs %d file%s, and got %d", syntax->operand_count,
                               syntax->operand_count == 1 ? "" : "s", count);
    return CLI_DONE;
}

int cli_parse_type(const char *text, tilemm_type *type) {
    for (*type = TILEMM_F64; *type <= TILEMM_C128; ++*type)
        if (!strcmp(text, tilemm_type_name(*type))) return CLI_DONE;
    return cli_usage_error("there is no type '%s'; the types are f64 f32 f16 bf16 i8 u8 i32 i64 c64 c128", text);
}

int cli_parse_accuracy(const char *text, tilemm_accuracy *accuracy) {
    for (size_t i = 0; i < CLI_COUNT(accuracy_names); i++) {
        if (strcmp(text, accuracy_names[i]) != 0) continue;
        *accuracy = (tilemm_accuracy)i;
        return CLI_DONE;
    }
    return cli_usage_error("there is no accuracy '%s'; the choices are default strict fast tf32", text);
}

const char *cli_accuracy_name(tilemm_accuracy accuracy) { return accuracy_names[accuracy]; }

/* Reads a whole number that ends with `terminator`, and moves `text` past both. */
static bool take_integer(const char **text, char terminator, int64_t *value) {
    if (!isdigit((unsigned char)(*text)[**text == '-'])) return false;
    char *end = NULL;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    *text = end + 1;
    return errno == 0 && *end == terminator;
}

int cli_parse_shape(const char *text, int64_t *m, int64_t *n, int64_t *k) {
    const char *rest = text;
    if (take_integer(&rest, 'x', m) && take_integer(&rest, 'x', n) && take_integer(&rest, '\0', k) && *m > 0 &&
        *n > 0 && *k > 0)
        return CLI_DONE;
    return cli_usage_error("'%s' is not a shape; write MxNxK with each at least 1, as in 4096x4096x1024", text);
}

int cli_parse_integer(const char *option, const char *text, int64_t least, int64_t most, int64_t *value) {
    const char *rest = text;
    if (take_integer(&rest, '\0', value) && *value >= least && *value <= most) return CLI_DONE;
    return cli_usage_error("%s is '%s'; it takes a whole number from %lld to %lld", option, text, (long long)least,
                           (long long)most);
}

int cli_parse_modulus(const char *text, uint64_t *modulus) {
    *modulus = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
    if (*modulus >= 2 && *modulus <= UINT64_C(1) << 63) return CLI_DONE;
    return cli_usage_error("--modulus is '%s'; it takes a whole number from 2 to 9223372036854775808 (2^63), in digits",
                           text);
}

int cli_check_plot_path(const char *path) {
    if (!path || strcmp(path, "-") != 0) return CLI_DONE;
    return cli_usage_error("--plot needs a file: the results take standard output");
}

int cli_open_device(const char *device, tilemm_queue **queue) {
    const tilemm_status status = tilemm_open(device, queue);
    if (status == TILEMM_OK) return CLI_DONE;
    if (status == TILEMM_ERROR_ARGUMENT) return cli_usage_error("%s", tilemm_last_error());
    return cli_fail("cannot use device %s: %s", device, tilemm_last_error());
}
