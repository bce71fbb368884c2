/* wgmma. Each warp of a warpgroup computes its own 16 rows, and reads shared memory through matrix descriptors. */
#include "explain/ptx/warps.h"

enum { WARP_ROWS = 16, PIECE_BYTES = 16, ATOM_ROWS = 8 };

typedef struct {
    uint64_t start, leading, stride; /* in bytes */
    int span;                        /* of the swizzle; 16 without one */
    bool is_k_major;
} layout;

static layout read_descriptor(const ptx_instruction *in, uint64_t descriptor, bool is_k_major) {
    static const int spans[] = {PIECE_BYTES, 128, 64, 32};
    if (descriptor >> 49 & 7) ptx_refuse(in); /* a base offset */
    return (layout){(descriptor & 0x3fff) << 4, (descriptor >> 16 & 0x3fff) << 4, (descriptor >> 32 & 0x3fff) << 4,
                    spans[descriptor >> 62], is_k_major};
}

/* Memory is made of atoms of 8 rows of `span` bytes. This is the piece `byte` bytes into row `row`, where a K-major
 * operand has a row for each of its lines, and an MN-major one for each k. */
static uint64_t address_of(const layout *own, int row, int byte) {
    const bool swaps = !own->is_k_major && own->span == PIECE_BYTES;
    const uint64_t down = swaps ? own->leading : own->stride, along = swaps ? own->stride : own->leading;
    const uint64_t plain = own->start + (uint64_t)(row / ATOM_ROWS) * down + (uint64_t)(byte / own->span) * along +
                           (uint64_t)(row % ATOM_ROWS * own->span + byte % own->span);
    return PTX_SHARED_WINDOW | ptx_swizzle(plain, own->span);
}

static void read_shared(const ptx_warp *warp, const ptx_instruction *in, layout own, ptx_type type, int first,
                        int lines, ptx_row *to) {
    const int bytes = type.bits / 8, count = PIECE_BYTES / bytes;
    const explain_touch touch = {ptx_rank(warp, 0), .bytes = PIECE_BYTES, .agency = EXPLAIN_BY_WGMMA};
    const float *narrow = ptx_narrow_values(type);
    if (in->k % count || (!own.is_k_major && lines % count)) ptx_refuse(in);
    for (int line = 0; line < lines; line += own.is_k_major ? 1 : count) {
        for (int k = 0; k < in->k; k += own.is_k_major ? count : 1) {
            const uint64_t address = own.is_k_major ? address_of(&own, first + line, k * bytes)
                                                    : address_of(&own, k, (first + line) * bytes);
            const char *piece = ptx_touch_run(warp, in, address, touch, EXPLAIN_WGMMA);
            uint64_t words[2] = {0};
            if (piece) memcpy(words, piece, sizeof words);
            for (int i = 0; i < count; i++)
                *(own.is_k_major ? &to[k + i][line] : &to[k][line + i]) =
                    ptx_factor(words[i * bytes / 8] >> i * type.bits % 64, type, narrow);
        }
    }
}

/* D, A, B, whether to add to D, and for floats the signs of A and B; then for 16 bits whether each of them that is in
 * shared memory is MN-major. */
PTX_HANDLER(multiply) {
    if (!ptx_gather(warp, lanes, ~0u)) return;
    if (in->types[1].bits < 8 || in->types[2].bits < 8 || in->m != 64) ptx_refuse(in);
    const bool a_is_shared = in->operands[1].count == 1, has_signs = in->operand_count > 5,
               has_majors = in->operand_count > 6;
    const int top = warp->index % (machine.block_ranks / EXPLAIN_WARP) % PTX_WARPGROUP_WARPS * WARP_ROWS;
    ptx_product *product = ptx_start_product(in, WARP_ROWS);
    if (a_is_shared)
        read_shared(warp, in, read_descriptor(in, OPERAND(1)[0], !has_majors || !OPERAND(6)[0]), in->types[1], top,
                    WARP_ROWS, product->a);
    else
        ptx_read_factor(warp, in, 1, in->types[1], WARP_ROWS, product->a);
    read_shared(warp, in, read_descriptor(in, OPERAND(2)[0], !has_majors || !OPERAND(6 + a_is_shared)[0]), in->types[2],
                0, in->n, product->b);
    explain_end_runs();
    warp->wgmma_where = ptx_locate(), warp->wgmma_time = explain_mark_time();
    for (int i = 0; has_signs && (OPERAND(4)[0] ^ OPERAND(5)[0]) & 2 && i < in->k * WARP_ROWS; i++)
        product->a[i / WARP_ROWS][i % WARP_ROWS] *= -1;
    if (OPERAND(3)[0] & 1)
        ptx_move_sums(warp, in, 0, in->types[0], product, false);
    else
        memset(product->sums, 0, WARP_ROWS * sizeof *product->sums);
    ptx_multiply(product);
    ptx_move_sums(warp, in, 0, in->types[0], product, true);
}

const ptx_opcode ptx_wgmma_opcodes[] = {{"wgmma.mma_async", multiply}, {0}};
