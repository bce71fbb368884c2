/* The top level of a PTX file. It is first only indexed: a variable or a function is read when the kernel names it, so
 * that the file's other kernels may hold anything. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "explain/ptx/reader.h"

enum { MOST_ITEMS = 1 << 16, MOST_CONSTANTS = 1 << 18, MOST_STATIC_BYTES = 1 << 30 };

typedef struct {
    ptx_lexer start, name; /* `start` is on its state space, .func or .entry */
    bool is_function, is_read;
    int slot;
    ptx_function *function;
} item;

ptx_program ptx;

static item *items;
static int item_count, constant_count, dynamic_slot;
static uint64_t shared_end = PTX_SHARED_SPACING;
static bool is_in_kernel_header;

void *ptx_keep(const void *data, size_t bytes) {
    enum { CHUNK_BYTES = 1 << 20 };
    static char *next;
    static size_t room;
    const size_t whole = (bytes + 16) & -(size_t)16;
    if (!next || whole > room) next = explain_reserve(room = whole + CHUNK_BYTES);
    next += whole, room -= whole;
    return memcpy(next - whole, data, bytes);
}

static int new_constant(uint64_t value) {
    if (constant_count == MOST_CONSTANTS) explain_refuse("the kernel has more than %d constants", MOST_CONSTANTS);
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) ptx.constants[constant_count][lane] = value;
    return ~constant_count++;
}

int ptx_constant(uint64_t value) {
    static int recent[1 << 12];
    int *slot = &recent[value * 0x9e3779b97f4a7c15u >> 52];
    return *slot && ptx.constants[~*slot][0] == value ? *slot : (*slot = new_constant(value));
}

/* ---- Variables ---- */

/* The last name in a mangled symbol, which for a function's own variable is the variable's. */
static void demangle(const ptx_lexer *symbol, char *name, size_t size) {
    const char *end = symbol->text + symbol->length;
    snprintf(name, size, "%.*s", symbol->length, symbol->text);
    for (const char *c = symbol->text; c < end && !strncmp(symbol->text, "_Z", 2); c++) {
        char *word = NULL;
        const long length = isdigit((unsigned char)*c) ? strtol(c, &word, 10) : 0;
        if (length <= 0 || length > end - word) continue;
        const char *rest = word + length;
        if (rest == end || (end - rest <= 2 && (*rest == '_' || *rest == 'E')))
            snprintf(name, size, "%.*s", (int)length, word);
    }
}

/* Arrays are set apart, so that an access past one is not in the next. */
static int place_shared(ptx_variable *variable) {
    if (!variable->bytes && dynamic_slot) return dynamic_slot;
    if (ptx.shared_count == EXPLAIN_MOST_REGIONS)
        explain_refuse("the kernel has more than %d shared arrays", ptx.shared_count);
    variable->address = shared_end;
    ptx.shared[ptx.shared_count++] = *variable;
    if (!variable->bytes) return dynamic_slot = new_constant(0);
    shared_end += ((uint64_t)variable->bytes + PTX_SHARED_SPACING) & -PTX_SHARED_SPACING;
    return ptx_constant(variable->address);
}

static void read_values(ptx_lexer *at, const ptx_variable *variable) {
    const int64_t bytes = variable->type.bits / 8;
    for (int64_t offset = 0; !ptx_is(at, ";");) {
        if (ptx_take(at, "{") || ptx_take(at, "}") || ptx_take(at, ",")) continue;
        if (offset + bytes > variable->bytes) ptx_reject(at, "too many values");
        const uint64_t value = ptx_take_number(at, variable->type);
        memcpy((char *)(uintptr_t)variable->address + offset, &value, (size_t)(bytes < 8 ? bytes : 8));
        offset += bytes;
    }
}

int ptx_declare(ptx_lexer *at, ptx_lexer *name, ptx_variable *variable) {
    const bool is_shared = ptx_is(at, ".shared"),
               is_local = ptx_is(at, ".local") || (ptx_is(at, ".param") && !is_in_kernel_header);
    *variable = (ptx_variable){.bytes = 1};
    for (ptx_advance(at); *at->text == '.' || *at->text == '(' || *at->text == ')' || ptx_is_number(at);
         ptx_advance(at)) {
        if (ptx_is(at, ".v2") || ptx_is(at, ".v4")) variable->bytes = at->text[2] - '0';
        ptx_read_type(at->text + 1, (size_t)at->length - 1, &variable->type);
    }
    if (variable->type.bits < 8) ptx_reject(at, "expected a type");
    variable->bytes *= variable->type.bits / 8 << variable->type.is_pair;
    *name = *at;
    demangle(name, variable->name, sizeof variable->name);
    for (ptx_advance(at); ptx_take(at, "["); ptx_expect(at, "]")) {
        const uint64_t extent = ptx_is(at, "]") ? 0 : ptx_take_number(at, variable->type);
        if (extent > MOST_STATIC_BYTES || (variable->bytes *= (int64_t)extent) > MOST_STATIC_BYTES)
            ptx_reject(at, "the array is too large");
    }
    if (is_shared) return place_shared(variable);
    if (is_local) {
        variable->address = PTX_LOCAL_WINDOW + (uint64_t)ptx.local_bytes;
        if ((ptx.local_bytes += (int)(variable->bytes + 15) & -16) > 512 << 10)
            ptx_reject(at, "a thread has 512 KiB of local memory at most");
        return ptx_constant(variable->address);
    }
    variable->address = (uintptr_t)ptx.statics + ptx.static_bytes;
    if ((ptx.static_bytes += (size_t)(variable->bytes + 127) & -(size_t)128) > MOST_STATIC_BYTES)
        ptx_reject(at, "the file's variables are too large");
    if (ptx_take(at, "=")) read_values(at, variable);
    return ptx_constant(variable->address);
}

static item *find_item(const ptx_lexer *name, bool is_function) {
    for (item *one = items; one < items + item_count; one++)
        if (one->is_function == is_function && ptx_same(&one->name, name)) return one;
    return NULL;
}

bool ptx_find_variable(const ptx_lexer *name, int *slot) {
    item *found = find_item(name, false);
    if (!found) return false;
    if (!found->is_read) found->slot = ptx_declare(&found->start, &found->name, &(ptx_variable){0});
    found->is_read = true;
    *slot = found->slot;
    return true;
}

/* ---- Functions ---- */

static void read_parameters(ptx_lexer *at, ptx_function *function) {
    if (!ptx_take(at, "(")) return;
    for (; !ptx_take(at, ")"); ptx_take(at, ",")) {
        ptx_lexer name;
        if (!ptx_is(at, ".param")) ptx_reject(at, "expected .param");
        if (function->parameter_count == EXPLAIN_MOST_ARGUMENTS) ptx_reject(at, "too many parameters");
        const int slot = ptx_declare(at, &name, &function->parameters[function->parameter_count++]);
        ptx_add_symbol(&name, slot, 0);
    }
}

static explain_dim read_dim(ptx_lexer *at) {
    unsigned extents[3] = {1, 1, 1};
    for (int axis = 0; axis < 3 && (!axis || ptx_take(at, ",")); axis++)
        extents[axis] = (unsigned)ptx_take_number(at, (ptx_type){0});
    return (explain_dim){extents[0], extents[1], extents[2]};
}

/* Callees go first, so that lanes in a call run before those that have passed it by. */
static void read_callees(ptx_lexer at) {
    while (at.length && !ptx_is(&at, "{")) ptx_advance(&at);
    bool is_in_call = false;
    for (int depth = 0; at.length && (depth += ptx_is(&at, "{") - ptx_is(&at, "}")); ptx_advance(&at)) {
        is_in_call = (is_in_call && !ptx_is(&at, ";")) || ptx_is(&at, "call") || ptx_is(&at, "call.uni");
        if (is_in_call) ptx_find_function(&at);
    }
}

static void read_function(item *found) {
    ptx_lexer at = found->start;
    ptx_function *function = found->function;
    read_callees(at);
    is_in_kernel_header = ptx_is(&at, ".entry");
    ptx_advance(&at);
    read_parameters(&at, function);
    function->result_count = function->parameter_count;
    ptx_advance(&at);
    read_parameters(&at, function);
    is_in_kernel_header = false;
    while (at.length && !ptx_is(&at, "{")) {
        explain_dim *limit = ptx_is(&at, ".maxntid")             ? &ptx.most_threads
                             : ptx_is(&at, ".reqntid")           ? &ptx.required_block
                             : ptx_is(&at, ".reqnctapercluster") ? &ptx.cluster
                                                                 : NULL;
        ptx_advance(&at);
        if (limit) *limit = read_dim(&at);
    }
    ptx_read_body(&at, function);
}

const ptx_function *ptx_find_function(const ptx_lexer *name) {
    item *found = find_item(name, true);
    if (!found || found->function) return found ? found->function : NULL;
    found->function = explain_reserve(sizeof *found->function);
    found->function->return_slot = ptx.register_count++;
    read_function(found);
    return found->function;
}

/* ---- The index ---- */

/* Reads up to a ; or to the end of a body. A function without a body is left out. */
static void index_item(ptx_lexer *at) {
    item found = {*at, .is_function = ptx_is(at, ".func") || ptx_is(at, ".entry")};
    int depth = 0;
    for (; at->length; ptx_advance(at)) {
        if (!depth && !found.name.length && (isalpha((unsigned char)*at->text) || strchr("_$%", *at->text)))
            found.name = *at;
        depth += (ptx_is(at, "{") || ptx_is(at, "(")) - (ptx_is(at, "}") || ptx_is(at, ")"));
        if (!depth && (ptx_is(at, ";") || (found.is_function && ptx_is(at, "}")))) break;
    }
    if (item_count < MOST_ITEMS && found.is_function == ptx_is(at, "}")) items[item_count++] = found;
}

bool ptx_next_entry(const char **text, char *name, size_t size) {
    ptx_lexer at = {*text, 0, 1};
    for (ptx_advance(&at); at.length && !ptx_take(&at, ".entry");) ptx_advance(&at);
    snprintf(name, size, "%.*s", at.length, at.text);
    *text = at.text + at.length;
    return at.length;
}

void ptx_read_program(const explain_ptx *source, const char *entry) {
    items = explain_reserve(MOST_ITEMS * sizeof *items);
    ptx.code = explain_reserve(PTX_MOST_INSTRUCTIONS * sizeof *ptx.code);
    ptx.constants = explain_reserve(MOST_CONSTANTS * sizeof *ptx.constants);
    ptx.statics = explain_reserve(MOST_STATIC_BYTES);
    ptx.register_count = PTX_FIRST_REGISTER;
    ptx_lexer at = {source->text, 0, 1};
    for (ptx_advance(&at); at.length; ptx_advance(&at))
        if (ptx_is(&at, ".func") || ptx_is(&at, ".entry") || ptx_is(&at, ".global") || ptx_is(&at, ".const") ||
            ptx_is(&at, ".shared"))
            index_item(&at);
    item *kernel = find_item(&(ptx_lexer){entry, (int)strlen(entry), 0}, true);
    if (!kernel) explain_refuse("the PTX has no whole kernel %s", entry);
    kernel->function = &ptx.kernel;
    read_function(kernel);
    for (int i = 0; i < ptx.shared_count; i++)
        if (!ptx.shared[i].bytes) ptx.shared[i].address = shared_end;
    for (int lane = 0; lane < EXPLAIN_WARP && dynamic_slot; lane++) ptx.constants[~dynamic_slot][lane] = shared_end;
    ptx_set_lines(source);
}
