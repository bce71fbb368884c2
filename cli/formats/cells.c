#include "formats/cells.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NUMBER = 1536 };

static bool opens_with(const char *at, const char *end, const char *text) {
    const size_t length = strlen(text);
    return (size_t)(end - at) >= length && !memcmp(at, text, length);
}

static bool is_one_of(char c, const char *set) { return c && strchr(set, c); }

/* A spreadsheet's error values open with '#' too, and a row that starts with one must not vanish. */
static bool is_error_value(const char *at, const char *end) {
    static const char *const errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",  "#NAME?", "#NUM!",
                                         "#NULL!", "#SPILL!", "#NV",     "#WERT!", "#ZAHL!"};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (opens_with(at, end, errors[i])) return true;
    const char *after = at;
    while (after < end && *after == '#') after++;
    return after - at >= 3 && after < end && is_one_of(*after, ",;\t"); /* a column too narrow for its number */
}

static bool is_comment(const char *at, const char *end) {
    if (*at == '#') return !is_error_value(at, end) && !(at + 1 < end && is_one_of(at[1], ",;"));
    return *at == '%' || (!cli_is_digit(*at) && (opens_with(at, end, "//") || opens_with(at, end, "```")));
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
    return at < cells->cursor.end && *at == '#' && cli_is_blank(at[-1]) && !is_error_value(at, cells->cursor.end);
}

static bool ends_line(const cli_cells *cells, const char *at) {
    return at == cells->cursor.end || cli_is_newline(*at) || *at == '\x1a';
}

/* Takes a quoted cell and returns where it stops; NULL if the quotes do not enclose a whole cell. Only double quotes
 * may span lines, and only in text: a stray quote before a number must not swallow rows. */
static const char *take_quoted(cli_cells *cells, const char *open, cli_cell *cell) {
    const char *end = cells->cursor.end, *close = open + 1;
    const bool may_span = *open == '"' && close < end && !is_one_of(*close, "0123456789+-.");
    long long lines = 0;
    for (; close < end; close++) {
        if (*close == *open && (close + 1 == end || close[1] != *open)) break;
        if (cli_is_newline(*close) && (!may_span || lines > 8)) return NULL;
        lines += *close == '\n' || (*close == '\r' && !opens_with(close, end, "\r\n"));
        close += *close == *open;
    }
    if (close == end) return NULL;
    const char *stop = cells->delimiter == ' ' ? close + 1 : skip_padding(cells, close + 1);
    if (!ends_line(cells, stop) && !is_delimiter(cells, *stop) && !is_trailing_comment(cells, stop)) return NULL;
    *cell = (cli_cell){open + 1, close, true, false};
    cells->cursor.line += lines;
    return stop;
}

static const char *take_plain(const cli_cells *cells, const char *start, cli_cell *cell) {
    const char *stop = start;
    while (!ends_line(cells, stop) && !is_delimiter(cells, *stop)) {
        if (*stop == '#' && stop > start && is_one_of(*start, "0123456789+-.") && is_trailing_comment(cells, stop))
            break;
        stop++;
    }
    *cell = (cli_cell){start, stop, false, cells->delimiter == ','};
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
        while (i < COUNT && !opens_with(at, cell->end, plain[i].from)) i++;
        const char c = *(i < COUNT ? plain[i].to : at);
        if ((c || i == COUNT) && (length || c != ' ')) text[length++] = c;
        at += i < COUNT ? strlen(plain[i].from) : 1;
    }
    while (length && text[length - 1] == ' ') length--;
    text[length] = '\0';
    return length;
}

/* Removes the separators from "1,234,567.5" if they stand at every third digit, and returns how many there were. */
static int remove_groups(char *text, int length, const char *separators) {
    char *at = text + is_one_of(*text, "+-");
    const size_t leading = strspn(at, "0123456789");
    const char separator = at[leading];
    if (leading < 1 || leading > 3 || *at == '0' || !is_one_of(separator, separators)) return 0;
    int count = 0;
    for (at += leading; *at == separator && strspn(at + 1, "0123456789") == 3; at += 3, count++)
        memmove(at, at + 1, (size_t)(text + length - at));
    return is_one_of(*at, "eEdDqQ") ? -1 : count;
}

/* "1+2j" and "1+2i", or "(1,2)" as Octave and Fortran write it. NumPy has written "1+-2j" too. */
static bool read_complex(const char *at, const char *end, char mark, cli_number *number) {
    const bool bracketed = end - at > 2 && *at == '(' && end[-1] == ')';
    at += bracketed;
    end -= bracketed;
    cli_number first, second;
    at = cli_scan_number(at, end, mark, &first);
    if (!at || at == end) return false;
    *number = (cli_number){.imag = first.real, .is_complex = true, .overflowed = first.overflowed};
    if (at + 1 == end) return is_one_of(*at, "ij");
    const bool pair = bracketed && *at == ',';
    if (!pair && !(is_one_of(*at, "+-") && is_one_of(end[-1], "ij"))) return false;
    at += pair || opens_with(at, end, "+-");
    end -= !pair;
    if (cli_scan_number(at, end, mark, &second) != end) return false;
    *number = first;
    number->imag = second.real;
    number->is_complex = true;
    number->overflowed |= second.overflowed;
    return true;
}

bool cli_read_cell(const cli_cell *cell, char mark, cli_number *number, bool *grouped) {
    *grouped = false;
    if (cli_scan_number(cell->start, cell->end, mark, number) == cell->end) return true;
    if (cli_cell_is(cell, "true|false")) {
        const bool truth = cli_cell_is(cell, "true");
        *number = (cli_number){.real = truth, .whole = truth, .is_whole = true};
        return true;
    }
    char text[LONGEST_NUMBER];
    const int length = normalise(cell, text);
    if (length <= 0) return false;
    if (read_complex(text, text + length, mark, number)) return true;
    const int groups = cell->beside_commas ? 0 : remove_groups(text, length, mark == ',' ? ". '" : ", '");
    *grouped = groups > 0;
    return groups >= 0 && cli_scan_number(text, text + length - groups, mark, number) == text + length - groups;
}

/* Dates, times and ranges such as "10-19" are labels. Other digits without a letter were meant as a number. */
static bool is_damaged(const cli_cell *cell) {
    int digits = 0, inner_points = 0, foreign_bytes = 0;
    for (const char *at = cell->start; at < cell->end; at++) {
        const bool inner = at > cell->start && at + 1 < cell->end && cli_is_digit(at[-1]) && cli_is_digit(at[1]);
        if (isalpha((unsigned char)*at) || (inner && is_one_of(*at, "-/:"))) return false;
        digits += cli_is_digit(*at);
        inner_points += inner && *at == '.';
        foreign_bytes += (*at & 0x80) != 0;
    }
    const bool dotted_date = inner_points == 2 && digits >= 6 && digits + 2 == cell->end - cell->start;
    return digits && !dotted_date && foreign_bytes <= 5; /* a currency sign and a fixed space */
}

cli_cell_kind cli_classify(const cli_cell *cell) {
    cli_number number;
    bool grouped;
    if (cell->start == cell->end) return CLI_CELL_EMPTY;
    if (cli_read_cell(cell, '.', &number, &grouped) || cli_read_cell(cell, ',', &number, &grouped))
        return CLI_CELL_NUMBER;
    if (cli_cell_is(cell, "na|n/a|<na>|null|none|-|--|?|.") || is_error_value(cell->start, cell->end) ||
        opens_with(cell->start, cell->end, "###"))
        return CLI_CELL_MISSING;
    return is_damaged(cell) ? CLI_CELL_DAMAGED : CLI_CELL_TEXT;
}
