/* Products by residues; docs/residues.md has the method. Valid C11 and CUDA, so that it is tested without a device.
 *
 * Operands become whole numbers, and each of their planes holds the residues modulo one small number, as bytes. The
 * planes are multiplied one by one, and the Chinese remainder theorem (CRT) joins the products.
 *
 * A channel is what one plane is reduced by. The real channels have pairwise coprime moduli. So have the pairs of
 * complex channels, and modulo each of those -1 has a square root r. One channel of a pair maps x + iy to x + ry and
 * the other to x - ry. Both maps keep products, so a complex product takes two real ones for each modulus. */
#ifndef TM_CUDA_RESIDUES_H
#define TM_CUDA_RESIDUES_H

#include <stdbool.h>

#include "cuda/abi/modular.h"

#ifdef __CUDACC__
#define TM_CONSTEXPR constexpr __host__ __device__
#else
#define TM_CONSTEXPR static inline
#endif

enum {
    TM_REAL_CHANNELS = 19, /* enough for any i64; the complex channels follow them */
    TM_COMPLEX_CHANNELS = 30,
    TM_F64_CHANNELS = 14,      /* these span 110 bits, and the complex ones 111 */
    TM_RESIDUE_MOST_K = 65536, /* that keeps a sum of products of bytes below 2^32, and of signed ones below 2^31 */
    TM_WHOLE_SUM_PLANES = 4    /* see tm_residue_summary */
};

TM_CONSTEXPR uint32_t tm_channel_modulus(int channel) {
    const uint16_t real[TM_REAL_CHANNELS] = {256, 255, 253, 251, 247, 241, 239, 233, 229, 227,
                                             223, 217, 211, 199, 197, 193, 191, 181, 179};
    const uint16_t paired[TM_COMPLEX_CHANNELS / 2] = {241, 233, 229, 221, 205, 197, 193, 181,
                                                      173, 157, 149, 137, 113, 109, 101};
    return channel < TM_REAL_CHANNELS ? real[channel] : paired[(channel - TM_REAL_CHANNELS) / 2];
}

/* What the channel maps the imaginary unit to. */
TM_CONSTEXPR uint32_t tm_channel_root(int channel) {
    if (channel < TM_REAL_CHANNELS) return 0;
    const uint32_t modulus = tm_channel_modulus(channel);
    uint32_t root = 1;
    while ((root * root + 1) % modulus) root++;
    return (channel - TM_REAL_CHANNELS) % 2 ? modulus - root : root;
}

/* The magnitude below which so many planes tell a sum. It is a little under half the product of their moduli, since
 * the multiple of that product which the CRT must take away is estimated with 16 bits. */
TM_SHARED double tm_residue_range(int first_channel, int planes) {
    double range = 0.5 - planes * 0x1p-9;
    for (int plane = 0; plane < planes; plane += first_channel ? 2 : 1)
        range *= tm_channel_modulus(first_channel + plane);
    return range;
}

/* The planes for integers from -1 - largest to largest. One plane holds the integers themselves. */
TM_SHARED int tm_integer_planes(uint64_t largest_a, uint64_t largest_b, int64_t k) {
    if ((largest_a | largest_b) <= INT8_MAX) return 1;
    const double largest_sum = (double)(largest_a + 1) * (double)(largest_b + 1) * (double)k;
    int planes = 2;
    while (tm_residue_range(0, planes) <= largest_sum) planes++;
    return planes;
}

/* A sum is the total of each plane's byte times its weight, less a multiple of the moduli's product. Weights come in
 * limbs of 16 bits: limb 0 is the weight over that product, and the others are the weight itself, lowest first. */
enum { TM_FLOAT_LIMBS = 8, TM_INTEGER_LIMBS = 5 };

/* What a product's kernels leave on the device for the kernels after them, so that the host never waits. */
typedef struct {
    uint64_t largest[2]; /* of A and B: an integer as above; of floats, a tm_row_profile's unevenness times 2^40 */
    uint32_t native_tiles;
    /* The planes that are multiplied, perhaps none. If it is one, its bytes are signed numbers and not residues, and
     * its sums are stored whole, as TM_WHOLE_SUM_PLANES planes of bytes. */
    uint32_t planes;
    uint32_t first_channel, unused;
    uint16_t weights[2][TM_COMPLEX_CHANNELS / 2][TM_FLOAT_LIMBS][2]; /* [part][plane / 2][limb][plane % 2] */
    uint16_t negated_product[TM_FLOAT_LIMBS];
} tm_residue_summary;

TM_SHARED int tm_product_planes(int planes) { return planes == 1 ? TM_WHOLE_SUM_PLANES : planes; }

/* `factor` times the moduli of all planes but one, modulo the job's modulus or else 2^128. */
TM_SHARED tm_u128 tm_times_moduli(const tm_residue_summary *summary, tm_u128 factor, int but_plane,
                                  const tm_modulus *modulus) {
    const int first = (int)summary->first_channel, step = first ? 2 : 1;
    for (int plane = 0; plane < (int)summary->planes; plane += step) {
        if (plane / step != but_plane / step) factor *= tm_channel_modulus(first + plane);
        if (modulus->value) factor = tm_wide_multiple(modulus->one, factor);
    }
    return factor;
}

/* The weight of a plane over the product of the other moduli. The real part of x + iy is the sum of its two images
 * over 2, and the imaginary part that of each image over twice its root. */
TM_SHARED uint32_t tm_crt_inverse(const tm_residue_summary *summary, int part, int plane) {
    const int first = (int)summary->first_channel, step = first ? 2 : 1;
    const uint32_t own = tm_channel_modulus(first + plane);
    uint32_t others = (uint32_t)step * (part ? tm_channel_root(first + plane) : 1), inverse = 1;
    for (int other = 0; other < (int)summary->planes; other += step)
        others = others * (other / step == plane / step ? 1 : tm_channel_modulus(first + other)) % own;
    for (uint32_t product = others; product != 1; inverse++) product += product + others >= own ? others - own : others;
    return inverse;
}

/* For each plane of the products, and each part of a complex number. */
TM_SHARED void tm_set_weight(tm_residue_summary *summary, int part, int plane, const tm_modulus *modulus) {
    tm_u128 weight = (tm_u128)1 << 8 * plane % 32;
    uint32_t fraction = (uint32_t)(weight >> 16);
    if (summary->planes > 1) {
        const uint32_t own = tm_channel_modulus((int)summary->first_channel + plane);
        const uint32_t inverse = tm_crt_inverse(summary, part, plane);
        weight = tm_times_moduli(summary, inverse, plane, modulus);
        fraction = ((inverse << 16) + own / 2) / own;
    }
    summary->weights[part][plane / 2][0][plane % 2] = (uint16_t)fraction;
    for (int limb = 1; limb < TM_FLOAT_LIMBS; limb++, weight >>= 16)
        summary->weights[part][plane / 2][limb][plane % 2] = (uint16_t)weight;
}

TM_SHARED void tm_set_negated_product(tm_residue_summary *summary, const tm_modulus *modulus) {
    tm_u128 product =
        summary->planes > 1 ? tm_times_moduli(summary, 1, TM_COMPLEX_CHANNELS, modulus) : (tm_u128)1 << 32;
    if (modulus->value) product = tm_wide_multiple(modulus->one, product);
    product = modulus->value - product;
    for (int limb = 1; limb < TM_FLOAT_LIMBS; limb++, product >>= 16)
        summary->negated_product[limb] = (uint16_t)product;
}

/* Takes the totals of bytes times each limb. What it gives is congruent to the sum: modulo the job's modulus, or else
 * modulo 2^16 for each limb but the first. */
TM_SHARED tm_u128 tm_join_limbs(const uint32_t *totals, int limbs, const uint16_t *negated_product) {
    const uint32_t multiple = (totals[0] + 0x8000) >> 16;
    tm_u128 sum = 0;
    for (int limb = 1; limb < limbs; limb += 2) {
        uint64_t two = totals[limb] + multiple * negated_product[limb];
        if (limb + 1 < limbs) two += (uint64_t)(totals[limb + 1] + multiple * negated_product[limb + 1]) << 16;
        sum += (tm_u128)two << 16 * (limb - 1);
    }
    return sum;
}

/* Rounds a signed number of 112 bits, of which 110 are used. Each half may be rounded before their sum is. */
TM_SHARED double tm_joined_float(tm_u128 sum) {
    return (double)(int64_t)(sum >> 56 << 8) * 0x1p48 + (double)(int64_t)((uint64_t)sum << 8 >> 8);
}

#endif
