/* The facts about this processor that a plan depends on. */
#ifndef TM_CPU_MACHINE_H
#define TM_CPU_MACHINE_H

#include <stddef.h>
#include <stdint.h>

enum {
    TM_CPU_AVX2 = 1,   /* with FMA and F16C */
    TM_CPU_AVX512 = 2, /* F, DQ, BW and VL */
    TM_CPU_AVX512_VNNI = 4,
    TM_CPU_AVX512_BF16 = 8,
    TM_CPU_SLOW_BF16 = 16, /* Intel's BF16 instruction has half the speed of widening to F32 */
    TM_CPU_NEON = 32
};

typedef struct {
    uint32_t features;
    int64_t cache_bytes; /* one core's second-level cache */
} tm_machine;

const tm_machine *tm_this_machine(void);

/* For people. */
void tm_processor_name(char *name, size_t size);
void tm_describe_machine(const tm_machine *machine, char *text, size_t size);

#endif
