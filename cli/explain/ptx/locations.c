/* Gives each instruction the user's line that it comes from. Each .loc names the one that it was inlined at, and the
 * innermost in a file of the user's wins; but a function of a line or two only wraps an instruction, and is passed
 * over. */
#include "explain/ptx/reader.h"

enum { MOST_LOCATIONS = 1 << 22, MOST_WRAPPER_LINES = 2, MOST_FUNCTIONS = 1 << 14 };

typedef struct {
    int file, line, column;
    int caller; /* a location, or 0 */
    unsigned function;
} location;

static location *locations;
static int location_count = 1;

static location read_place(ptx_lexer *at) {
    location place = {0};
    place.file = (int)(ptx_take_number(at, (ptx_type){0}) % EXPLAIN_MOST_PTX_FILES);
    place.line = (int)ptx_take_number(at, (ptx_type){0});
    place.column = (int)ptx_take_number(at, (ptx_type){0});
    return place;
}

static int add(location place) {
    if (!locations) locations = explain_reserve(MOST_LOCATIONS * sizeof *locations);
    if (location_count == MOST_LOCATIONS) return 0;
    locations[location_count] = place;
    return location_count++;
}

int ptx_read_location(ptx_lexer *at) {
    location place = read_place(at);
    if (!ptx_take(at, ",")) return add(place);
    for (; at->length && !ptx_take(at, "inlined_at"); ptx_advance(at))
        for (int i = 0; i < at->length; i++)
            place.function = (place.function * 31 + (unsigned char)at->text[i]) % MOST_FUNCTIONS;
    const location outer = read_place(at);
    for (place.caller = location_count - 1; place.caller; place.caller--)
        if (!memcmp(&locations[place.caller], &outer, offsetof(location, caller))) break;
    if (!place.caller) place.caller = add(outer);
    return add(place);
}

void ptx_set_lines(const explain_ptx *source) {
    static struct { int first, last; } spans[MOST_FUNCTIONS];
    for (int i = 1; i < location_count; i++) {
        const location *place = &locations[i];
        if (!place->line || !source->files[place->file]) continue;
        if (!spans[place->function].first || place->line < spans[place->function].first)
            spans[place->function].first = place->line;
        if (place->line > spans[place->function].last) spans[place->function].last = place->line;
    }
    for (ptx_instruction *in = ptx.code; in < ptx.code + ptx.count; in++) {
        for (int i = in->location; i; i = locations[i].caller) {
            const location *place = &locations[i];
            if (!place->line || !source->files[place->file]) continue;
            in->file = source->files[place->file] - 1, in->line = place->line;
            if (spans[place->function].last - spans[place->function].first >= MOST_WRAPPER_LINES) break;
        }
        if (!in->line && !source->object) in->line = in->ptx_line;
        if (!in->line && in > ptx.code) in->file = in[-1].file, in->line = in[-1].line;
    }
}
