/* Each scenario has a process to itself, in which the driver is started and tilemm has not been called. */
#ifndef SCENARIOS_H
#define SCENARIOS_H

#include "driver.h"

void first_call_captured(void);
void replay_on_other_data(void);
void replay_on_other_groups(void);
void graph_outlives_scratch(void);
void two_graphs_at_once(void);
void host_operands_under_capture(void);
void calls_beside_a_capture(void);

void stream_order(void);
void other_contexts(void);
void eight_threads(void);
void beside_a_long_kernel(void);

void dependent_launch(void);
void green_context(void);
void reset_device(void);
void first_use_after_preload(void);

void trim_pending_work(void);
void any_bits_when_full(void);
void unmapped_pages(void);
void huge_operands(void);
void nearly_full_memory(void);
void flat_device_memory(void);

#endif
