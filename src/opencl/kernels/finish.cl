/* What both multiplying kernels share: their parameters, the order of tiles, and the way from a work-item's
 * ITEM_M x ITEM_N sums to D. */
#define ITEM_VECTORS (ITEM_N / LANES)
#define BAND_TILES 8

#define PRODUCT_PARAMETERS                                                                                             \
    global const uchar *restrict a, global const uchar *restrict b, global const uchar *c, global const uchar *bias,   \
        global uchar *d, const tm_cl_product product, const value alpha, const value beta

/* The item's rows come in runs of LANES that start row_step apart, and so do its columns. */
typedef struct {
    int batch, row, column, row_step, column_step;
} placement;

/* Tiles are walked down the columns of a band of rows, so that those in flight share their inputs in the cache. */
INLINE placement locate_tile(uint index, int tiles_m, int tiles_n) {
    const uint within = index % (tiles_m * tiles_n), band_size = BAND_TILES * tiles_n;
    const uint band_start = within / band_size * BAND_TILES, height = min((uint)BAND_TILES, tiles_m - band_start);
    const placement tile = {index / (tiles_m * tiles_n), (band_start + within % band_size % height) * TILE_M,
                            within % band_size / height * TILE_N, LANES, LANES};
    return tile;
}

INLINE int row_of(placement item, int i) { return item.row + i / LANES * item.row_step + i % LANES; }
INLINE int column_of(placement item, int j) { return item.column + j / LANES * item.column_step + j % LANES; }

INLINE value activate(value x, int activation) {
#if defined(INTEGER)
    return activation == TM_CL_RELU && x >> (8 * sizeof x - 1) ? 0 : x;
#elif defined(COMPLEX)
    return x;
#else
    if (!activation) return x;
    if (activation == TM_CL_RELU || isinf(x)) return x < 0 ? 0 : x;
    if (activation == TM_CL_GELU) return x * (LITERAL(0.5) + LITERAL(0.5) * erf(x * LITERAL(0.70710678118654752)));
    /* (1 + tanh u) / 2 is the logistic function of 2u. */
    const value twice_u = x * (LITERAL(1.5957691216057308) + LITERAL(0.071354816272600249) * x * x);
    return x / (1 + exp(activation == TM_CL_SILU ? -x : -twice_u));
#endif
}

INLINE bool is_by_vectors(tm_cl_view view) {
    return !(view.flags & TM_CL_PRESENT) || (view.flags == TM_CL_PRESENT && view.col_stride == 1);
}

/* The usual case: the whole item is inside D, and every row is contiguous. */
INLINE void finish_by_vectors(vector sums[ITEM_M][ITEM_VECTORS], placement item, PRODUCT_PARAMETERS) {
#pragma unroll
    for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++)
        sums[e / ITEM_VECTORS][e % ITEM_VECTORS] = add_scaled(alpha, sums[e / ITEM_VECTORS][e % ITEM_VECTORS], 0);

#pragma unroll 1
    for (int is_bias = 0; is_bias < 2; is_bias++) {
        if (!((is_bias ? product.bias.flags : product.c.flags) & TM_CL_PRESENT)) continue;
        const long row_stride = is_bias ? product.bias.row_stride : product.c.row_stride;
        global const part *first = (global const part *)(is_bias ? bias : c) +
                                   (is_bias ? element_index(product.bias, item.batch, item.row, item.column)
                                            : element_index(product.c, item.batch, item.row, item.column)) *
                                       (VECTOR_PARTS / LANES);
#pragma unroll
        for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++) {
            const int i = e / ITEM_VECTORS, v = e % ITEM_VECTORS;
            const long distance = (row_of(item, i) - item.row) * row_stride + v * item.column_step;
            const vector addend = load_vector(first + distance * (VECTOR_PARTS / LANES));
            sums[i][v] = add_scaled(is_bias ? ONE : beta, addend, sums[i][v]);
        }
    }

    global uchar *first = d + element_index(product.d, item.batch, item.row, item.column) * sizeof(value);
    const long row_bytes = product.d.row_stride * (long)sizeof(value);
    const bool is_aligned = ((size_t)first | row_bytes) % sizeof(vector) == 0;
#pragma unroll
    for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++) {
        const int i = e / ITEM_VECTORS, v = e % ITEM_VECTORS;
        global uchar *to = first + (row_of(item, i) - item.row) * row_bytes + v * item.column_step * (int)sizeof(value);
        if (is_aligned)
            *(global vector *)to = sums[i][v];
        else
            store_vector(sums[i][v], to);
    }
}

INLINE void finish_element(value sum, int batch, int row, int column, PRODUCT_PARAMETERS) {
    vector x = add_scaled(alpha, in_every_lane(sum), 0);
    if (product.c.flags & TM_CL_PRESENT) {
        const long index = element_index(product.c, batch, row, column);
        x = add_scaled(beta, in_every_lane(load_addend(c, index, product.c.flags)), x);
    }
    if (product.bias.flags & TM_CL_PRESENT) {
        const long index = element_index(product.bias, batch, row, column);
        x = add_scaled(ONE, in_every_lane(load_addend(bias, index, product.bias.flags)), x);
    }
    const long index = element_index(product.d, batch, row, column);
    store_result(activate(FIRST_LANE(x), product.activation), d, index, product.d.flags);
}

/* Everything else, with the same arithmetic. The loops stay rolled, or the activations' code would be repeated for
 * every element; they read a copy, since indexing the sums themselves would take them out of registers. */
INLINE void finish_by_elements(vector sums[ITEM_M][ITEM_VECTORS], placement item, PRODUCT_PARAMETERS) {
    vector copy[ITEM_M * ITEM_VECTORS];
#pragma unroll
    for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++) copy[e] = sums[e / ITEM_VECTORS][e % ITEM_VECTORS];

#pragma unroll 1
    for (int e = 0; e < ITEM_M * ITEM_VECTORS && row_of(item, e / ITEM_VECTORS) < product.m; e++) {
        const int row = row_of(item, e / ITEM_VECTORS), column = column_of(item, e % ITEM_VECTORS * LANES);
        const lanes run = {copy[e]};
#pragma unroll 1
        for (int lane = 0; lane < min(LANES, product.n - column); lane++)
            finish_element(run.lanes[lane], item.batch, row, column + lane, a, b, c, bias, d, product, alpha, beta);
    }
}

/* Adding alpha times the sum to zero also drops the sign of a zero sum, which padding along k could have changed. */
INLINE void finish(vector sums[ITEM_M][ITEM_VECTORS], placement item, PRODUCT_PARAMETERS) {
    if (item.row >= product.m || item.column >= product.n) return;
    const bool is_inside = row_of(item, ITEM_M - 1) < product.m && column_of(item, ITEM_N - 1) < product.n;
    if (is_inside && !product.activation && is_by_vectors(product.c) && is_by_vectors(product.bias) &&
        is_by_vectors(product.d))
        finish_by_vectors(sums, item, a, b, c, bias, d, product, alpha, beta);
    else
        finish_by_elements(sums, item, a, b, c, bias, d, product, alpha, beta);
}
