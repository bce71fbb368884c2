#include "formats/cells.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum { LONGEST_NUMBER = 1536 };

const char *cli_error_word_end(const char *at, const char *end) {
    if (end - at < 3 || *at != '#' || (isascii(at[1]) && !isupper(at[1]) && at[1] != '#')) return NULL;
    for (; at < end && !cli_is_one_of(*at, ",;| \t\r\n"); at++)
        if (islower((unsigned char)*at)) return NULL;
    return at;
}

/* In every language, most error values hold one of "/!?". "####" is a number that is too wide for its column. */
static bool is_error_value(const char *at, const char *end) {
    const char *stop = cli_error_word_end(at, end);
    if (!stop || at[1] == '#') return stop && cli_opens_with(at, stop, "###") && stop[-1] == '#';
    return memchr(at, '/', (size_t)(stop - at)) || cli_is_one_of(stop[-1], "!?") ||
           cli_cell_is(&(cli_cell){.start = at, .end = stop}, "#NV");
}

/* An error value that a number follows opens a row. Less certain lines are comments, which doubts.c looks at again. */
static bool is_comment(const char *at, const char *end) {
    if (*at != '#') return *at == '%' || cli_opens_with(at, end, "//") || cli_opens_with(at, end, "```");
    if (!is_error_value(at, end)) return !(at + 1 < end && cli_is_one_of(at[1], ",;"));
    const char *next = cli_error_word_end(at, end);
    if (at[1] == '#') return next == end || !cli_is_one_of(*next, ",;\t");
    while (next < end && cli_is_one_of(*next, ",;| \t\"")) next++;
    return next == end || cli_is_newline(*next) || isalpha((unsigned char)*next);
}

bool cli_next_row(cli_cells *cells) {
    for (cli_cursor *cursor = &cells->cursor; cursor->at < cursor->end; cli_next_line(cursor)) {
        const char *at = cursor->at;
        while (at < cursor->end && cli_is_blank(*at)) at++;
        if (at == cursor->end || cli_is_newline(*at) || *at == '\x1a') continue;
        if (!is_comment(at, cursor->end)) return cells->in_row = true;
        cells->last_comment_line = cursor->line;
    }
    return false;
}

static bool is_delimiter(const cli_cells *cells, char c) {
    return c == cells->delimiter || (cells->delimiter == ' ' && c == '\t');
}

static const char *skip_padding(const cli_cells *cells, const char *at) {
    while (at < cells->cursor.end && cli_is_blank(*at) && (*at != cells->delimiter || *at == ' ')) at++;
    return at;
}

/* Whether a comment starts at `at`, which follows a number and a blank. */
static bool is_trailing_comment(const cli_cells *cells, const char *at) {
    return at < cells->cursor.end && *at == '#' && cli_is_blank(at[-1]) &&
           (cells->delimiter != ' ' || !is_error_value(at, cells->cursor.end) || at[1] == '#');
}

static bool ends_line(const cli_cells *cells, const char *at) {
    return at == cells->cursor.end || cli_is_newline(*at) || *at == '\x1a';
}

/* Takes a quoted cell and returns where it stops; NULL if the quotes do not enclose a whole cell. Only double quotes
 * may span lines, and only in text: a stray quote before a number must not swallow rows. */
static const char *take_quoted(cli_cells *cells, const char *open, cli_cell *cell) {
    const char *end = cells->cursor.end, *close = open + 1;
    const bool may_span = *open == '"' && close < end && !cli_is_one_of(*close, "0123456789+-.");
    long long lines = 0;
    for (; close < end; close++) {
        if (*close == *open && (close + 1 == end || close[1] != *open)) break;
        if (cli_is_newline(*close) && (!may_span || lines > 8)) return NULL;
        lines += *close == '\n' || (*close == '\r' && !cli_opens_with(close, end, "\r\n"));
        close += *close == *open;
    }
    if (close == end) return NULL;
    const char *stop = cells->delimiter == ' ' ? close + 1 : skip_padding(cells, close + 1);
    if (!ends_line(cells, stop) && !is_delimiter(cells, *stop) && !is_trailing_comment(cells, stop)) return NULL;
    *cell = (cli_cell){open + 1, close, .quoted = true, .accounting = cells->accounting};
    cells->cursor.line += lines;
    return stop;
}

/* Whether the space at `at` is inside a complex number, as Julia and MATLAB print it: "1.5 + 2im". */
static bool precedes_imaginary_part(const cli_cells *cells, const char *at) {
    if (cells->cursor.end - at < 5 || !cli_is_one_of(at[1], "+-") || at[2] != ' ') return false;
    const char *stop = at + 3;
    while (!ends_line(cells, stop) && !cli_is_blank(*stop)) stop++;
    return cli_is_digit(at[-1]) && cli_is_digit(at[3]) && cli_is_one_of(stop[-1], "ijm");
}

static const char *take_plain(const cli_cells *cells, const char *start, cli_cell *cell) {
    const char *stop = start;
    for (; stop < cells->cursor.end; stop++) {
        if (*stop > '#' && *stop != cells->delimiter) continue;
        if (ends_line(cells, stop)) break;
        if (*stop == ' ' && stop > start && precedes_imaginary_part(cells, stop)) stop += 3;
        if (is_delimiter(cells, *stop)) break;
        if (stop > start && is_trailing_comment(cells, stop) && cli_is_one_of(*start, "0123456789+-.")) break;
    }
    *cell = (cli_cell){start, stop, .accounting = cells->accounting, .beside_commas = cells->delimiter == ','};
    return stop;
}

bool cli_next_cell(cli_cells *cells, cli_cell *cell) {
    if (!cells->in_row) return false;
    cli_cursor *cursor = &cells->cursor;
    const char *start = skip_padding(cells, cursor->at), *stop = NULL;
    if (start < cursor->end && (*start == '"' || *start == '\'')) stop = take_quoted(cells, start, cell);
    if (!stop) stop = take_plain(cells, start, cell);
    while (cell->start < cell->end && cli_is_blank(*cell->start)) cell->start++;
    while (cell->start < cell->end && cli_is_blank(cell->end[-1])) cell->end--;

    if (cells->delimiter == ' ') stop = skip_padding(cells, stop);
    cells->in_row = !ends_line(cells, stop) && !is_trailing_comment(cells, stop);
    cursor->at = stop + (cells->in_row && cells->delimiter != ' ');
    if (!cells->in_row) cli_next_line(cursor);
    return true;
}

bool cli_cell_is(const cli_cell *cell, const char *words) {
    for (const char *word = words; *word; word += *word == '|') {
        const size_t length = strcspn(word, "|");
        if (length == (size_t)(cell->end - cell->start) && !strncasecmp(cell->start, word, length)) return true;
        word += length;
    }
    return false;
}

/* Copies a cell with typographic characters made plain, and returns the length, or -1 if it is too long. */
static int normalise(const cli_cell *cell, char *text) {
    static const struct {
        const char *from, *to;
    } plain[] = {
        {"\xe2\x88\x92", "-"}, {"\xe2\x80\x93", "-"},                                       /* minus sign, en dash */
        {"\xc2\xa0", " "},     {"\xe2\x80\xaf", " "}, {"\xe2\x80\x89", " "}, {"\xa0", " "}, /* fixed spaces */
        {"\xe2\x80\x99", "'"}, {"\xe2\x80\x8b", ""},  {"\xef\xbb\xbf", ""}, /* apostrophe, zero widths */
    };
    enum { COUNT = sizeof plain / sizeof *plain };
    if (cell->end - cell->start >= LONGEST_NUMBER) return -1;
    int length = 0;
    for (const char *at = cell->start; at < cell->end;) {
        int i = *at & 0x80 ? 0 : COUNT;
        while (i < COUNT && !cli_opens_with(at, cell->end, plain[i].from)) i++;
        const char c = *(i < COUNT ? plain[i].to : at);
        if ((c || i == COUNT) && (length || c != ' ')) text[length++] = c;
        at += i < COUNT ? strlen(plain[i].from) : 1;
    }
    while (length && text[length - 1] == ' ') length--;
    text[length] = '\0';
    return length;
}

/* Reads "1,234,567.5", if the separators stand at every third digit, or a number without any. Changes the text. */
static bool read_grouped(char *text, char *end, char mark, const char *separators, cli_number *number) {
    char *at = text + cli_is_one_of(*text, "+-");
    const size_t leading = strspn(at, "0123456789");
    const char separator = at[leading];
    bool grouped = false;
    if (leading >= 1 && leading <= 3 && *at != '0' && cli_is_one_of(separator, separators)) {
        for (at += leading; *at == separator && strspn(at + 1, "0123456789") == 3; at += 3, grouped = true)
            memmove(at, at + 1, (size_t)(end-- - at));
        if (cli_is_one_of(*at, "eEdDqQ")) return false;
    }
    const bool read = cli_scan_number(text, end, mark, number) == end;
    number->grouped = grouped;
    return read;
}

/* "1+2j", "1.5 - 2im", "3+i" and "2i"; or "1,2" from between brackets, as Octave and Fortran write it. */
static bool read_complex(char *text, const char *end, char mark, bool bracketed, cli_number *number) {
    const char *unit = end;
    while (unit > text && cli_is_one_of(unit[-1], "ijmI*")) unit--;
    const bool is_pair = unit == end;
    const bool is_name = !strcmp(unit, "I") && !strpbrk(text, "+-"); /* as "2I" is, and "1+2I" is not */
    if (is_pair ? !bracketed : is_name || !cli_cell_is(&(cli_cell){.start = unit, .end = end}, "i|j|im|*im|*i"))
        return false;
    for (char *at = text + 1; at < unit && end[-1] == 'm'; at++)
        if (*at == 'f' && cli_is_digit(at[-1])) *at = 'e'; /* Julia's Float32 */
    cli_number imag = {.real = 1};
    const char *at = cli_scan_number(text, unit, mark, number);
    if (is_pair && (!at || at == end)) return false;
    if (at == unit) {
        imag = *number;
        *number = (cli_number){0};
    } else if (strcmp(text, "i") != 0) {
        at = at ? at + strspn(at, " ") : text;
        if (!cli_is_one_of(*at, is_pair ? "," : "+-")) return false;
        const char *digits = at + 1 + strspn(at + 1, " ");
        if ((is_pair || digits < unit) && cli_scan_number(digits, unit, mark, &imag) != unit) return false;
        if (*at == '-') imag.real = -imag.real;
    }
    number->imag = imag.real;
    number->overflowed |= imag.overflowed;
    number->unusual = is_pair || unit == text;
    return number->is_complex = true;
}

bool cli_read_cell(const cli_cell *cell, char mark, cli_number *number) {
    if (cli_scan_number(cell->start, cell->end, mark, number) == cell->end) return true;
    if (cli_cell_is(cell, "true|false")) {
        const bool truth = cli_cell_is(cell, "true");
        *number = (cli_number){.real = truth, .whole = truth, .is_whole = true};
        return true;
    }
    char text[LONGEST_NUMBER];
    const int length = normalise(cell, text);
    if (length <= 0) return false;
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

bool cli_may_be_number(const cli_cell *cell) {
    const cli_excerpt_text excerpt = cli_excerpt(cell->start, cell->end);
    const char *text = excerpt.text, *digit = strpbrk(text, "0123456789");
    int date_length = 0;
    if (!digit) return !strcmp(text, "i");
    sscanf(text, "%*[0-9]%*1[-/.]%*[0-9]%*1[-/.]%*[0-9]%n", &date_length);
    bool has_fraction = false;
    for (const char *at = digit + 1; *at; at++)
        has_fraction |= cli_is_one_of(*at, ".,") && cli_is_digit(at[-1]) && cli_is_digit(at[1]);
    while (text < digit && !isalpha((unsigned char)*text)) text++;
    return !date_length && (text == digit || has_fraction || strchr(text, '$'));
}

/* Dates, times and ranges such as "10-19" are labels. Other digits without a letter were meant as a number. */
static bool is_damaged(const cli_cell *cell) {
    int digits = 0, inner_points = 0, foreign_bytes = 0;
    for (const char *at = cell->start; at < cell->end; at++) {
        const bool inner = at > cell->start && at + 1 < cell->end && cli_is_digit(at[-1]) && cli_is_digit(at[1]);
        if (isalpha((unsigned char)*at) || (inner && cli_is_one_of(*at, "-/:"))) return false;
        digits += cli_is_digit(*at);
        inner_points += inner && *at == '.';
        foreign_bytes += (*at & 0x80) != 0;
    }
    const bool dotted_date = inner_points == 2 && digits >= 6 && digits + 2 == cell->end - cell->start;
    return digits && !dotted_date && foreign_bytes <= 5; /* a currency sign and a fixed space */
}

cli_cell_kind cli_classify(const cli_cell *cell) {
    cli_number number;
    if (cell->start == cell->end) return CLI_CELL_EMPTY;
    if (cell->end - cell->start == 1 && *cell->start == 'i') return CLI_CELL_TEXT; /* a number only among numbers */
    if (cli_read_cell(cell, '.', &number) || cli_read_cell(cell, ',', &number)) return CLI_CELL_NUMBER;
    if (cli_cell_is(cell, "na|n/a|<na>|null|none|-|--|?|.") || is_error_value(cell->start, cell->end))
        return CLI_CELL_MISSING;
    return is_damaged(cell) ? CLI_CELL_DAMAGED : CLI_CELL_TEXT;
}
