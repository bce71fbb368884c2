/* The vector activations against the C library's, over the whole range of floats, for each instruction set. */
#include "base/half.h"
#include "check.h"
#include "cpu/activation.h"
#include "cpu/table.h"

enum { COUNT = 1 << 18, STEP = (1LL << 32) / COUNT };

static void try_activation(const tm_cpu_kernel *kernel, tilemm_activation activation, uint32_t offset) {
    static float values[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) values[i] = tm_float_of_bits(i * STEP + offset);
    kernel->routines->activate(TILEMM_F32, activation, values, COUNT);
    for (uint32_t i = 0; i < COUNT; i++) {
        const double x = tm_float_of_bits(i * STEP + offset), wanted = tm_activate(activation, x), got = values[i];
        const double allowed = activation == TILEMM_ACTIVATION_RELU || isinf(x) ? 0 : 0x1p-20 * fabs(x) + 0x1p-149;
        if (!CHECK_THAT(isnan(x) ? isnan(got) : got == wanted || fabs(got - wanted) <= allowed,
                        "%s, activation %d of %a is %a, not %a", kernel->name, activation, x, got, wanted))
            return;
    }
}

int main(void) {
    for (const tm_cpu_kernel *kernel = tm_cpu_kernels; kernel < tm_cpu_kernels + tm_cpu_kernel_count; kernel++) {
        if (kernel->types != 1U << TILEMM_F32 || !tm_machine_runs(tm_this_machine(), kernel)) continue;
        for (tilemm_activation each = TILEMM_ACTIVATION_RELU; each <= TILEMM_ACTIVATION_SILU; each++) {
            try_activation(kernel, each, 0); /* with both zeros and both infinities */
            try_activation(kernel, each, STEP - 1);
        }
    }
    return check_summary();
}
