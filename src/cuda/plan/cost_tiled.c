/* The modelled time of the kernels that take a block for each tile. */
#include "base/arithmetic.h"
#include "cuda/plan/cost.h"

/* Multiply-adds in a clock of one multiprocessor; docs/devices.md gives the sources. `mma` is mma.sync on 16-bit inputs
 * with accumulators in f32. A row also serves the later chips up to the next. */
typedef struct {
    int capability;
    double f32, i32, f64, f64_mma, mma, int8_mma;
} chip_rates;

static const chip_rates *rates_of(const tm_device_properties *properties) {
    static const chip_rates chips[] = {{75, 64, 64, 2, 2, 512, 1024},      {80, 64, 64, 32, 64, 1024, 2048},
                                       {86, 128, 64, 2, 2, 256, 1024},     {90, 128, 64, 64, 128, 1280, 2560},
                                       {100, 128, 64, 64, 64, 1024, 2048}, {103, 128, 64, 2, 2, 1024, 256},
                                       {120, 128, 64, 2, 2, 256, 1024}};
    int i = TM_COUNT(chips) - 1;
    while (i > 0 && chips[i].capability > properties->capability) i--;
    return &chips[i];
}

double tm_multiply_adds_per_clock(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const chip_rates *rates = rates_of(properties);
    if (plan->kernel->pipe == TM_PIPE_MMA)
        return (s->plane_bytes == 1 ? rates->int8_mma : rates->mma * 2 / s->plane_bytes) / plan->recipe->products;
    const double f64 = plan->kernel->pipe == TM_PIPE_F64_MMA ? rates->f64_mma : rates->f64;
    switch (plan->recipe->partial_type) {
    case TILEMM_F64: return f64;
    case TILEMM_C128: return f64 / 4;
    case TILEMM_C64: return rates->f32 / 4;
    case TILEMM_I32: return rates->i32;
    case TILEMM_I64: return rates->i32 / 5;
    default: return rates->f32;
    }
}

/* Blocks that share a multiprocessor share its arithmetic, and hide each other's waits for memory. */
double tm_tiled_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    if (kernel->family != TM_FAMILY_OTHER) return tm_direct_seconds(properties, plan, s);
    if (kernel->scheme != TM_SCHEME_direct) return tm_mma_seconds(properties, plan, s);
    const double per_block = (double)tm_max(kernel->tiles_per_block, 1), slice_k = (double)plan->slice_k;
    const double blocks = whole(s->work_tiles / per_block / properties->multiprocessors);
    const double rate = tm_multiply_adds_per_clock(properties, plan, s) * kernel->efficiency;
    const double arithmetic = blocks * per_block * kernel->tile_m * kernel->tile_n * (slice_k + 16) / rate;
    const double waits = whole(blocks / kernel->resident_blocks) * (1500 + 400 * slice_k / kernel->tile_k);
    const double work = larger(arithmetic, waits) / properties->clock_hz,
                 traffic = tm_traffic_seconds(properties, plan, s);
    return 1.5e-6 + larger(work, traffic) + 0.1 * smaller(work, traffic);
}
