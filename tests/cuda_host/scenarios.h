/* The unchanged library over the driver's double. Each scenario runs in a new process, where no driver is open yet. */
#ifndef DOUBLE_SCENARIOS_H
#define DOUBLE_SCENARIOS_H

#include "direct.h"
#include "double/double.h"

extern bool brief; /* fewer cases, for the sanitized build */

/* Runs the scenario in a child process, then checks that nothing is left allocated or current. Gives whether it passed.
 */
bool in_child(void (*scenario)(int argument), int argument);

/* On a new queue of the named device; finish_with closes both. */
void start_with(fixture *setup, const char *device);
void finish_with(fixture *setup);

void products_on_chip(int capability);
void products_with_tails(int capability);
void quantised_products_on_chip(int capability);
void packed_products_on_chip(int capability);
void grouped_products_on_chip(int capability);
void huge_grouped_products_on_chip(int capability);
void huge_products_on_chip(int capability);
void residues_keep_the_bound(int unused);
void residues_spare_the_native_kernel(int type);
void little_memory(int unused);

void first_call_under_capture(int unused);
void two_devices(int unused);
void many_threads(int unused);
void host_pointers_are_refused(int unused);
void host_operands_are_not_turned(int unused);
void unusable_driver(int which);
void reset_device(int unused);
void trim_after_other_streams(int unused);
void part_of_a_device(int most_cluster_blocks);
void preloading(int capability);
void any_bits_without_memory(int unused);

void every_call_fails_once(int failure);

#endif
