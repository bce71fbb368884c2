#include "weights.h"

enum { SEED_WEIGHTS = 6, SET_ALIGNMENT_BYTES = 256 };

tilemm_status bench_pack_b(bench_operands *operands, bool on_host) {
    bench_device *device = operands->device;
    const bench_shape *shape = &operands->shape;
    tilemm_packing packing = {sizeof packing, .k = shape->k, shape->n, bench_stored_b(operands), .batch = shape->batch};
    packing.b.flags = shape->weights == BENCH_WEIGHTS_INT4 ? TILEMM_FOUR_BITS : 0;
    tilemm_status status = bench_check(tilemm_pack(device->queue, &packing));
    const size_t set_bytes = (packing.bytes + SET_ALIGNMENT_BYTES - 1) / SET_ALIGNMENT_BYTES * SET_ALIGNMENT_BYTES;
    if (status == TILEMM_OK)
        status = bench_arena_reserve(device, &device->packed, (size_t)operands->sets * set_bytes, on_host);
    for (int set = operands->sets - 1; set >= 0 && status == TILEMM_OK; set--) {
        packing.b.offset = set * operands->b_set_stride;
        packing.memory = (char *)device->packed.memory + (size_t)set * set_bytes;
        status = bench_check(tilemm_pack(device->queue, &packing));
    }
    operands->packed = packing.packed;
    operands->packed_set_bytes = set_bytes;
    return status;
}

tilemm_status bench_pack_weights(bench_operands *operands, bool on_host) {
    bench_device *device = operands->device;
    const bench_shape *shape = &operands->shape;
    const bool has_four_bits = shape->weights == BENCH_WEIGHTS_INT4;
    const bench_recipe recipe = {bench_type_of_b(shape), has_four_bits ? BENCH_DATA_FOUR_BITS : BENCH_DATA_NORMAL,
                                 SEED_WEIGHTS, .period = BENCH_POOL_PERIOD};
    const tilemm_status status =
        bench_arena_fill(device, &device->weights, &recipe, operands->sets * operands->b_set_stride, on_host);
    return status == TILEMM_OK ? bench_pack_b(operands, on_host) : status;
}
