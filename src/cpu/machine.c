#include "cpu/machine.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/arithmetic.h"

enum { USUAL_CACHE_BYTES = 512 << 10, LEAST_CACHE_BYTES = 256 << 10, MOST_CACHE_BYTES = 2 << 20 };

#if defined(__x86_64__)
#include <cpuid.h>

typedef struct {
    unsigned eax, ebx, ecx, edx;
} registers;

/* Zeros for a leaf that this processor lacks. */
static registers identify(unsigned leaf, unsigned subleaf) {
    registers got = {0};
    __get_cpuid_count(leaf, subleaf, &got.eax, &got.ebx, &got.ecx, &got.edx);
    return got;
}

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static bool is_held_to_avx2(void) {
    const char *widest = getenv("TILEMM_MAX_CPU_ISA");
    return widest && strcasecmp(widest, "avx2") == 0;
}

static uint32_t find_features(void) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6, BF16_BIT = 1 << 5 };
    if (!has_all(identify(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return 0;
    unsigned saved, saved_high; /* the registers that the operating system preserves */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(saved_high) : "c"(0));
    const registers extended = identify(7, 0);
    if (!has_all(saved, SAVES_YMM) || !has_all(extended.ebx, bit_AVX2)) return 0;
    if (is_held_to_avx2()) return TM_CPU_AVX2;
    if (!has_all(saved, SAVES_ZMM) || !has_all(extended.ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL))
        return TM_CPU_AVX2;
    return TM_CPU_AVX2 | TM_CPU_AVX512 | (extended.ecx & bit_AVX512VNNI ? TM_CPU_AVX512_VNNI : 0) |
           (extended.eax >= 1 && identify(7, 1).eax & BF16_BIT ? TM_CPU_AVX512_BF16 : 0) |
           (identify(0, 0).ebx == signature_INTEL_ebx ? TM_CPU_SLOW_BF16 : 0);
}

void tm_processor_name(char *name, size_t size) {
    const registers brand[4] = {identify(0x80000002, 0), identify(0x80000003, 0), identify(0x80000004, 0), {0}};
    const char *text = (const char *)brand + strspn((const char *)brand, " ");
    int length = (int)strlen(text);
    while (length > 0 && text[length - 1] == ' ') length--;
    if (length > 0)
        snprintf(name, size, "%.*s", length, text);
    else
        snprintf(name, size, "x86-64 processor");
}
#elif defined(__aarch64__)
static uint32_t find_features(void) { return TM_CPU_NEON; }
void tm_processor_name(char *name, size_t size) { snprintf(name, size, "64-bit Arm processor"); }
#else
static uint32_t find_features(void) { return 0; }
void tm_processor_name(char *name, size_t size) { snprintf(name, size, "Processor"); }
#endif

static int64_t find_cache_bytes(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (bytes > 0) return tm_max(LEAST_CACHE_BYTES, tm_min(bytes, MOST_CACHE_BYTES));
#endif
    return USUAL_CACHE_BYTES;
}

static tm_machine found;

static void find_machine(void) { found = (tm_machine){find_features(), find_cache_bytes()}; }

const tm_machine *tm_this_machine(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_machine);
    return &found;
}

void tm_describe_machine(const tm_machine *machine, char *text, size_t size) {
    const uint32_t features = machine->features;
    snprintf(text, size, "%s%s%s%s%s%s", features ? "" : "portable C", features & TM_CPU_NEON ? "NEON" : "",
             features & TM_CPU_AVX2 ? "AVX2" : "", features & TM_CPU_AVX512 ? ", AVX-512" : "",
             features & TM_CPU_AVX512_VNNI ? ", VNNI" : "", features & TM_CPU_AVX512_BF16 ? ", BF16" : "");
}
