#include "formats/cells.h"

#include <ctype.h>

enum { LONGEST_NUMBER = 1536, MOST_QUOTED_NEWLINES = 16 };

/* A spreadsheet's error value. In most languages it is '#' and capitals, with one of "/!?". */
#define CAPITAL "[^a-z,;| \t]"
#define ERROR_VALUE "#(NV|[A-Z\x80-\xff]" CAPITAL "*([!?]|/" CAPITAL "*))"

/* "####" is a number that is too wide for its column. */
CLI_REGEX(error_value, "^(" ERROR_VALUE "|###+)([,;| \t]|$)");
CLI_REGEX(hash_word, "^#[#A-Z\x80-\xff]" CAPITAL "+$");

/* A line that opens with '#' is a row if that is a column's name, or an error value that a number follows. Less certain
 * lines are comments, which doubts.c looks at again. */
CLI_REGEX(row_with_hash, "^(#[,;]|###+[,;\t]|" ERROR_VALUE "[,;| \t][,;| \t\"]*[^A-Za-z,;| \t\"])");

/* Digits were meant as a number, unless they are in a date or a label. That has letters, a time or a range such as
 * "10-19", or more foreign bytes than a currency sign and a fixed space have. */
#define DATE "^[0-9]+[-/.][0-9]{1,2}[-/.][0-9]+"
CLI_REGEX(date, DATE "$");
CLI_REGEX(opens_with_date, DATE);
CLI_REGEX(label, "^.*([A-Za-z]|[0-9][-/:][0-9]|([\x80-\xff].*){6})");

/* A digit before any letter, a fraction, dollars, a full-width digit, infinity's sign, or the imaginary unit. */
CLI_REGEX(numeral, "^([^A-Za-z]*[0-9]|.*([0-9][.,][0-9]|\\$.*[0-9]|[0-9].*\\$)|\xef\xbc[\x90-\x99]|-?\xe2\x88\x9e|i$)");

/* Most comments are told by their second character, which is quicker. */
static bool matches_hash(cli_text text, cli_pattern *pattern) {
    if (cli_size(text) < 2 || *text.at != '#' || text.at[1] == ' ' || islower((uint8_t)text.at[1])) return false;
    return cli_matches(text, pattern);
}

bool cli_is_hash_word(cli_text text) { return matches_hash(text, &hash_word); }

static bool is_comment(cli_text rest) {
    if (*rest.at == '#') return !matches_hash(rest, &row_with_hash);
    return *rest.at == '%' || cli_opens_with(rest, "//") || cli_opens_with(rest, "```");
}

static bool ends_line(const cli_cells *cells, const char *at) {
    return at == cells->rest.end || cli_is_newline(*at) || *at == '\x1a';
}

bool cli_next_row(cli_cells *cells) {
    for (; cli_size(cells->rest); cli_take_line(&cells->rest)) {
        const cli_text line = cli_skip_blanks(cells->rest);
        if (ends_line(cells, line.at)) continue;
        if (!is_comment(line)) return cells->in_row = true;
        cells->last_comment = line.at;
    }
    return false;
}

static bool is_delimiter(const cli_cells *cells, char c) {
    return c == cells->delimiter || (cells->delimiter == ' ' && c == '\t');
}

static const char *skip_padding(const cli_cells *cells, const char *at) {
    while (at < cells->rest.end && cli_is_blank(*at) && (*at != cells->delimiter || *at == ' ')) at++;
    return at;
}

/* Whether the row ends at `at`, with its line or with a comment that follows a blank. */
static bool ends_row(const cli_cells *cells, const char *at) {
    if (ends_line(cells, at)) return true;
    if (*at != '#' || !cli_is_blank(at[-1])) return false;
    const cli_text rest = {at, cells->rest.end};
    return cells->delimiter != ' ' || cli_opens_with(rest, "##") || !matches_hash(rest, &error_value);
}

/* Takes a quoted cell and returns where it stops; NULL if the quotes do not enclose a whole cell. Only double quotes
 * may span lines, and only in text: a stray quote before a number must not swallow rows. */
static const char *take_quoted(const cli_cells *cells, const char *open, cli_cell *cell) {
    const char *end = cells->rest.end, *close = open + 1;
    int newlines_left =
        *open == '"' && close < end && !cli_is_one_of(*close, "0123456789+-.") ? MOST_QUOTED_NEWLINES : 0;
    for (; close < end && (*close != *open || (close + 1 < end && close[1] == *open)); close += 1 + (*close == *open))
        if (cli_is_newline(*close) && !newlines_left--) return NULL;
    if (close == end) return NULL;
    const char *stop = cells->delimiter == ' ' ? close + 1 : skip_padding(cells, close + 1);
    *cell = (cli_cell){{open + 1, close}, .quoted = true, .accounting = cells->accounting};
    return ends_row(cells, stop) || is_delimiter(cells, *stop) ? stop : NULL;
}

/* Whether the space at `at` is inside a complex number, as Julia and MATLAB print it: "1.5 + 2im". */
static bool precedes_imaginary_part(const cli_cells *cells, const char *at) {
    if (cells->rest.end - at < 5 || (at[1] != '+' && at[1] != '-') || at[2] != ' ') return false;
    const char *stop = at + 3;
    while (!ends_line(cells, stop) && !cli_is_blank(*stop)) stop++;
    return cli_is_digit(at[-1]) && cli_is_digit(at[3]) && cli_is_one_of(stop[-1], "ijm");
}

static const char *take_plain(const cli_cells *cells, const char *start, cli_cell *cell) {
    const char *stop = start;
    for (; stop < cells->rest.end; stop++) {
        if (*stop > '#' && *stop != cells->delimiter) continue;
        if (*stop == ' ' && stop > start && precedes_imaginary_part(cells, stop)) stop += 3;
        if (is_delimiter(cells, *stop) || ends_line(cells, stop)) break;
        if (cli_is_one_of(*start, "0123456789+-.") && ends_row(cells, stop)) break; /* a name may hold a '#' */
    }
    *cell = (cli_cell){{start, stop}, .accounting = cells->accounting, .beside_commas = cells->delimiter == ','};
    return stop;
}

bool cli_next_cell(cli_cells *cells, cli_cell *cell) {
    if (!cells->in_row) return false;
    const char *start = skip_padding(cells, cells->rest.at), *stop = NULL;
    if (start < cells->rest.end && (*start == '"' || *start == '\'')) stop = take_quoted(cells, start, cell);
    if (!stop) stop = take_plain(cells, start, cell);
    cell->text = cli_skip_blanks(cell->text);
    while (cli_size(cell->text) && cli_is_blank(cell->text.end[-1])) cell->text.end--;

    if (cells->delimiter == ' ') stop = skip_padding(cells, stop);
    cells->in_row = !ends_row(cells, stop);
    cells->rest.at = stop + (cells->in_row && cells->delimiter != ' ');
    if (!cells->in_row) cli_take_line(&cells->rest);
    return true;
}

/* Copies a cell with typographic characters made plain, and returns the length, which is 0 if it is too long. */
static int normalise(cli_text cell, char *text) {
    static const char *const plain[][2] = {
        {"\xe2\x88\x92", "-"}, {"\xe2\x80\x93", "-"},                                       /* minus sign, en dash */
        {"\xc2\xa0", " "},     {"\xe2\x80\xaf", " "}, {"\xe2\x80\x89", " "}, {"\xa0", " "}, /* fixed spaces */
        {"\xe2\x80\x99", "'"}, {"\xe2\x80\x8b", ""},  {"\xef\xbb\xbf", ""}, /* apostrophe, zero widths */
    };
    enum { COUNT = sizeof plain / sizeof *plain };
    if (cli_size(cell) >= LONGEST_NUMBER) return 0;
    int length = 0;
    while (cli_size(cell)) {
        int i = *cell.at & 0x80 ? 0 : COUNT;
        while (i < COUNT && !cli_opens_with(cell, plain[i][0])) i++;
        const char c = *(i < COUNT ? plain[i][1] : cell.at);
        if ((c || i == COUNT) && (length || c != ' ')) text[length++] = c;
        cell.at += i < COUNT ? strlen(plain[i][0]) : 1;
    }
    while (length && text[length - 1] == ' ') length--;
    return length;
}

/* Reads "1,234,567.5", if the separators stand at every third digit, or a number without any. Changes the text. */
static bool read_grouped(char *text, char *end, char mark, const char *separators, cli_number *number) {
    char *at = text + cli_is_one_of(*text, "+-");
    const size_t leading = strspn(at, "0123456789");
    const char separator = at[leading], *written_end = end;
    if (leading >= 1 && leading <= 3 && *at != '0' && cli_is_one_of(separator, separators)) {
        for (at += leading; *at == separator && strspn(at + 1, "0123456789") == 3; at += 3)
            memmove(at, at + 1, (size_t)(end-- - at));
        if (cli_is_one_of(*at, "eEdDqQ")) return false;
    }
    const bool read = cli_scan_number((cli_text){text, end}, mark, number) == end;
    number->grouped = end < written_end;
    return read;
}

/* "1+2j", "1.5 - 2im", "3+i" and "2i"; or "1,2" from between brackets, as Octave and Fortran write it. */
static bool read_complex(char *text, const char *end, char mark, bool bracketed, cli_number *number) {
    const char *unit = end;
    while (unit > text && cli_is_one_of(unit[-1], "ijmI*")) unit--;
    const bool is_pair = unit == end;
    const bool is_name = !strcmp(unit, "I") && !strpbrk(text, "+-"); /* as "2I" is, and "1+2I" is not */
    if (is_pair ? !bracketed : is_name || !cli_is_word((cli_text){unit, end}, "i|j|im|*im|*i")) return false;
    for (char *at = text + 1; at < unit && end[-1] == 'm'; at++)
        if (*at == 'f' && cli_is_digit(at[-1])) *at = 'e'; /* Julia's Float32 */
    cli_number imag = {.real = 1};
    const char *at = cli_scan_number((cli_text){text, unit}, mark, number);
    if (is_pair && (!at || at == end)) return false;
    if (at == unit) {
        imag = *number;
        *number = (cli_number){0};
    } else if (strcmp(text, "i") != 0) {
        at = at ? at + strspn(at, " ") : text;
        if (!cli_is_one_of(*at, is_pair ? "," : "+-")) return false;
        const cli_text digits = {at + 1 + strspn(at + 1, " "), unit};
        if ((is_pair || cli_size(digits)) && cli_scan_number(digits, mark, &imag) != unit) return false;
        if (*at == '-') imag.real = -imag.real;
    }
    number->imag = imag.real;
    number->overflowed |= imag.overflowed;
    number->unusual = is_pair || unit == text;
    return number->is_complex = true;
}

bool cli_read_cell(const cli_cell *cell, char mark, cli_number *number) {
    if (cli_scan_number(cell->text, mark, number) == cell->text.end) return true;
    const int truth =
        cli_size(cell->text) && isalpha((uint8_t)*cell->text.at) ? cli_is_word(cell->text, "false|true") : 0;
    *number = (cli_number){.real = truth - 1, .whole = truth - 1, .is_whole = true};
    if (truth) return true;
    char text[LONGEST_NUMBER];
    const int length = normalise(cell->text, text);
    const bool bracketed = length > 2 && text[0] == '(' && text[length - 1] == ')';
    char *end = text + length - bracketed;
    *end = '\0';
    cli_number as_complex;
    const bool is_complex = read_complex(text + bracketed, end, mark, bracketed, &as_complex);
    if (bracketed) text[0] = '-'; /* as accountants write a negative number */
    const char *separators = cell->beside_commas ? "" : mark == ',' ? ". '" : ", '";
    const bool is_real = (!is_complex || cell->accounting) && read_grouped(text, end, mark, separators, number);
    number->unusual = bracketed;
    if (is_complex && !is_real) *number = as_complex;
    return is_real || is_complex;
}

/* Only "inf", "nan", "true" and "false" open with a letter. "i" is a number only among numbers. */
bool cli_is_number(const cli_cell *cell) {
    if (!cli_size(cell->text)) return false;
    const uint8_t first = *cell->text.at;
    if (first == '#' || (isalpha(first) && (cli_size(cell->text) == 1 || !strchr("intf", tolower(first)))))
        return false;
    return cli_read_cell(cell, '.', &(cli_number){0}) || cli_read_cell(cell, ',', &(cli_number){0});
}

cli_cell_kind cli_classify(const cli_cell *cell) {
    const cli_text text = cell->text;
    if (!cli_size(text)) return CLI_CELL_EMPTY;
    if (cli_is_number(cell)) return CLI_CELL_NUMBER;
    if (cli_is_word(text, "na|n/a|<na>|null|none|-|--|?|.") || matches_hash(text, &error_value))
        return CLI_CELL_MISSING;
    if (isalpha((uint8_t)*text.at) || !strpbrk(CLI_QUOTE(text), "0123456789")) return CLI_CELL_TEXT;
    const bool is_date = cli_size(text) >= 8 && cli_matches(text, &date);
    return is_date || cli_matches(text, &label) ? CLI_CELL_TEXT : CLI_CELL_DAMAGED;
}

bool cli_may_be_data(cli_text text, cli_text neighbour) {
    const bool repeats =
        cli_size(text) && cli_size(text) == cli_size(neighbour) && !memcmp(text.at, neighbour.at, cli_size(text));
    return !cli_matches(text, &opens_with_date) && (repeats || cli_matches(text, &numeral));
}
