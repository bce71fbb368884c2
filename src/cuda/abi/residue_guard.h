/* How floats become whole numbers for residues.h, and the proof that this keeps the contract's bound. Valid C11 and
 * CUDA, so that it is tested without a device.
 *
 * A row is scaled by the power of two that brings its 2-norm just within `radius`, and rounded. By Cauchy-Schwarz no
 * sum then passes the radius squared, which the planes can tell. So the only error is that rounding: in a sum over the
 * scaled rows a and b, at most (|a|_1 + |b|_1) / 2. The contract allows k 2^-53 times the sum of |a_l| |b_l|, for which
 * there are two lower bounds:
 *
 * - |a|_2 |b|_2 cos(s + t), where s and t are the angles from |a| and |b| to a row of ones. It costs nothing, and
 *   serves if the magnitudes within each row are even enough.
 * - The product of the magnitudes, rounded down to bytes. A tile with an element that fails this too is left to the
 *   native kernel.
 *
 * The magnitude of a complex number is that of its larger part. Its error is then at most twice the above, and it is
 * allowed 2 sqrt(2) times as much. */
#ifndef TM_CUDA_RESIDUE_GUARD_H
#define TM_CUDA_RESIDUE_GUARD_H

#include <math.h>

#include "cuda/abi/residues.h"

enum { TM_GUARD_TILE = 128 };

/* The share of the bound that is spent. The rest covers the guard's own rounding, and terms of the second order. */
#define TM_GUARD_SHARE 0.99

typedef struct {
    int32_t shift;
    float norm;       /* the 1-norm once it is scaled. NaN: it has an Inf or a NaN, or its squares leave f64's range */
    float unit;       /* a power of two: the scaled magnitude that 1 in a byte stands for */
    float unevenness; /* the sine of its angle, rounded up */
} tm_row_profile;

TM_SHARED double tm_residue_radius(int first_channel, int planes) {
    return sqrt(tm_residue_range(first_channel, planes)) * (1 - 0x1p-20);
}

/* From the sums of a row's magnitudes and of its squares. Bytes get 16 to 32 steps below the typical magnitude. */
TM_SHARED tm_row_profile tm_profile_of(double magnitudes, double squares, int64_t k, double radius) {
    tm_row_profile row = {0, 0, 1, 0};
    if (squares >= 0x1p-800 && squares <= 0x1p800) {
        row.shift = ilogb(radius / sqrt(squares));
        row.norm = (float)ldexp(magnitudes, row.shift);
        row.unit = ldexpf(1, ilogb(squares / magnitudes) + row.shift - 4);
        row.unevenness = (float)sqrt(1 + 0x1p-20 - magnitudes * magnitudes / (squares * (double)k));
    } else if (magnitudes != 0 || squares != 0) {
        row.norm = NAN;
        row.unevenness = 1;
    }
    return row;
}

/* Whether the first lower bound serves all pairs of rows whose unevenness is at most this. */
TM_SHARED bool tm_are_even_enough(double a, double b, int64_t k, double radius) {
    const double cosine = sqrt(fmax(1 - a * a, 0.0) * fmax(1 - b * b, 0.0)) - a * b;
    return (cosine - 0x1p-18) * TM_GUARD_SHARE * radius * sqrt((double)k) >= 0x1p54;
}

/* Whether the second serves this pair, whose bytes have this product. */
TM_SHARED bool tm_keeps_bound(tm_row_profile a, tm_row_profile b, uint32_t product, int64_t k) {
    const float allowed = (float)product * a.unit * b.unit * ((float)k * (float)(TM_GUARD_SHARE * 0x1p-52));
    return a.norm * b.norm == 0 || allowed >= a.norm + b.norm;
}

#endif
