/* The two formats of MXFP4, as OCP's microscaling standard defines them. Valid C11 and CUDA. */
#ifndef TM_MXFP4_H
#define TM_MXFP4_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/shared.h"

enum { TM_MXFP4_BLOCK = 32 };

/* The low four bits: a sign, and one of 0, 0.5, 1, 1.5, 2, 3, 4 and 6. */
TM_SHARED float tm_e2m1_to_float(uint32_t code) {
    const uint32_t magnitude = code & 7;
    const uint32_t bits = (code & 8) << 28 | (magnitude < 2 ? magnitude * 0x3f000000 : 0x3f000000 + (magnitude << 22));
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* To nearest, ties to even; whatever is larger becomes 6. Adding 2^23 steps of the magnitude's binade rounds it, and
 * leaves their count in the low bits. */
TM_SHARED uint8_t tm_float_to_e2m1(float value) {
    const float x = fabsf(value) < 6 ? fabsf(value) : 6;
    const float steps = x < 2 ? 0x1p22F : x < 4 ? 0x1p23F + 2 : 0x1p24F + 8, sum = x + steps;
    uint32_t bits;
    memcpy(&bits, &sum, sizeof bits);
    return (uint8_t)((value < 0) << 3 | (bits & 7));
}

TM_SHARED float tm_e8m0_to_float(uint32_t code) {
    const uint32_t bits = code << 23 | (uint32_t)(code == 0 || code == 255) << 22;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The scale of a block whose largest magnitude has these bits as an f32. It leaves that from 4 to below 8. */
TM_SHARED uint8_t tm_e8m0_for_block(uint32_t largest) {
    const uint32_t exponent = largest >> 23;
    return (uint8_t)(exponent == 255 ? 255 : largest == 0 ? 127 : exponent < 2 ? 0 : exponent - 2);
}

#endif
