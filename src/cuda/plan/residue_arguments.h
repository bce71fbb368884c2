/* The arguments of the kernels of a product by residues; see arguments.h. */
#ifndef TM_CUDA_RESIDUE_ARGUMENTS_H
#define TM_CUDA_RESIDUE_ARGUMENTS_H

#include "cuda/plan/arguments.h"
#include "cuda/plan/residues.h"

/* One split-K slice, as a job of its own. Those after the first add to D, and only the last has the activation. */
tm_job tm_slice_of(const tm_job *job, const tm_plan *plan, int slice);

/* For the panel that starts at `first` in its slice, or for the whole slice. */
tm_residue_pass tm_residue_arguments(const tm_panel *panel, const tm_residue_scratch *scratch, tm_extent first);

typedef struct {
    tm_job job;
    tm_recipe recipe;
    tm_plan plan;
} tm_residue_product;

/* The panel as the kernel that multiplies so many of its planes sees it. It points into `storage`. */
tm_panel tm_planes_of_panel(const tm_panel *panel, int planes, tm_residue_product *storage);

/* The native kernel that follows a slice of floats, and its argument. */
tm_support tm_guarded_kernel(int32_t type, const tm_device_properties *properties);
tm_guarded_product tm_guarded_arguments(const tm_panel *slice, const tm_residue_pass *pass);

tm_modulus tm_modulus_of(const tm_job *job);

#endif
