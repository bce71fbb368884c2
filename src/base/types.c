#include "base/types.h"

#include <assert.h>

#define ROW(type, name, bits, kind) [TILEMM_##type] = {#name, bits, (bits) / 8, TM_KIND_##kind},
const tm_type_row tm_types[TM_TYPE_END] = {[TILEMM_ABSENT] = {"absent", 0, 0, TM_KIND_ABSENT}, TM_TYPES(ROW)};

#define CHECK(type, name, bits, kind)                                                                                  \
    static_assert((bits) % 8 == 0, "strides count elements, and the users of `bytes` would misplace " #name);
TM_TYPES(CHECK)

static_assert((0 TM_SIGNATURES(TM_OR_TYPE)) == TM_PLAIN_TYPES, "a type has no row in TM_SIGNATURES");

static inline __attribute__((always_inline)) uint32_t result_types(int32_t a, int32_t b) {
    uint32_t types = 0;
#define ADD_RESULT(a_type, b_type, accumulator, result)                                                                \
    types |= (uint32_t)(a == TILEMM_##a_type && b == TILEMM_##b_type) << TILEMM_##result;
    TM_SIGNATURES(ADD_RESULT)
    return types;
}

/* Each case keeps only its own type's rows. */
uint32_t tm_result_types(int32_t a, int32_t b) {
#define RESULTS(type, ...)                                                                                             \
    case TILEMM_##type: return result_types(TILEMM_##type, b);
    switch (a) { TM_TYPES(RESULTS) default : return 0; }
}

int32_t tm_accumulator_of(int32_t type) {
#define ACCUMULATOR(a_type, b_type, accumulator, result)                                                               \
    if (type == TILEMM_##a_type) return TILEMM_##accumulator;
    TM_SIGNATURES(ACCUMULATOR)
    return TILEMM_ABSENT;
}

/* The build makes a missing case an error. */
const char *tilemm_type_name(int32_t type) {
#define CASE(type, ...) case TILEMM_##type:
    switch ((tilemm_type)type) {
        TM_TYPES(CASE) return tm_types[type].name;
    case TILEMM_ABSENT: break;
    }
    return NULL;
}

size_t tilemm_type_size(int32_t type) { return tm_is_type(type) ? (size_t)tm_types[type].bytes : 0; }
