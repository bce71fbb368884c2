#define TILE_SIZE (2 * HALF_TILE)
