/* The statements of a function: declarations, labels and instructions, in nested scopes. */
#include <ctype.h>
#include <stdlib.h>

#include "explain/ptx/reader.h"

enum { MOST_SYMBOLS = 1 << 16, MOST_SLOTS = 320, MOST_REGISTERS = 1 << 20, DEEPEST_SCOPE = 64 };

/* With a count, it stands for so many registers whose names end in their numbers. For a label, `slot` is where it
 * stands; for a jump that waits for its label, where the jump does. */
typedef struct {
    ptx_lexer name;
    int slot, count;
} symbol;

typedef struct {
    int count;
    symbol at[MOST_SYMBOLS];
} symbol_stack;

static symbol_stack symbols, labels, jumps;
static int location;
static bool predicates[2 * MOST_REGISTERS + 1];

static void push(symbol_stack *stack, symbol item) {
    if (stack->count == MOST_SYMBOLS) ptx_reject(&item.name, "too many names");
    stack->at[stack->count++] = item;
}

void ptx_add_symbol(const ptx_lexer *name, int slot, int count) { push(&symbols, (symbol){*name, slot, count}); }

/* ---- Operands ---- */

static bool find_special(const ptx_lexer *name, int *slot) {
    static const char *const triples[] = {"%tid",       "%ntid",       "%ctaid",         "%nctaid",
                                          "%clusterid", "%nclusterid", "%cluster_ctaid", "%cluster_nctaid"};
    static const char *const singles[] = {
        "%laneid",      "%warpid",      "%smid",        "%cluster_ctarank", "%cluster_nctarank", "%lanemask_eq",
        "%lanemask_lt", "%lanemask_le", "%lanemask_gt", "%lanemask_ge",     "%dynamic_smem_size"};
    const ptx_lexer stem = {name->text, name->length - 2, 0};
    for (size_t i = 0; i < CLI_COUNT(triples) && stem.length > 0; i++)
        if (ptx_is(&stem, triples[i]) && strchr("xyz", stem.text[stem.length + 1]))
            return *slot = 3 * (int)i + stem.text[stem.length + 1] - 'x', true;
    for (size_t i = 0; i < CLI_COUNT(singles); i++)
        if (ptx_is(name, singles[i])) return *slot = PTX_LANEID + (int)i, true;
    if (!strncmp(name->text, "%clock", 6) || !strncmp(name->text, "%globaltimer", 12))
        return *slot = PTX_CLOCK, ptx.reads_clock = true;
    if (!strncmp(name->text, "%envreg", 7) || ptx_is(name, "%gridid")) return *slot = ptx_constant(0), true;
    if (ptx_is(name, "%nsmid")) return *slot = ptx_constant(EXPLAIN_MULTIPROCESSORS), true;
    if (ptx_is(name, "WARP_SZ")) return *slot = ptx_constant(EXPLAIN_WARP), true;
    return *slot = PTX_SINK, ptx_is(name, "_");
}

static int find_slot(const ptx_lexer *name) {
    for (const symbol *known = symbols.at + symbols.count; known-- > symbols.at;) {
        if (!known->count && ptx_same(&known->name, name)) return known->slot;
        if (!known->count || name->length <= known->name.length ||
            memcmp(name->text, known->name.text, (size_t)known->name.length) != 0)
            continue;
        char *end = NULL;
        const long number = strtol(name->text + known->name.length, &end, 10);
        if (end == name->text + name->length && number < known->count) return known->slot + (int)number;
    }
    int slot = 0;
    if (!find_special(name, &slot) && !ptx_find_variable(name, &slot))
        ptx_reject(name, "this name is not declared, or explain lacks it");
    return slot;
}

static int read_slot(ptx_lexer *at, ptx_type type) {
    if (ptx_is_number(at)) return ptx_constant(ptx_take_number(at, type));
    const int slot = find_slot(at);
    ptx_advance(at);
    return slot;
}

static ptx_operand read_operand(ptx_lexer *at, ptx_type type) {
    int slots[MOST_SLOTS], depth = 0;
    ptx_operand operand = {.is_negated = ptx_take(at, "!")};
    const bool is_address = ptx_is(at, "[");
    do {
        while (ptx_take(at, "[") || ptx_take(at, "{") || ptx_take(at, "(")) depth++;
        if (operand.count == MOST_SLOTS) ptx_reject(at, "the list is too long");
        if (!ptx_is(at, ")")) slots[operand.count++] = read_slot(at, type);
        while (ptx_take(at, "+") || ptx_is(at, "-")) operand.offset += (int64_t)ptx_take_number(at, type);
        while (depth && (ptx_take(at, "]") || ptx_take(at, "}") || ptx_take(at, ")"))) depth--;
    } while (ptx_take(at, "|") || (depth && ptx_take(at, ",")));
    if (!is_address && operand.offset && operand.count) {
        if (slots[0] >= 0) ptx_reject(at, "only a constant can have an offset here");
        slots[0] = ptx_constant(ptx.constants[~slots[0]][0] + (uint64_t)operand.offset);
    }
    operand.is_predicate = operand.count && slots[0] >= 0 && predicates[slots[0]];
    operand.slots = ptx_keep(slots, (size_t)operand.count * sizeof *slots);
    return operand;
}

/* ---- Instructions ---- */

static ptx_instruction *add_instruction(const char *opcode, int length, int ptx_line) {
    if (ptx.count == PTX_MOST_INSTRUCTIONS) explain_refuse("the kernel has more than %d instructions", ptx.count);
    ptx_instruction *in = &ptx.code[ptx.count++];
    char *text = ptx_keep(opcode, (size_t)length + 1);
    text[length] = 0;
    *in = (ptx_instruction){.opcode = text, .location = location, .ptx_line = ptx_line};
    for (size_t i = 0; i < CLI_COUNT(in->slots); i++) in->slots[i] = PTX_SINK;
    ptx_decode(in);
    return in;
}

/* A call's operands are its results and its arguments, each a list. One of a function that the file lacks is decoded
 * as an instruction by that function's name. */
static int read_call(ptx_lexer *at, ptx_instruction *in, ptx_operand *operands) {
    if (ptx_is(at, "(")) operands[0] = read_operand(at, in->types[0]), ptx_expect(at, ",");
    if (!(in->function = ptx_find_function(at))) {
        char *name = ptx_keep(at->text, (size_t)at->length + 1);
        name[at->length] = 0;
        in->opcode = name;
        ptx_decode(in);
    }
    ptx_advance(at);
    if (ptx_take(at, ",")) operands[1] = read_operand(at, in->types[0]);
    while (at->length && !ptx_is(at, ";")) ptx_advance(at);
    if (in->function && (operands[0].count != in->function->result_count ||
                         operands[0].count + operands[1].count != in->function->parameter_count))
        ptx_reject(at, "the call does not match its function");
    return 2;
}

static void read_instruction(ptx_lexer *at, const ptx_function *function) {
    ptx_operand operands[PTX_MOST_OPERANDS] = {0};
    const bool has_guard = ptx_take(at, "@");
    const ptx_operand guard = has_guard ? read_operand(at, (ptx_type){0}) : operands[0];
    if (!isalpha((unsigned char)*at->text)) ptx_reject(at, "expected an instruction");
    ptx_instruction *in = add_instruction(at->text, at->length, at->line);
    if (guard.count) in->has_guard = true, in->is_guard_negated = guard.is_negated, in->guard = guard.slots[0];
    in->function = function;
    ptx_advance(at);
    if (!strncmp(in->opcode, "bra", 3)) {
        push(&jumps, (symbol){*at, ptx.count - 1, 0});
        ptx_advance(at);
    } else if (!strncmp(in->opcode, "call", 4)) {
        in->operand_count = read_call(at, in, operands);
    }
    for (const ptx_type type = in->types[in->types[1].bits > 0]; !ptx_take(at, ";"); ptx_take(at, ",")) {
        if (in->operand_count == PTX_MOST_OPERANDS) ptx_reject(at, "too many operands");
        operands[in->operand_count++] = read_operand(at, type);
    }
    for (int i = 0; i < PTX_MOST_OPERANDS; i++) {
        if (!operands[i].slots) operands[i].slots = &in->slots[CLI_COUNT(in->slots) - 1];
        if (i < (int)CLI_COUNT(in->slots) && operands[i].count) in->slots[i] = operands[i].slots[0];
    }
    in->operands = ptx_keep(operands, sizeof operands);
}

/* ---- Scopes ---- */

static void read_registers(ptx_lexer *at) {
    bool is_predicate = false;
    for (; *at->text == '.'; ptx_advance(at)) is_predicate |= memmem(at->text, (size_t)at->length, ".pred", 5) != NULL;
    do {
        const ptx_lexer name = *at;
        uint64_t count = 0;
        ptx_advance(at);
        if (ptx_take(at, "<")) count = ptx_take_number(at, (ptx_type){0}), ptx_expect(at, ">");
        if (count > MOST_REGISTERS || ptx.register_count > MOST_REGISTERS) ptx_reject(at, "too many registers");
        ptx_add_symbol(&name, ptx.register_count, (int)count);
        for (uint64_t i = 0; i < count || !i; i++) predicates[ptx.register_count++] = is_predicate;
    } while (ptx_take(at, ","));
}

/* Jumps whose labels are not in this scope are left for the next one out. */
static void settle_jumps(int first_jump, int first_label) {
    const int end = jumps.count;
    jumps.count = first_jump;
    for (int jump = first_jump; jump < end; jump++) {
        int label = first_label;
        while (label < labels.count && !ptx_same(&labels.at[label].name, &jumps.at[jump].name)) label++;
        if (label < labels.count)
            ptx.code[jumps.at[jump].slot].target = labels.at[label].slot;
        else
            push(&jumps, jumps.at[jump]);
    }
    labels.count = first_label;
}

static void read_scope(ptx_lexer *at, const ptx_function *function, int depth) {
    const int first_symbol = symbols.count, first_label = labels.count, first_jump = jumps.count;
    if (depth == DEEPEST_SCOPE) ptx_reject(at, "the scopes are nested too deeply");
    for (ptx_expect(at, "{"); !ptx_take(at, "}");) {
        ptx_lexer next = *at;
        ptx_advance(&next);
        if (ptx_take(at, ";")) continue;
        if (ptx_is(at, "{")) {
            read_scope(at, function, depth + 1);
        } else if (ptx_take(at, ".loc")) {
            location = ptx_read_location(at);
        } else if (!strncmp(at->text, ".reg", 4)) {
            read_registers(at);
        } else if (ptx_is(at, ".shared") || ptx_is(at, ".local") || ptx_is(at, ".param")) {
            const int slot = ptx_declare(at, &next, &(ptx_variable){0});
            ptx_add_symbol(&next, slot, 0);
        } else if (*at->text == '.') {
            while (at->length && !ptx_is(at, ";")) ptx_advance(at);
        } else if (ptx_take(&next, ":")) {
            push(&labels, (symbol){*at, ptx.count, 0});
            *at = next;
        } else {
            read_instruction(at, function);
        }
    }
    settle_jumps(first_jump, first_label);
    symbols.count = first_symbol;
}

void ptx_read_body(ptx_lexer *at, ptx_function *function) {
    function->first = ptx.count;
    location = 0;
    read_scope(at, function, 0);
    if (jumps.count) ptx_reject(&jumps.at[0].name, "there is no such label");
    add_instruction("ret", 3, at->line)->function = function;
    symbols.count = 0;
}
