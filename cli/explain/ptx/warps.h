/* The running of decoded PTX.
 *
 *     start.c     the launch           warps.c      lanes, jumps and turns     arithmetic.c, convert.c   one lane's
 * values access.c    loads and stores     exchange.c   shuffles and votes         barriers.c   barriers and mbarriers
 *     copies.c    cp.async             tma.c        bulk and tensor copies     matrices.c, wgmma.c   tensor cores
 *
 * Asynchronous work is done at once. That it may be later on a GPU is left to the machine's clocks, which see it as
 * unordered until a wait retires it. */
#ifndef EXPLAIN_WARPS_H
#define EXPLAIN_WARPS_H

#include "explain/model/numbers.h"
#include "explain/ptx/program.h"

enum { PTX_GROUPS_IN_FLIGHT = 64, PTX_WARPGROUP_WARPS = 4 };

/* When each lane committed its latest groups of one kind of asynchronous work. */
typedef struct {
    unsigned counts[EXPLAIN_WARP];
    uint32_t times[EXPLAIN_WARP][PTX_GROUPS_IN_FLIGHT];
} ptx_queue;

struct ptx_warp {
    int index, block; /* in the cluster */
    unsigned alive;
    unsigned group;   /* the lanes at the running instruction, whether or not its guard holds for them */
    unsigned stalled; /* these try their instruction again in the warp's next turn */
    int pcs[EXPLAIN_WARP];
    uint64_t (*registers)[EXPLAIN_WARP];
    char *locals;
    bool has_polled;   /* since its last backward jump, it has read memory that another warp may be about to change */
    bool is_impatient; /* no warp can go on, so a wait that may fail is to fail */
    bool is_at_barrier;
    unsigned barrier_phase, cluster_phase;
    explain_where wgmma_where;
    uint32_t wgmma_time; /* of its latest wgmma, if that is still in flight; else 0 */
    ptx_queue queues[EXPLAIN_BY_MBARRIER];
};

/* An opcode, or the start of one up to a dot. A table ends with a NULL name. */
typedef struct {
    const char *name;
    ptx_handler *run;
} ptx_opcode;

extern const ptx_opcode ptx_jump_opcodes[], ptx_integer_opcodes[], ptx_float_opcodes[], ptx_convert_opcodes[],
    ptx_access_opcodes[], ptx_exchange_opcodes[], ptx_barrier_opcodes[], ptx_copy_opcodes[], ptx_tma_opcodes[],
    ptx_matrix_opcodes[], ptx_wgmma_opcodes[];

#define PTX_HANDLER(name) static void name(ptx_warp *warp, const ptx_instruction *in, unsigned lanes)

static inline uint64_t *ptx_slot(const ptx_warp *warp, int slot) {
    return slot < 0 ? ptx.constants[~slot] : warp->registers[slot];
}

/* The lanes of an instruction's i-th operand, and of item j of that. */
#define OPERAND(i) ptx_slot(warp, in->operands[i].slots[0])
#define ITEM(i, j) ptx_slot(warp, in->operands[i].slots[j])

static inline uint64_t ptx_low_bits(uint64_t value, int bits) {
    return bits >= 64 ? value : value & (((uint64_t)1 << bits) - 1);
}

/* To 64 bits, with the type's sign. */
static inline uint64_t ptx_extend(uint64_t value, ptx_type type) {
    const int spare = (64 - (type.bits << type.is_pair)) & 63;
    return type.scalar == EXPLAIN_SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

static inline double ptx_real(uint64_t bits, ptx_type type) {
    if (type.bits != 32) return explain_decode(type.scalar, type.bits / 8, bits);
    const union {
        uint32_t bits;
        float real;
    } number = {(uint32_t)bits};
    return number.real;
}

static inline int ptx_rank(const ptx_warp *warp, unsigned lane) { return warp->index * EXPLAIN_WARP + (int)lane; }

/* ---- warps.c ---- */

extern uint64_t ptx_events; /* counts what could end another warp's wait */
extern ptx_warp *ptx_warps;

explain_where ptx_locate(void);
void ptx_run_cluster(void);

/* Whether the lanes of `mask` that still live are all here. If not, `lanes` stall. */
bool ptx_gather(ptx_warp *warp, unsigned lanes, unsigned mask);

__attribute__((noreturn, format(printf, 4, 5))) void ptx_stop(explain_fault_kind kind, const ptx_warp *warp,
                                                              unsigned lane, const char *format, ...);
__attribute__((noreturn)) void ptx_refuse(const ptx_instruction *in);

/* ---- convert.c ---- */

/* Rounds and clamps as the instruction's modifiers say. */
uint64_t ptx_round(double value, ptx_type type, const ptx_instruction *in);

/* ---- access.c ---- */

void ptx_add_shared_regions(void);

/* The generic address in an operand. */
uint64_t ptx_address(const ptx_warp *warp, const ptx_instruction *in, int operand, ptx_space space, unsigned lane);

/* Where a generic address points: into a region, or, with a region of -1, to `data`. */
typedef struct {
    int region, block;
    int64_t offset;
    char *data;
} ptx_place;

ptx_place ptx_find_place(const ptx_warp *warp, unsigned lane, uint64_t address, int bytes);

/* One warp-wide access. */
typedef struct {
    const ptx_warp *warp;
    explain_agency agency;
    explain_warp_access counted;
    ptx_place places[EXPLAIN_WARP];
} ptx_request;

/* Counts it and checks its bounds. Then each lane moves its bytes; a stray one reads zeros, and writes nothing. */
void ptx_open_request(ptx_request *request, const ptx_warp *warp, const ptx_instruction *in, unsigned lanes,
                      const uint64_t *addresses, int bytes, int flags, explain_instruction instruction,
                      const int64_t *partners);
void ptx_read(const ptx_request *request, unsigned lane, void *to);
void ptx_write(const ptx_request *request, unsigned lane, const void *from);

/* A run of bytes that no lane of its own moves, counted at its ideal. Returns its data, or NULL if it strays. Of
 * `touch`, the rank, bytes, flags, agency and mbarrier are used. */
char *ptx_touch_run(const ptx_warp *warp, const ptx_instruction *in, uint64_t address, explain_touch touch,
                    explain_instruction instruction);

/* The result of an atomic or reducing instruction's operation. */
uint64_t ptx_combine(const ptx_instruction *in, ptx_type type, uint64_t old, uint64_t value);

/* ---- barriers.c ---- */

void ptx_reset_barriers(void);

/* The warps of a warpgroup wait for each other, and then each knows what `time` retires of the others' wgmma. */
void ptx_meet_warpgroup(ptx_warp *warp, unsigned lanes, uint32_t time);

int ptx_find_mbarrier(const ptx_warp *warp, unsigned lane, uint64_t address);
explain_words ptx_mbarrier_words(const ptx_warp *warp, const ptx_instruction *in, unsigned lane); /* what it lacks */
void ptx_complete_bytes(int index, int64_t bytes);

/* ---- copies.c ---- */

void ptx_commit(ptx_queue *queue, unsigned lanes);

/* The time before which a queue's work is over if only so many groups are still in flight. */
uint32_t ptx_time_of_wait(const ptx_queue *queue, unsigned lanes, uint64_t in_flight);

/* ---- tma.c ---- */

bool ptx_encode_tensor_map(void *map, const explain_tensor *tensor);

/* Where TMA and wgmma keep the byte of a shared address, in a swizzle of 32, 64 or 128 bytes, or none (16). */
static inline uint64_t ptx_swizzle(uint64_t address, int span) {
    return address ^ (address >> 3 & (uint64_t)(span - 16));
}

/* ---- matrices.c ---- */

enum { PTX_MOST_ROWS = 32, PTX_MOST_COLUMNS = 256, PTX_DEEPEST_K = 64 };

typedef double ptx_row[PTX_MOST_COLUMNS + 8]; /* padded, or all rows would share a few cache sets */

/* One warp's product. A and B both have k as their first index. */
typedef struct {
    int m, n, k;
    ptx_row a[PTX_DEEPEST_K], b[PTX_DEEPEST_K], sums[PTX_MOST_ROWS];
} ptx_product;

ptx_product *ptx_start_product(const ptx_instruction *in, int m);

/* The values of a floating type of 8 or 16 bits, by their bits; NULL for other types. */
static inline const float *ptx_narrow_values(ptx_type type) {
    return type.scalar >= EXPLAIN_FLOAT && type.bits <= 16 ? explain_narrow_values(type.scalar, type.bits / 8) : NULL;
}

/* `narrow` is from ptx_narrow_values. The tensor cores ignore the last 13 bits of a tf32. */
static inline double ptx_factor(uint64_t bits, ptx_type type, const float *narrow) {
    if (narrow) return narrow[bits & ((1u << type.bits) - 1)];
    if (type.scalar >= EXPLAIN_FLOAT) return ptx_real(type.is_tf32 ? bits & ~(uint64_t)0x1fff : bits, type);
    return (double)(int64_t)ptx_extend(bits, type);
}

void ptx_read_factor(const ptx_warp *warp, const ptx_instruction *in, int operand, ptx_type type, int lines,
                     ptx_row *to);
void ptx_move_sums(const ptx_warp *warp, const ptx_instruction *in, int operand, ptx_type type, ptx_product *product,
                   bool to_registers);
void ptx_multiply(ptx_product *product);

#endif
