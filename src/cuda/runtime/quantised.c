#include "cuda/runtime/quantised.h"

#include "base/error.h"
#include "base/nibbles.h"
#include "cuda/abi/lowering.h"
#include "cuda/plan/operands.h"

/* A thread block is worth taking a block of this size alone; or a larger one, if there are enough to fill the chip. */
enum { LONE_BLOCK_ELEMENTS = 1 << 15 };

tilemm_status tm_cut_into_pieces(tm_shape shape, int64_t piece_rows, int64_t piece_cols, tm_matrix_pieces *pieces) {
    const int64_t down = tm_divide_up(shape.rows, piece_rows), across = tm_divide_up(shape.cols, piece_cols);
    if (shape.batch > (INT32_MAX - TM_SUPPORT_THREADS) / (down * across))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%lld matrices of %lld x %lld are too much for one call; cut them up",
                       (long long)shape.batch, (long long)shape.rows, (long long)shape.cols);
    *pieces = (tm_matrix_pieces){tm_make_divisor((uint32_t)across), tm_make_divisor((uint32_t)down),
                                 .count = (uint32_t)(shape.batch * down * across)};
    return TILEMM_OK;
}

static tm_recode arguments_of(const tm_recoding *recoding) {
    const tm_shape shape = recoding->shape;
    const tm_scaling *scaling = &recoding->scaling;
    return (tm_recode){tm_view_of(&recoding->from, shape.rows, shape.cols),
                       tm_view_of(&recoding->to, shape.rows, shape.cols),
                       tm_blocks_of(scaling, &scaling->scale),
                       tm_blocks_of(scaling, &scaling->zero),
                       (uint32_t)shape.rows,
                       .cols = (uint32_t)shape.cols};
}

static tilemm_status launch_over(tm_target to, tm_support kernel, tm_recode *arguments, tm_matrix_pieces pieces) {
    arguments->pieces = pieces;
    return tm_launch_support(
        to, kernel, tm_divide_up((int64_t)pieces.count << arguments->team_bits, TM_SUPPORT_THREADS), arguments);
}

tilemm_status tm_launch_dequantise(tm_target to, const tm_recoding *recoding) {
    tm_recode arguments = arguments_of(recoding);
    tm_matrix_pieces octets;
    TM_TRY(tm_cut_into_pieces(recoding->shape, 1, TM_OCTET, &octets));
    return launch_over(to, TM_SUPPORT_dequantise, &arguments, octets);
}

tilemm_status tm_launch_fill_with_ones(tm_target to, int8_t *bytes, int64_t count) {
    return tm_launch_support(to, TM_SUPPORT_fill_with_ones, tm_divide_up(count, TM_SUPPORT_THREADS),
                             &(tm_fill){bytes, count});
}

tilemm_status tm_launch_rescale(tm_target to, const tm_job *job, const tm_raw_sums *sums) {
    const tm_scaling *a = &job->a_scaling, *b = &job->b_scaling;
    tm_rescale arguments = {tm_view_of(&sums->products, job->m, job->n),
                            tm_view_of(&sums->of_rows, job->m, job->n),
                            tm_view_of(&sums->of_cols, job->m, job->n),
                            tm_blocks_of(a, &a->scale),
                            tm_blocks_of(a, &a->zero),
                            tm_blocks_of(b, &b->scale),
                            tm_blocks_of(b, &b->zero),
                            tm_epilogue_of(job),
                            .n = (uint32_t)job->n,
                            .k = (uint32_t)job->k};
    TM_TRY(tm_cut_into_pieces(tm_shape_of(job, TM_D), 1, 4, &arguments.pieces));
    const int64_t blocks = tm_divide_up(arguments.pieces.count, TM_SUPPORT_THREADS);
    if (!tm_has_groups_of_rows(job)) return tm_launch_support(to, TM_SUPPORT_rescale, blocks, &arguments);
    const tm_grouping *groups = &job->groups;
    const int64_t end_group = groups->first_group + job->batch;
    return tm_launch_support(to, TM_SUPPORT_rescale_groups, blocks,
                             &(tm_rescale_groups){arguments, groups->ends, (int32_t)groups->first_row,
                                                  (int32_t)groups->first_group, (int32_t)end_group,
                                                  end_group == job->whole_batch});
}

static bool suits_teams(const tm_recoding *recoding, int64_t blocks, const tm_device_properties *properties) {
    const tm_scaling *scaling = &recoding->scaling;
    const int64_t elements = scaling->block_rows * scaling->block_cols;
    const bool has_whole_octets = scaling->block_cols % TM_OCTET == 0 || scaling->block_cols == recoding->shape.cols;
    return has_whole_octets && elements <= 1 << 30 &&
           (elements <= LONE_BLOCK_ELEMENTS || blocks >= 2 * (int64_t)properties->multiprocessors);
}

/* kernels/pack/quantise.cu has the two ways. Its kernels for f32, f16 and bf16 follow one another, as those types do.
 */
tilemm_status tm_launch_quantise(tm_target to, const tm_recoding *recoding) {
    const tm_scaling *scaling = &recoding->scaling;
    const int of_type = recoding->from.type - TILEMM_F32;
    tm_recode arguments = arguments_of(recoding);
    tm_matrix_pieces blocks, strips;
    TM_TRY(tm_cut_into_pieces(recoding->shape, scaling->block_rows, scaling->block_cols, &blocks));
    if (suits_teams(recoding, blocks.count, &to.context->properties)) {
        blocks.go_down_first = recoding->from.row_stride == 1 && recoding->from.col_stride != 1;
        arguments.block_octets = tm_make_divisor((uint32_t)tm_divide_up(scaling->block_cols, TM_OCTET));
        const int64_t threads = tm_divide_up(scaling->block_rows * arguments.block_octets.value, TM_HELD_OCTETS);
        while (1 << arguments.team_bits < tm_min(threads, TM_SUPPORT_THREADS)) arguments.team_bits++;
        return launch_over(to, (tm_support)(TM_SUPPORT_quantise_blocks_f32 + of_type), &arguments, blocks);
    }
    TM_TRY(tm_cut_into_pieces(recoding->shape, TM_AMAX_STRIP_ROWS, TM_OCTET, &strips));
    TM_TRY(launch_over(to, TM_SUPPORT_quantise_clear, &arguments, blocks));
    TM_TRY(launch_over(to, (tm_support)(TM_SUPPORT_quantise_amax_f32 + of_type), &arguments, strips));
    TM_TRY(launch_over(to, TM_SUPPORT_quantise_scales, &arguments, blocks));
    return launch_over(to, (tm_support)(TM_SUPPORT_quantise_round_f32 + of_type), &arguments, strips);
}

tilemm_status tm_launch_pack_nibbles(tm_target to, const tm_recoding *recoding, int32_t *stray) {
    tm_recode arguments = arguments_of(recoding);
    tm_matrix_pieces words;
    arguments.stray = stray;
    TM_TRY(tm_cut_into_pieces((tm_shape){recoding->shape.rows, TM_NIBBLE_ROW_BYTES(recoding->shape.cols), 1}, 1, 4,
                              &words));
    return launch_over(to, TM_SUPPORT_pack_nibbles, &arguments, words);
}
