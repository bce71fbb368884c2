/* Splits an opcode at its dots, and finds what runs it. One that is not known is refused only if it is reached. */
#include <ctype.h>
#include <stdlib.h>

#include "explain/ptx/reader.h"
#include "explain/ptx/warps.h"

static bool is(const char *word, size_t length, const char *name) {
    return !strncmp(word, name, length) && !name[length];
}

bool ptx_read_type(const char *word, size_t length, ptx_type *type) {
    static const struct {
        const char *name;
        ptx_type type;
    } named[] = {{"pred", {EXPLAIN_OPAQUE, 1, false, false}},
                 {"bf16", {EXPLAIN_BFLOAT, 16, false, false}},
                 {"tf32", {EXPLAIN_FLOAT, 32, false, true}},
                 {"e4m3", {EXPLAIN_E4M3, 8, false, false}},
                 {"e5m2", {EXPLAIN_E5M2, 8, false, false}}};
    static const char letters[] = {
        [EXPLAIN_OPAQUE] = 'b', [EXPLAIN_SIGNED] = 's', [EXPLAIN_UNSIGNED] = 'u', [EXPLAIN_FLOAT] = 'f'};
    const bool is_pair = length > 2 && !strncmp(word + length - 2, "x2", 2);
    length -= is_pair ? 2 : 0;
    for (size_t i = 0; i < CLI_COUNT(named); i++)
        if (is(word, length, named[i].name)) return *type = named[i].type, type->is_pair = is_pair, true;
    const char *letter = length > 1 ? memchr(letters, *word, sizeof letters) : NULL;
    char *end = NULL;
    const long bits = letter ? strtol(word + 1, &end, 10) : 0;
    if (bits < 1 || bits > 128 || bits & (bits - 1) || end != word + length ||
        (*word == 'f' && (bits < 16 || bits > 64)))
        return false;
    *type = (ptx_type){(uint8_t)(letter - letters), (uint8_t)bits, is_pair, false};
    return true;
}

static void read_shape(const char *word, ptx_instruction *in) {
    char *end = NULL;
    in->m = (int)strtol(word + 1, &end, 10);
    if (*end == 'n') in->n = (int)strtol(end + 1, &end, 10);
    if (*end == 'k') in->k = (int)strtol(end + 1, &end, 10);
}

/* These change what an instruction does in ways that are not modelled. */
static bool is_lacking(const char *word, size_t length) {
    static const char *const lacking[] = {"sp",  "im2col", "pack", "b128",    "b1",   "f4e",         "b4e", "rc8",
                                          "ecl", "ecr",    "rc16", "xorsign", "kind", "block_scale", "rs",  "v8"};
    for (size_t i = 0; i < CLI_COUNT(lacking); i++)
        if (is(word, length, lacking[i])) return true;
    return length > 3 && word[0] == 'e' && word[2] == 'm' && !strchr("45", word[1]);
}

static bool read_modifiers(ptx_instruction *in) {
#define PTX_NAME(name) #name,
    static const char *const names[] = {PTX_MODIFIERS(PTX_NAME)};
    static const char *const spaces[] = {[PTX_GLOBAL] = "global", [PTX_SHARED] = "shared", [PTX_LOCAL] = "local"};
    int type_count = 0, space_count = 0, layout_count = 0;
    in->vector = 1;
    in->has_cache_hint = strstr(in->opcode, "cache_hint");
    for (const char *word = in->opcode; (word = strchr(word, '.'));) {
        const size_t length = strcspn(++word, ".:");
        if (is_lacking(word, length)) return false;
        if (type_count < PTX_MOST_TYPES && ptx_read_type(word, length, &in->types[type_count])) type_count++;
        for (ptx_space space = PTX_GLOBAL; space <= PTX_LOCAL && space_count < 2; space++)
            if (is(word, length, spaces[space])) in->spaces[space_count++] = space;
        for (size_t i = 0; i < CLI_COUNT(names); i++)
            in->modifiers[i] |= *word == *names[i] && is(word, length, names[i]);
        if (length == 2 && strchr("vx", *word) && strchr("124", word[1])) in->vector = word[1] - '0';
        if (*word == 'm' && isdigit((unsigned char)word[1])) read_shape(word, in);
        if (layout_count < 2 && (is(word, length, "row") || is(word, length, "col")))
            in->by_columns[layout_count++] = *word == 'c';
    }
    return true;
}

PTX_HANDLER(refuse) { (void)warp, (void)lanes, ptx_refuse(in); }

/* The longest name that fits wins. Floats and integers share names, and their last type tells them apart. */
void ptx_decode(ptx_instruction *in) {
    const bool is_known = read_modifiers(in), is_float = in->types[in->types[1].bits > 0].scalar >= EXPLAIN_FLOAT;
    const ptx_opcode *const tables[] = {ptx_jump_opcodes,     is_float ? ptx_float_opcodes : ptx_integer_opcodes,
                                        ptx_convert_opcodes,  ptx_access_opcodes,
                                        ptx_exchange_opcodes, ptx_barrier_opcodes,
                                        ptx_copy_opcodes,     ptx_tma_opcodes,
                                        ptx_matrix_opcodes,   ptx_wgmma_opcodes};
    size_t longest = 0;
    in->run = refuse;
    for (size_t table = 0; table < CLI_COUNT(tables) && is_known; table++) {
        for (const ptx_opcode *known = tables[table]; known->name; known++) {
            const size_t length = *known->name == *in->opcode ? strlen(known->name) : 0;
            if (length <= longest || strncmp(in->opcode, known->name, length) != 0 || !strchr(".:", in->opcode[length]))
                continue;
            longest = length;
            in->run = known->run;
            in->jumps = table == 0;
        }
    }
}
