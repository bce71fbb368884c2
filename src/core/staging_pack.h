/* Copies, on several threads, between a chunk of a host operand and a buffer laid out as that chunk is on the device.
 */
#ifndef TM_STAGING_PACK_H
#define TM_STAGING_PACK_H

#include "core/staging_plan.h"

void tm_pack_chunk(const tm_mirror *mirror, tm_box chunk, char *buffer, int threads);
void tm_unpack_chunk(const tm_mirror *mirror, tm_box chunk, char *buffer, int threads);

#endif
