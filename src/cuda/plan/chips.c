/* The peak rates of each generation's pipes. docs/devices.md gives the sources. */
#include "cuda/plan/cost.h"

/* Multiply-adds in a clock of one multiprocessor. `mma` is mma.sync on 16-bit inputs with accumulators in f32. A row
 * also serves the later chips up to the next. */
typedef struct {
    int capability;
    double f32, i32, f64, f64_mma, mma, int8_mma;
} chip_rates;

static const double wgmma_16_bit = 2048;

static const chip_rates *rates_of(const tm_device_properties *properties) {
    static const chip_rates chips[] = {{75, 64, 64, 2, 2, 512, 1024},      {80, 64, 64, 32, 64, 1024, 2048},
                                       {86, 128, 64, 2, 2, 256, 1024},     {90, 128, 64, 64, 128, 1280, 2560},
                                       {100, 128, 64, 64, 64, 1024, 2048}, {103, 128, 64, 2, 2, 1024, 256},
                                       {120, 128, 64, 2, 2, 256, 1024}};
    int i = TM_COUNT(chips) - 1;
    while (i > 0 && chips[i].capability > properties->capability) i--;
    return &chips[i];
}

double tm_multiply_adds_per_clock(const tm_device_properties *properties, const tm_kernel *kernel,
                                  const tm_recipe *recipe) {
    const chip_rates *rates = rates_of(properties);
    if (kernel->pipe == TM_PIPE_MMA || kernel->pipe == TM_PIPE_WGMMA) {
        const int bytes = tm_splits_floats(recipe) ? 2 : recipe->has_digits ? 1 : tm_types[recipe->type].bytes;
        const double of_bytes = kernel->pipe == TM_PIPE_WGMMA ? 2 * wgmma_16_bit
                                : bytes == 1                  ? rates->int8_mma
                                                              : 2 * rates->mma;
        return of_bytes / (bytes * recipe->products);
    }
    const double f64 = kernel->pipe == TM_PIPE_F64_MMA ? rates->f64_mma : rates->f64;
    switch ((tilemm_type)recipe->type) {
    case TILEMM_F64: return f64;
    case TILEMM_C128: return f64 / 4;
    case TILEMM_C64: return (kernel->pipe == TM_PIPE_F64_MMA ? f64 : rates->f32) / 4;
    case TILEMM_I8:
    case TILEMM_U8:
    case TILEMM_I32: return rates->i32;
    case TILEMM_I64: return rates->i32 / 5;
    case TILEMM_E4M3:
    case TILEMM_E5M2:
    case TILEMM_E2M1:
    case TILEMM_E8M0:
    case TILEMM_F16:
    case TILEMM_BF16:
    case TILEMM_F32:
    case TILEMM_ABSENT: break;
    }
    return rates->f32;
}
