/* Copies, on several threads, between a chunk of a host operand and a buffer laid out as that chunk is on the device.
 */
#ifndef TM_STAGING_PACK_H
#define TM_STAGING_PACK_H

#include "staging/plan.h"

void tm_pack_chunk(const tm_mirror *mirror, tm_box chunk, char *buffer, int threads);
void tm_unpack_chunk(const tm_mirror *mirror, tm_box chunk, char *buffer, int threads);

/* A result often goes to fresh memory. Threads that unpack side by side would all wait for the same huge page to be
 * cleared, so this has them clear one each beforehand. It changes no value. */
void tm_fault_in(const tm_mirror *mirror, int threads);

#endif
