/* mma.sync, wmma, ldmatrix and their kin. A fragment is a row of 8 x 8 tiles, going down its matrix first; for 32-bit
 * and 8-bit factors a tile is 16 bytes of k. Lane l holds a quarter of line l / 4 of each tile. wmma leaves its layout
 * open, and gets the same one. */
#include <math.h>

#include "explain/ptx/warps.h"

enum { TILE = 8, ROW_BYTES = 16, WORD_BYTES = 4 };

static bool has_whole_warp(ptx_warp *warp, unsigned lanes) {
    if (!ptx_gather(warp, lanes, ~0u)) return false;
    if (lanes != ~0u)
        ptx_stop(EXPLAIN_DIVERGENT_BARRIER, warp, (unsigned)__builtin_ctz(lanes),
                 "uses a matrix instruction, which needs all 32 lanes of its warp");
    return true;
}

/* ---- Products ---- */

ptx_product *ptx_start_product(const ptx_instruction *in, int m) {
    static ptx_product product;
    if (m < TILE || m > PTX_MOST_ROWS || m % TILE || in->n < TILE || in->n > PTX_MOST_COLUMNS || in->n % TILE ||
        in->k < 4 || in->k > PTX_DEEPEST_K)
        ptx_refuse(in);
    machine.trace->uses_tf32 |= in->types[1].is_tf32;
    product.m = m, product.n = in->n, product.k = in->k;
    return &product;
}

static int elements_in_register(ptx_type type) { return type.bits >= 32 ? 1 : 32 / type.bits; }

static int tiles_of_factor(const ptx_instruction *in, int operand, ptx_type type, int lines) {
    const int tiles = type.bits ? lines / TILE * in->k / (4 * elements_in_register(type)) : 0;
    if (!tiles || tiles % (lines / TILE) || in->operands[operand].count < tiles) ptx_refuse(in);
    return tiles;
}

void ptx_read_factor(const ptx_warp *warp, const ptx_instruction *in, int operand, ptx_type type, int lines,
                     ptx_row *to) {
    const float *narrow = ptx_narrow_values(type);
    for (int tile = 0, tiles = tiles_of_factor(in, operand, type, lines), count = elements_in_register(type);
         tile < tiles; tile++) {
        const int top = tile % (lines / TILE) * TILE, start = tile / (lines / TILE) * 4 * count;
        const uint64_t *words = ITEM(operand, tile);
        for (int i = 0; i < count; i++)
            for (int lane = 0; lane < EXPLAIN_WARP; lane++)
                to[start + lane % 4 * count + i][top + lane / 4] =
                    ptx_factor(words[lane] >> i * type.bits, type, narrow);
    }
}

/* Element i of a lane's sums. Two of f16 share a register. */
static void move_sum(const ptx_warp *warp, const ptx_instruction *in, int operand, ptx_type type, int lane, int i,
                     double *sum, bool to_registers) {
    const int count = elements_in_register(type), shift = i % count * type.bits;
    uint64_t *word = &ITEM(operand, i / count)[lane];
    if (!to_registers)
        *sum = ptx_factor(*word >> shift, type, ptx_narrow_values(type));
    else if (type.scalar >= EXPLAIN_FLOAT)
        *word = ptx_low_bits(*word, shift) | explain_encode(type.scalar, type.bits / 8, *sum, EXPLAIN_TO_NEAREST)
                                                 << shift;
    else
        *word = (uint64_t)(int64_t)(PTX_HAS(in, satfinite) ? fmin(fmax(*sum, INT32_MIN), INT32_MAX) : *sum);
}

/* The same for all lanes at once, in the usual type. */
static void move_f32_sums(uint64_t *words, ptx_row *rows, int left, bool to_registers) {
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        double *sum = &rows[lane / 4][left + lane % 4 * 2];
        union {
            uint32_t bits;
            float real;
        } number = {(uint32_t)words[lane]};
        if (to_registers)
            number.real = (float)*sum, words[lane] = number.bits;
        else
            *sum = number.real;
    }
}

void ptx_move_sums(const ptx_warp *warp, const ptx_instruction *in, int operand, ptx_type type, ptx_product *product,
                   bool to_registers) {
    const int down = product->m / TILE, elements = 2 * down * product->n / TILE;
    if (type.bits < 16 || in->operands[operand].count * elements_in_register(type) < elements) ptx_refuse(in);
    const bool is_f32 = type.scalar == EXPLAIN_FLOAT && type.bits == 32;
    for (int i = 0; i < elements; i++) {
        const int top = i / 2 % down * TILE, left = i / 2 / down * TILE + i % 2;
        if (is_f32) move_f32_sums(ITEM(operand, i), &product->sums[top], left, to_registers);
        for (int lane = 0; lane < EXPLAIN_WARP && !is_f32; lane++)
            move_sum(warp, in, operand, type, lane, i, &product->sums[top + lane / 4][left + lane % 4 * 2],
                     to_registers);
    }
}

void ptx_multiply(ptx_product *product) {
    const int m = product->m, n = product->n, k = product->k;
    for (int row = 0; row < m; row++) {
        for (int left = 0; left < n; left += TILE) {
            double sums[TILE];
            memcpy(sums, &product->sums[row][left], sizeof sums);
            for (int i = 0; i < k; i++)
                for (int j = 0; j < TILE; j++) sums[j] += product->a[i][row] * product->b[i][left + j];
            memcpy(&product->sums[row][left], sums, sizeof sums);
        }
    }
    machine.work += (uint64_t)(m * n * k / 16 + m * n + (m + n) * k / 2);
}

/* Volta's m8n8k4 is four products, each by lanes 4q to 4q + 3 and those 16 above them. */
static void multiply_in_quad_pairs(const ptx_warp *warp, const ptx_instruction *in) {
    ptx_product *product = ptx_start_product(in, TILE);
    for (int operand = 0; operand < 4; operand++)
        if (in->operands[operand].count != (operand % 3 ? 2 : in->types[operand].bits / 4)) ptx_refuse(in);
    for (int pass = 0; pass < 8; pass++) {
        const int sums = pass % 2 ? 0 : 3;
        if (pass % 2) ptx_multiply(product);
        for (int member = 0; member < TILE; member++) {
            const int lane = pass / 2 * 4 + member % 4 + member / 4 * 16, half = member & 4;
            for (int i = 0; i < 8 && !(pass % 2); i++) {
                const int side = i / 4, j = i % 4;
                ptx_row *factor = side ? product->b : product->a;
                *(in->by_columns[side] == side ? &factor[j][member] : &factor[member % 4][half + j]) = ptx_factor(
                    ITEM(1 + side, j / 2)[lane] >> j % 2 * 16, in->types[1], ptx_narrow_values(in->types[1]));
            }
            for (int i = 0; i < TILE; i++) {
                double *sum = in->types[sums].bits == 16
                                  ? &product->sums[member][i]
                                  : &product->sums[half + (lane & 1) + (i & 2)][(i & 5) + (lane & 2)];
                move_sum(warp, in, sums, in->types[sums], lane, i, sum, pass % 2);
            }
        }
    }
}

/* The types are D's, A's, B's and C's; wmma in f16 gives only the first and the last. */
PTX_HANDLER(multiply) {
    if (!has_whole_warp(warp, lanes)) return;
    if (in->k == 4 && in->types[1].bits == 16) return multiply_in_quad_pairs(warp, in);
    const bool is_full = in->types[3].bits;
    const ptx_type half = {EXPLAIN_FLOAT, 16, false, false};
    ptx_product *product = ptx_start_product(in, in->m);
    ptx_read_factor(warp, in, 1, is_full ? in->types[1] : half, in->m, product->a);
    ptx_read_factor(warp, in, 2, is_full ? in->types[2] : half, in->n, product->b);
    ptx_move_sums(warp, in, 3, in->types[is_full ? 3 : 1], product, false);
    ptx_multiply(product);
    ptx_move_sums(warp, in, 0, in->types[0], product, true);
}

/* ---- Tiles of 16-byte rows ---- */

typedef uint16_t tile_rows[EXPLAIN_WARP][TILE];

/* PTX declares shared memory as bytes, so only these instructions show how long its rows are. */
static void note_rows(const ptx_request *request, uint64_t row_bytes, int element_bytes) {
    if (request->places[0].region < 0 || request->counted.sites[0] < 0 || row_bytes > EXPLAIN_MOST_SHARED_BYTES) return;
    explain_site *site = &machine.trace->sites[request->counted.sites[0]];
    site->row_bytes = (int)row_bytes;
    site->element_bytes = element_bytes ? element_bytes : 1;
}

/* Between 8 rows and one register. */
static void move_tile(uint16_t (*rows)[TILE], uint64_t *words, bool transposes, bool to_register) {
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        const int line = lane / 4, at = lane % 4 * 2;
        uint16_t *low = transposes ? &rows[at][line] : &rows[line][at], *high = low + (transposes ? TILE : 1);
        if (to_register)
            words[lane] = *low | (uint32_t)*high << 16;
        else
            *low = (uint16_t)words[lane], *high = (uint16_t)(words[lane] >> 16);
    }
}

/* Lanes 8 t to 8 t + 7 give the rows of tile t. The warp acts as one, so its earlier accesses are in order with this.
 */
static void move_tiles(ptx_warp *warp, const ptx_instruction *in, const uint64_t *addresses, int count,
                       const int *slots, bool transposes, bool loads, explain_instruction kind) {
    const unsigned lanes = (unsigned)ptx_low_bits(UINT32_MAX, TILE * count);
    tile_rows rows;
    ptx_request request;
    explain_end_merging();
    ptx_open_request(&request, warp, in, lanes, addresses, ROW_BYTES, loads ? EXPLAIN_LOAD : EXPLAIN_STORE, kind, NULL);
    const uint64_t step = addresses[1] - addresses[0];
    const int of_factors = machine.trace->types[EXPLAIN_A].scalar_bytes;
    const bool is_even = addresses[TILE - 1] - addresses[0] == (TILE - 1) * step && addresses[2] - addresses[1] == step;
    note_rows(&request, is_even ? step : 0,
              kind == EXPLAIN_LDMATRIX && of_factors && !transposes ? of_factors : in->types[0].bits / 8);
    explain_order_lanes(warp->index, ~0u);
    EACH_LANE(loads ? lanes : 0) { ptx_read(&request, lane, rows[lane]); }
    for (int tile = 0; tile < count; tile++)
        move_tile(&rows[TILE * tile], ptx_slot(warp, slots[tile]), transposes, loads);
    EACH_LANE(loads ? 0 : lanes) { ptx_write(&request, lane, rows[lane]); }
    explain_order_lanes(warp->index, ~0u);
}

PTX_HANDLER(move_matrices) {
    const bool loads = in->opcode[0] == 'l';
    uint64_t addresses[EXPLAIN_WARP];
    if (in->m != TILE || in->n != TILE || in->operands[!loads].count != in->vector) ptx_refuse(in);
    if (!has_whole_warp(warp, lanes)) return;
    EACH_LANE(lanes) { addresses[lane] = ptx_address(warp, in, loads, in->spaces[0], lane); }
    move_tiles(warp, in, addresses, in->vector, in->operands[!loads].slots, PTX_HAS(in, trans), loads,
               loads ? EXPLAIN_LDMATRIX : EXPLAIN_STMATRIX);
}

PTX_HANDLER(transpose) {
    uint16_t rows[TILE][TILE];
    if (!has_whole_warp(warp, lanes)) return;
    move_tile(rows, OPERAND(1), false, false);
    move_tile(rows, OPERAND(0), true, true);
}

/* ---- wmma's loads and stores, as the instructions that ptxas makes of them ---- */

typedef struct {
    ptx_warp *warp;
    const ptx_instruction *in;
    bool loads, is_across;       /* a line's elements are a stride apart in memory */
    int bits, lines, tile_width; /* a tile is 8 lines of so many elements */
    uint64_t base, stride;
} fragment;

/* Element `at` of line `line` of a tile. */
static uint64_t address_in(const fragment *own, int tile, int line, int at) {
    line += tile % (own->lines / TILE) * TILE, at += tile / (own->lines / TILE) * own->tile_width;
    return own->base + ((uint64_t)(own->is_across ? at : line) * own->stride + (uint64_t)(own->is_across ? line : at)) *
                           (uint64_t)own->bits / 8;
}

/* Each lane's quarter of a line, in one piece if its elements are neighbours. 16-bit tiles are transposed in registers.
 */
static void move_by_lanes(const fragment *own, int tile, const int *slots) {
    const int count = own->tile_width / 4, bytes = count * own->bits / 8,
              registers = own->bits == 64 ? count : bytes / WORD_BYTES;
    const bool transposes = own->is_across && own->bits == 16;
    const int pieces = own->is_across && !transposes ? count : 1, register_bytes = bytes / registers;
    char data[EXPLAIN_WARP][2 * sizeof(uint64_t)] = {{0}};
    uint16_t rows[TILE][TILE] = {{0}};
    if (!own->loads && transposes) move_tile(rows, ptx_slot(own->warp, slots[0]), true, false);
    for (int piece = 0; piece < pieces; piece++) {
        uint64_t addresses[EXPLAIN_WARP];
        ptx_request request;
        for (int lane = 0; lane < EXPLAIN_WARP; lane++)
            addresses[lane] = transposes ? address_in(own, tile, lane % 4 * 2, lane / 4)
                                         : address_in(own, tile, lane / 4, lane % 4 * count + piece);
        ptx_open_request(&request, own->warp, own->in, ~0u, addresses, bytes / pieces,
                         own->loads ? EXPLAIN_LOAD : EXPLAIN_STORE, EXPLAIN_WMMA, NULL);
        note_rows(&request, own->stride * (uint64_t)own->bits / 8, own->bits / 8);
        for (unsigned lane = 0; lane < EXPLAIN_WARP; lane++) {
            char *part = transposes ? (char *)&rows[lane / 4][lane % 4 * 2] : data[lane] + piece * bytes / pieces;
            for (int i = 0; i < registers && !own->loads; i++)
                memcpy(data[lane] + i * register_bytes, &ptx_slot(own->warp, slots[i])[lane], (size_t)register_bytes);
            own->loads ? ptx_read(&request, lane, part) : ptx_write(&request, lane, part);
            for (int i = 0; i < registers && own->loads; i++)
                memcpy(&ptx_slot(own->warp, slots[i])[lane], data[lane] + i * register_bytes, (size_t)register_bytes);
        }
    }
    if (own->loads && transposes) move_tile(rows, ptx_slot(own->warp, slots[0]), true, true);
}

/* ldmatrix serves factors that are known to be in shared memory. */
PTX_HANDLER(move_fragment) {
    if (!has_whole_warp(warp, lanes)) return;
    const bool loads = in->opcode[5] == 'l', is_b = PTX_HAS(in, b), is_factor = is_b || PTX_HAS(in, a);
    const ptx_type type = in->types[0];
    const ptx_product *shape = ptx_start_product(in, in->m);
    const int lines = is_b ? shape->n : shape->m, length = is_factor ? shape->k : shape->n;
    fragment own = {warp,
                    in,
                    loads,
                    in->by_columns[0] != is_b,
                    type.bits,
                    lines,
                    TILE,
                    ptx_address(warp, in, loads, in->spaces[0], 0),
                    (uint32_t)OPERAND(2)[0]};
    const int tiles = is_factor ? tiles_of_factor(in, !loads, type, lines) : lines * length / (TILE * TILE);
    const int registers = is_factor || type.bits == 16 ? 1 : 2, *slots = in->operands[!loads].slots;
    if (is_factor) own.tile_width = 4 * elements_in_register(type);
    if (in->operand_count < 3) own.stride = (uint64_t)(own.is_across ? lines : length);
    if (in->operands[!loads].count < tiles * registers || (type.bits < 8 && own.is_across) ||
        (!is_factor && type.bits < 16))
        ptx_refuse(in);
    const bool uses_ldmatrix =
        is_factor && in->spaces[0] == PTX_SHARED && type.bits < 64 && (type.bits == 16 || !own.is_across);
    explain_order_lanes(warp->index, ~0u);
    for (int tile = 0; tile < tiles; tile += uses_ldmatrix ? 4 : 1) {
        uint64_t addresses[EXPLAIN_WARP];
        for (int lane = 0; lane < EXPLAIN_WARP; lane++)
            addresses[lane] =
                address_in(&own, tile + lane / TILE, own.is_across ? 0 : lane % TILE, own.is_across ? lane % TILE : 0);
        if (uses_ldmatrix)
            move_tiles(warp, in, addresses, tiles - tile < 4 ? tiles - tile : 4, slots + tile, own.is_across, true,
                       EXPLAIN_WMMA);
        else
            move_by_lanes(&own, tile, slots + tile * registers);
    }
    for (int i = tiles * registers; loads && i < in->operands[0].count; i++)
        memcpy(ITEM(0, i), ITEM(0, i - tiles * registers), sizeof *ptx.constants);
    explain_order_lanes(warp->index, ~0u);
}

const ptx_opcode ptx_matrix_opcodes[] = {{"mma", multiply},
                                         {"wmma.mma", multiply},
                                         {"wmma.load", move_fragment},
                                         {"wmma.store", move_fragment},
                                         {"ldmatrix", move_matrices},
                                         {"stmatrix", move_matrices},
                                         {"movmatrix", transpose},
                                         {0}};
