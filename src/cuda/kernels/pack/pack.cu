// The pack stage, which writes operands as aligned planes. A product takes one of these ways through it:
//
//   a copy       pack
//   digits       clear, pack
//   two f16      clear, amax, classify, pack
//   three bf16   pack, in the hope that no value is large; repack, which returns at once if none was
#include "cuda/kernels/pack/ranges.cuh"

DEVICE share start_packing(const tm_pack &p) {
    pdl_launch_dependents_and_wait();
    return share_of_block(p, p.operands[0].to_pack.blocks);
}

DEVICE void clear_words(const tm_pack &p, int64_t first, int64_t end, uint32_t block, uint32_t stride) {
    for (int64_t word = first + block * int64_t(TM_SUPPORT_THREADS) + threadIdx.x; word < end;
         word += stride * int64_t(TM_SUPPORT_THREADS))
        ((uint32_t *)p.meta.summary)[word] = 0;
}

template <class Word> DEVICE void pack_digits(const tm_pack &p) {
    const share s = start_packing(p);
    const int used = convert<digit_splitter<Word>>(s);
    for (int digit = sizeof(Word) - 1; digit > 0; digit--) {
        if (!__syncthreads_or(used >> digit)) continue;
        if (threadIdx.x == 0) atomicMax(&p.meta.summary->top_digit[s.is_b], digit);
        break;
    }
}

template <template <class> class Splitter> DEVICE void pack_f16x2(const tm_pack &p) {
    const share s = start_packing(p);
    tm_summary &summary = *p.meta.summary;
    if (blockIdx.x == 0 && threadIdx.x == 0) summary.verdict = tm_verdict_of(&summary.counts, &p.meta.rules, true);
    tm_widens(&summary.counts, &p.meta.rules) ? convert<Splitter<measured_shifter<bf16x3>>>(s)
                                              : convert<Splitter<measured_shifter<f16x2>>>(s);
}

constexpr int summary_words = sizeof(tm_summary) / 4;

// Each block leaves its own note, so that nothing has to be cleared first.
template <template <class> class Splitter> DEVICE void pack_hopefully(const tm_pack &p) {
    const share s = start_packing(p);
    const int mine = convert<Splitter<hopeful_shifter>>(s);
    int note = 0;
    if (__syncthreads_or(mine))
        note =
            (__syncthreads_or(mine & saw_large) ? saw_large : 0) | (__syncthreads_or(mine & saw_small) ? saw_small : 0);
    if (threadIdx.x == 0) p.notes[blockIdx.x] = note << note_bits * s.is_b;
    if (blockIdx.x > 0) return;
    clear_words(p, p.first_word, summary_words, 0, 1);
    if (threadIdx.x < -gridDim.x % 16) p.notes[gridDim.x + threadIdx.x] = 0;
}

DEVICE uint32_t all_notes(const tm_pack &p) {
    const uint32_t count = p.operands[0].to_pack.blocks + p.operands[1].to_pack.blocks;
    uint32_t mine = 0, all = 0;
#pragma unroll 4
    for (uint32_t i = threadIdx.x; 16 * i < count; i += TM_SUPPORT_THREADS) {
        const uint4 notes = ((const uint4 *)p.notes)[i];
        mine |= notes.x | notes.y | notes.z | notes.w;
    }
    if (!__syncthreads_or(mine & 0x01010101 * (saw_large | saw_large << note_bits))) return 0;
    for (int bit = 0; bit < 2 * note_bits; bit++) all |= __syncthreads_or(mine & 0x01010101 << bit) ? 1 << bit : 0;
    return all;
}

// Calls work(part) for each part from 0 to gridDim.x - 1, in some block, and returns when all are done. Blocks claim
// their parts, so they wait only for blocks that run: this cannot hang when the grid is not resident at once.
template <class Work> DEVICE void run_phase(tm_summary &summary, int phase, Work work) {
    __shared__ uint32_t claimed;
    for (;;) {
        if (threadIdx.x == 0) claimed = atomicAdd(&summary.claimed[phase], 1);
        __syncthreads();
        const uint32_t part = claimed;
        if (part >= gridDim.x) break;
        work(part);
        __threadfence();
        __syncthreads();
        if (threadIdx.x == 0) atomicAdd(&summary.finished[phase], 1);
    }
    while (threadIdx.x == 0 && load_acquire(&summary.finished[phase]) < gridDim.x) __nanosleep(100);
    __syncthreads();
}

// An operand without large values has the usual shifts. Its kinds matter only if it has partners for the other's
// hazards.
template <template <class> class Splitter, int Parts> DEVICE void repack(const tm_pack &p) {
    pdl_launch_dependents_and_wait();
    tm_summary &summary = *p.meta.summary;
    const bool is_first = blockIdx.x == 0 && threadIdx.x == 0;
    const uint32_t notes = all_notes(p);
    if (!notes) { // but other panels may have turned the whole job to FMA
        if (is_first && !p.counts_rows)
            summary.verdict = tm_verdict_of(&summary.counts, &p.meta.rules, false) & TM_ALL_BY_FMA;
        return;
    }
    const auto each_share = [&](uint32_t wanted_notes, tm_pieces tm_pack_operand::*pieces, uint32_t part, auto use) {
#pragma unroll 1
        for (int is_b = 0; is_b < 2; is_b++)
            if (notes >> note_bits * is_b & wanted_notes)
                for (uint32_t block = part; block < (p.operands[is_b].*pieces).blocks; block += gridDim.x)
                    use(share{p, bool(is_b), block});
    };
    run_phase(summary, 0, [&](uint32_t part) { clear_words(p, summary_words, p.meta_words, part, gridDim.x); });
    run_phase(summary, 1, [&](uint32_t part) {
        each_share(saw_large | saw_small, &tm_pack_operand::to_scan, part, [](const share &s) { scan_rows<Parts>(s); });
    });
    run_phase(summary, 2, [&](uint32_t part) { classify_rows(p, part, gridDim.x); });
    const uint32_t verdict = tm_verdict_of(&summary.counts, &p.meta.rules, false);
    if (is_first) summary.verdict = verdict;
    if (verdict & TM_ALL_BY_FMA) return;
    each_share(saw_large, &tm_pack_operand::to_pack, blockIdx.x, [](const share &s) {
        convert<Splitter<measured_shifter<bf16x3, true>>>(s);
        if ((s.job.from.flags ^ s.job.to.flags) & TM_K_MAJOR) __syncthreads();
    });
}

#define ENTRY(name, ...)                                                                                               \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS, ##__VA_ARGS__)                                    \
        name(const __grid_constant__ tm_pack p)

ENTRY(pack_copy1) { convert<copier<uint8_t>>(start_packing(p)); }
ENTRY(pack_copy2) { convert<copier<uint16_t>>(start_packing(p)); }
ENTRY(pack_copy4) { convert<copier<uint32_t>>(start_packing(p)); }
ENTRY(pack_copy8) { convert<copier<two<uint32_t>>>(start_packing(p)); }
ENTRY(pack_copy16) { convert<copier<two<uint64_t>>>(start_packing(p)); }
ENTRY(pack_i32_digits) { pack_digits<uint32_t>(p); }
ENTRY(pack_i64_digits) { pack_digits<uint64_t>(p); }
ENTRY(pack_f32_f16x2) { pack_f16x2<real_splitter>(p); }
ENTRY(pack_c64_f16x2) { pack_f16x2<complex_splitter>(p); }
ENTRY(pack_f32_bf16x3) { pack_hopefully<real_splitter>(p); }
ENTRY(pack_c64_bf16x3) { pack_hopefully<complex_splitter>(p); }
ENTRY(repack_f32, TM_REPACK_BLOCKS) { repack<real_splitter, 1>(p); }
ENTRY(repack_c64, TM_REPACK_BLOCKS) { repack<complex_splitter, 2>(p); }

ENTRY(clear) {
    pdl_launch_dependents_and_wait();
    clear_words(p, p.first_word, p.meta_words, blockIdx.x, gridDim.x);
}

ENTRY(amax) {
    pdl_launch_dependents_and_wait();
    const share s = share_of_block(p, p.operands[0].to_scan.blocks);
    s.job.from.type == TILEMM_C64 ? scan_rows<2>(s) : scan_rows<1>(s);
}

ENTRY(classify) {
    pdl_launch_dependents_and_wait();
    classify_rows(p, blockIdx.x, gridDim.x);
}
