// Rung 8's steps in 16-byte vectors. Rungs 9 to 11 share them, and differ only in how they fill the tiles.
#ifndef LADDER_VECTORS_H
#define LADDER_VECTORS_H

#include "ladder.h"

#define WIDTH (16 / (int)sizeof(T)) // elements in a vector
#define DEPTH (4 * WIDTH)           // of k in a tile
#define COPIES (SIDE / 4)           // vectors that each thread copies into a tile

typedef union {
    T at[WIDTH];
    T_VECTOR whole;
} Vector;

typedef struct {
    Vector a[SPAN][DEPTH / WIDTH], b[DEPTH][SPAN / WIDTH];
} Tiles;

typedef struct {
    int row, vector;
} Place;

// Where this thread's i-th vector lies in a tile of so many columns. Neighbouring lanes take neighbouring vectors.
__device__ Place place_in_tile(int i, int columns) {
    const unsigned number = (i * TILE + threadIdx.y) * TILE + threadIdx.x;
    const Place place = {(int)(number / (columns / WIDTH)), (int)(number % (columns / WIDTH))};
    return place;
}

// A vector must start on a 16-byte boundary. In every row, that takes a row length that is a multiple of WIDTH.
__device__ bool suits_vectors(GLOBAL const T *matrix, int columns) {
    return columns % WIDTH == 0 && (size_t)matrix % sizeof(Vector) == 0;
}

// One load, or one for each element; past an edge there are zeros. A rung makes that choice once, around its whole
// loop: with a branch around each load, the compiler waits for the data right there, where the two ways meet.
__device__ Vector load_vector(GLOBAL const T *matrix, int rows, int columns, int row, int column, bool at_once) {
    GLOBAL const T *from = matrix + (long)row * columns + column;
    Vector vector = {{0}};
    if (at_once && row < rows && column < columns) vector.whole = *(GLOBAL const T_VECTOR *)from;
    for (int e = 0; e < WIDTH; e++)
        if (!at_once && row < rows && column + e < columns) vector.at[e] = from[e];
    return vector;
}

// A thread's share of the block's next two tiles, on its way through registers.
typedef struct {
    Vector a[COPIES], b[COPIES];
} Share;

__device__ Share fetch(GLOBAL const T *a, GLOBAL const T *b, int m, int n, int k, int start, bool at_once) {
    Share share;
    for (int i = 0; i < COPIES; i++) {
        const Place in_a = place_in_tile(i, DEPTH), in_b = place_in_tile(i, SPAN);
        share.a[i] = load_vector(a, m, k, blockIdx.y * SPAN + in_a.row, start + in_a.vector * WIDTH, at_once);
        share.b[i] = load_vector(b, k, n, start + in_b.row, blockIdx.x * SPAN + in_b.vector * WIDTH, at_once);
    }
    return share;
}

__device__ void stash(SHARED Tiles *tiles, Share share) {
    for (int i = 0; i < COPIES; i++) {
        const Place in_a = place_in_tile(i, DEPTH), in_b = place_in_tile(i, SPAN);
        tiles->a[in_a.row][in_a.vector] = share.a[i];
        tiles->b[in_b.row][in_b.vector] = share.b[i];
    }
}

// A vector of A holds WIDTH steps of k for one row. A vector of B holds WIDTH columns for one step.
__device__ void multiply_tiles(SHARED const Tiles *tiles, Vector sum[SIDE][SIDE / WIDTH]) {
    for (int part = 0; part < DEPTH / WIDTH; part++) {
        Vector from_a[SIDE];
        for (int i = 0; i < SIDE; i++) from_a[i] = tiles->a[threadIdx.y + i * TILE][part];
        for (int step = 0; step < WIDTH; step++) {
            for (int j = 0; j < SIDE / WIDTH; j++) {
                const Vector from_b = tiles->b[part * WIDTH + step][threadIdx.x + j * TILE];
                for (int i = 0; i < SIDE; i++)
                    for (int e = 0; e < WIDTH; e++) sum[i][j].at[e] += from_a[i].at[step] * from_b.at[e];
            }
        }
    }
}

__device__ void store_sums(GLOBAL T *c, int m, int n, Vector sum[SIDE][SIDE / WIDTH]) {
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
#pragma unroll
        for (int j = 0; j < SIDE / WIDTH; j++) {
            const int row = blockIdx.y * SPAN + threadIdx.y + i * TILE;
            const int column = blockIdx.x * SPAN + (threadIdx.x + j * TILE) * WIDTH;
            if (suits_vectors(c, n) && row < m && column < n)
                *(GLOBAL T_VECTOR *)(c + (long)row * n + column) = sum[i][j].whole;
            else
                for (int e = 0; e < WIDTH; e++)
                    if (row < m && column + e < n) c[(long)row * n + column + e] = sum[i][j].at[e];
        }
    }
}

#endif
