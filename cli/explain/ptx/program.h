/* One kernel of a PTX file and the functions that it calls, decoded.
 *
 *     module.c   variables and functions    body.c   statements and operands    opcodes.c   names and modifiers
 *     lexer.c    tokens                     locations.c   the user's line of each instruction
 *
 * Every operand is a slot that holds 64 bits for each lane: a register if it is not negative, else a constant. Bits
 * above a value's type may hold anything. */
#ifndef EXPLAIN_PROGRAM_H
#define EXPLAIN_PROGRAM_H

#include "explain/machine/machine.h"
#include "explain/ptx/ptx.h"

/* Generic addresses. Any other is the host's own: in the machine's arena, or in the program's statics. A shared
 * address has 1 + the rank of a block above its offset, or 0 for the thread's own block. */
#define PTX_SHARED_WINDOW ((uint64_t)1 << 56)
#define PTX_LOCAL_WINDOW ((uint64_t)2 << 56)
enum { PTX_BLOCK_SHIFT = 24, PTX_SHARED_SPACING = 1024 };

/* The first registers of each warp. Each of the first eight has an x, a y and a z. */
// clang-format off
enum {
    PTX_TID = 0, PTX_NTID = 3, PTX_CTAID = 6, PTX_NCTAID = 9, PTX_CLUSTERID = 12, PTX_NCLUSTERID = 15,
    PTX_CLUSTER_CTAID = 18, PTX_CLUSTER_NCTAID = 21, PTX_LANEID = 24, PTX_WARPID, PTX_SMID, PTX_CLUSTER_CTARANK,
    PTX_CLUSTER_NCTARANK, PTX_LANEMASK_EQ, PTX_LANEMASK_LT, PTX_LANEMASK_LE, PTX_LANEMASK_GT, PTX_LANEMASK_GE,
    PTX_DYNAMIC_SMEM_SIZE, PTX_CLOCK, PTX_CARRY, PTX_SINK, PTX_FIRST_REGISTER
};

/* The modifiers that matter. Those up to `nan` are comparisons. */
#define PTX_MODIFIERS(X)                                                                                               \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(lo) X(ls) X(hi) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(num)       \
    X(nan) X(and) X(or) X(xor) X(add) X(min) X(max) X(inc) X(dec) X(cas) X(exch) X(popc) X(wide) X(cc) X(sat)          \
    X(satfinite) X(relu) X(NaN) X(ftz) X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(rna) X(to) X(l) X(clamp)        \
    X(shiftamt) X(volatile) X(relaxed) X(acquire) X(release) X(acq_rel) X(gpu) X(sys) X(gl) X(trans) X(parity)         \
    X(noinc) X(expect_tx) X(all) X(any) X(uni) X(ballot) X(up) X(down) X(bfly) X(idx) X(multicast) X(reduce) X(cg)     \
    X(a) X(b) X(finite) X(infinite) X(number) X(notanumber) X(normal) X(proxy) X(mbarrier)
// clang-format on
#define PTX_MODIFIER(name) PTX_IS_##name,
enum { PTX_MODIFIERS(PTX_MODIFIER) PTX_MODIFIER_COUNT };
#define PTX_HAS(instruction, name) ((instruction)->modifiers[PTX_IS_##name])

typedef enum { PTX_GENERIC, PTX_GLOBAL, PTX_SHARED, PTX_LOCAL } ptx_space;

/* `scalar` is as in explain_type, and opaque for plain bits. tf32 is an f32 that `is_tf32`. */
typedef struct {
    uint8_t scalar, bits;
    bool is_pair, is_tf32;
} ptx_type;

/* A list in braces has several slots. So has p|q, and an address with coordinates. */
typedef struct {
    int count, *slots;
    int64_t offset; /* of an address */
    bool is_negated, is_predicate;
} ptx_operand;

typedef struct {
    uint64_t address; /* generic; for a shared variable, within a block */
    int64_t bytes;    /* 0 for dynamic shared memory */
    ptx_type type;
    char name[EXPLAIN_NAME_BYTES];
} ptx_variable;

typedef struct {
    int first;       /* instruction */
    int return_slot; /* holds 1 + where each lane goes on, during a call */
    int parameter_count, result_count;
    ptx_variable parameters[EXPLAIN_MOST_ARGUMENTS]; /* the results first */
} ptx_function;

typedef struct ptx_warp ptx_warp;
typedef struct ptx_instruction ptx_instruction;
typedef void ptx_handler(ptx_warp *warp, const ptx_instruction *in, unsigned lanes);

enum { PTX_MOST_INSTRUCTIONS = 1 << 20, PTX_MOST_OPERANDS = 10, PTX_MOST_TYPES = 5 };

struct ptx_instruction {
    ptx_handler *run;
    bool jumps, has_guard, is_guard_negated, has_cache_hint;
    int guard, operand_count, target;
    int slots[5]; /* the first of each of the first operands, or the sink */
    ptx_type types[PTX_MOST_TYPES];
    ptx_operand *operands;
    ptx_space spaces[2]; /* in the order written */
    int m, n, k;         /* of a matrix instruction */
    int vector;          /* .v2 or .x2; else 1 */
    bool by_columns[2];  /* .row or .col, in the order written */
    bool modifiers[PTX_MODIFIER_COUNT];
    const ptx_function *function; /* that it calls or returns from */
    int location, ptx_line, file, line;
    const char *opcode;
};

typedef struct {
    int count, register_count, local_bytes, shared_count;
    ptx_instruction *code;
    uint64_t (*constants)[EXPLAIN_WARP];
    char *statics; /* the kernel's parameters, and the file's own variables */
    size_t static_bytes;
    ptx_function kernel;
    ptx_variable shared[EXPLAIN_MOST_REGIONS];
    explain_dim most_threads, required_block, cluster; /* zeros if the kernel does not say */
    bool reads_clock;
} ptx_program;

extern ptx_program ptx;

/* The name of the next kernel after `*text`, which moves on; false at the end. */
bool ptx_next_entry(const char **text, char *name, size_t size);

void ptx_read_program(const explain_ptx *source, const char *entry);

#endif
