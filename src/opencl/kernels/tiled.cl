/* The kernel for GPUs. A group computes a TILE_M x TILE_N tile of D; each work-item keeps ITEM_M x ITEM_N sums.
 *
 * Local memory: two halves, each with TILE_K lines of A (a line is one k of every row) and then TILE_K lines of B.
 * A work-item's rows and columns are 16-byte vectors spread evenly over a line, so neighbours read neighbouring banks.
 *
 * While one half is multiplied, the next step travels through registers into the other. One barrier a step is enough:
 * it follows the writes to the new half and the last reads of the old. The last multiply-adds of a step come after it,
 * where they hide the first reads of the next.
 *
 * With PACKED, a step of an input is one aligned run that pack.cl wrote. Without, it is gathered with bounds checks. */
#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)

/* AMD's compiler lifts the reads of a long unrolled loop to its top, and then runs out of registers. */
#if defined(__AMDGCN__) && UNROLL_K > 8
#undef UNROLL_K
#define UNROLL_K 5
#endif

#if PACKED
#define PITCH(rows) ((rows) / LANES) /* vectors from one line to the next */
#define LOADS(rows) ((TILE_K * (rows) / LANES + GROUP_ITEMS - 1) / GROUP_ITEMS)
typedef vector in_flight;
typedef global const vector *reader;

INLINE reader start_reading(global const uchar *buffer, tm_cl_view view, int batch, int first_row, int rows_left,
                            int rows) {
    return (reader)((global const value *)buffer + element_index(view, batch, first_row / rows, 0)) + get_local_id(0);
}

INLINE bool takes_part(int load, int rows) {
    const int vectors = TILE_K * rows / LANES;
    return (load + 1) * GROUP_ITEMS <= vectors || load * GROUP_ITEMS + (int)get_local_id(0) < vectors;
}

INLINE void fetch(in_flight *to, reader *from, long k_left, int rows) {
#pragma unroll
    for (int load = 0; load < LOADS(rows); load++)
        if (takes_part(load, rows)) to[load] = (*from)[load * GROUP_ITEMS];
    *from += TILE_K * rows / LANES;
}

INLINE void deposit(local vector *lines, const in_flight *from, const reader *source, int rows) {
#pragma unroll
    for (int load = 0; load < LOADS(rows); load++)
        if (takes_part(load, rows)) lines[load * GROUP_ITEMS + (int)get_local_id(0)] = from[load];
}
#else
/* Where an input runs along k, 32 neighbours take 8 values of k from each of 4 rows; one vector of padding on each
 * line then puts their writes in 32 different banks. */
#define PITCH(rows) ((rows) / LANES + 1)
#define LOADS(rows) (TILE_K * (rows) / GROUP_ITEMS)
typedef value in_flight;
typedef struct {
    global const uchar *buffer;
    long index, load_stride, step_stride;
    int row, k;           /* of this work-item's first load */
    int row_step, k_step; /* from one of its loads to the next */
    int rows_left, flags;
} reader;

INLINE reader start_reading(global const uchar *buffer, tm_cl_view view, int batch, int first_row, int rows_left,
                            int rows) {
    const uint id = get_local_id(0);
    const bool along_k = abs(view.col_stride) <= abs(view.row_stride) || rows_left == 1;
    reader from;
    from.buffer = buffer;
    from.row = along_k ? id / 8 % 4 + id / (4 * TILE_K) * 4 : id % rows;
    from.k = along_k ? id % 8 + id / 32 % (TILE_K / 8) * 8 : id / rows;
    from.row_step = along_k ? GROUP_ITEMS / TILE_K : 0;
    from.k_step = along_k ? 0 : GROUP_ITEMS / rows;
    from.index = element_index(view, batch, first_row + from.row, from.k);
    from.load_stride = from.row_step * view.row_stride + from.k_step * view.col_stride;
    from.step_stride = TILE_K * view.col_stride;
    from.rows_left = rows_left;
    from.flags = view.flags;
    return from;
}

INLINE void fetch(in_flight *to, reader *from, long k_left, int rows) {
    const int depth = min(k_left, (long)TILE_K);
#pragma unroll
    for (int load = 0; load < LOADS(rows); load++) {
        to[load] = 0;
        if (from->row + load * from->row_step < from->rows_left && from->k + load * from->k_step < depth)
            to[load] = load_input(from->buffer, from->index + load * from->load_stride, from->flags);
    }
    from->index += from->step_stride;
}

INLINE void deposit(local vector *lines, const in_flight *from, const reader *source, int rows) {
    local value *first = (local value *)(lines + source->k * PITCH(rows)) + source->row;
#pragma unroll
    for (int load = 0; load < LOADS(rows); load++)
        first[load * (source->k_step * PITCH(rows) * LANES + source->row_step)] = from[load];
}
#endif

#define B_START (TILE_K * PITCH(TILE_M))
#define HALF (B_START + TILE_K * PITCH(TILE_N))

/* A work-item's share of one line of A and of B. */
typedef struct {
    lanes a[ITEM_M / LANES];
    vector b[ITEM_VECTORS];
} fragments;

INLINE void read_fragments(fragments *to, local const vector *a_lines, local const vector *b_lines, int k) {
#pragma unroll
    for (int v = 0; v < ITEM_M / LANES; v++) to->a[v].whole = a_lines[k * PITCH(TILE_M) + v * ITEMS_M];
#pragma unroll
    for (int v = 0; v < ITEM_VECTORS; v++) to->b[v] = b_lines[k * PITCH(TILE_N) + v * ITEMS_N];
}

INLINE void accumulate(vector sums[ITEM_M][ITEM_VECTORS], const fragments *from) {
#pragma unroll
    for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++) {
        const int i = e / ITEM_VECTORS, v = e % ITEM_VECTORS;
        sums[i][v] = add_product(from->a[i / LANES].lanes[i % LANES], from->b[v], sums[i][v]);
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void multiply(PRODUCT_PARAMETERS) {
    local vector tiles[2 * HALF];

    /* Pairs of neighbours share their columns, and pairs of pairs their rows: hardware serves such reads together. */
    const uint id = get_local_id(0), y = id % 2 + id / (2 * ITEMS_N) * 2, x = id / 2 % ITEMS_N;
    const placement tile = locate_tile(get_group_id(0), product.tiles_m, product.tiles_n);
    reader a_reader = start_reading(a, product.a, tile.batch, tile.row, product.m - tile.row, TILE_M);
    reader b_reader = start_reading(b, product.b, tile.batch, tile.column, product.n - tile.column, TILE_N);
    in_flight a_loads[LOADS(TILE_M)], b_loads[LOADS(TILE_N)];
    vector sums[ITEM_M][ITEM_VECTORS];
#pragma unroll
    for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++) sums[e / ITEM_VECTORS][e % ITEM_VECTORS] = 0;

    if (product.k > 0) {
        fetch(a_loads, &a_reader, product.k, TILE_M);
        fetch(b_loads, &b_reader, product.k, TILE_N);
        deposit(tiles, a_loads, &a_reader, TILE_M);
        deposit(tiles + B_START, b_loads, &b_reader, TILE_N);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    fragments now, next;
    int start = 0; /* of the half being multiplied */
    read_fragments(&next, tiles + y, tiles + B_START + x, 0);
    for (long k_left = product.k; k_left > 0; k_left -= TILE_K) {
        const bool has_next = k_left > TILE_K;
        if (has_next) {
            fetch(a_loads, &a_reader, k_left - TILE_K, TILE_M);
            fetch(b_loads, &b_reader, k_left - TILE_K, TILE_N);
        }
#pragma unroll UNROLL_K
        for (int k = 1; k < TILE_K; k++) {
            now = next;
            read_fragments(&next, tiles + start + y, tiles + start + B_START + x, k);
            accumulate(sums, &now);
        }
        start = HALF - start;
        if (has_next) {
            deposit(tiles + start, a_loads, &a_reader, TILE_M);
            deposit(tiles + start + B_START, b_loads, &b_reader, TILE_N);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        now = next;
        read_fragments(&next, tiles + start + y, tiles + start + B_START + x, 0);
        accumulate(sums, &now);
    }

    const placement item = {tile.batch, tile.row + y * LANES, tile.column + x * LANES, ITEMS_M * LANES,
                            ITEMS_N * LANES};
    finish(sums, item, a, b, c, bias, d, product, alpha, beta);
}
