// The pack stage, which writes operands as aligned planes. A product takes one of these ways through it:
//
//   a copy       pack
//   digits       clear, pack
//   two f16      clear, amax, classify, pack
//   three bf16   pack, in the hope that no value is large; repack, which returns at once if none was
//
// tilemm_pack takes B alone through the second or the last. Products then take their notes on it from its summary.
#include "cuda/kernels/pack/ranges.cuh"

DEVICE share start_packing(const tm_pack &p) {
    pdl_launch_dependents_and_wait();
    return share_of_block(p, p.operands[0].to_pack.blocks);
}

DEVICE void clear_meta(const tm_pack &p) {
#pragma unroll 1
    for (int64_t word = p.first_word + blockIdx.x * int64_t(TM_SUPPORT_THREADS) + threadIdx.x; word < p.meta_words;
         word += gridDim.x * int64_t(TM_SUPPORT_THREADS))
        ((uint32_t *)p.meta.summary)[word] = 0;
}

template <class Word> DEVICE void pack_digits(const tm_pack &p) {
    const share s = start_packing(p);
    const int used = convert<digit_splitter<Word>>(s);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        if (const tm_summary *kept = kept_summary(p.operands[!s.is_b]))
            p.meta.summary->top_digit[!s.is_b] = kept->top_digit[1];
    for (int digit = sizeof(Word) - 1; digit > 0; digit--) {
        if (!__syncthreads_or(used >> digit)) continue;
        if (threadIdx.x == 0) atomicMax(&p.meta.summary->top_digit[s.is_b], digit);
        break;
    }
}

// A note is a word with this value, so that no launch has to clear it first. One that is there by chance, or from an
// earlier product, only costs `repack` time; and `repack` takes away those that did.
constexpr uint64_t noted = 0x7F8C'3A61'FFB5'D2E9;

template <template <class> class Splitter> DEVICE void pack_hopefully(const tm_pack &p) {
    const share s = start_packing(p);
    const int mine = convert<Splitter<hopeful_shifter>>(s);
    for (int bit = 0; bit < 2; bit++) {
        uint64_t &note = p.meta.summary->notes[s.is_b][bit];
        if (mine >> bit & 1 && note != noted) note = noted;
    }
    clear_meta(p);
}

// Calls work(part) for each part from 0 to gridDim.x - 1, in some block, and returns when all are done. Blocks claim
// their parts, so they wait only for blocks that run: this cannot hang when the grid is not resident at once.
template <class Work> DEVICE void share_out(tm_summary &summary, Work work) {
    __shared__ uint32_t claimed;
    for (;;) {
        if (threadIdx.x == 0) claimed = atomicAdd(&summary.claimed, 1);
        __syncthreads();
        const uint32_t part = claimed;
        if (part >= gridDim.x) break;
        work(part);
        count_block_in(&summary.scanned);
    }
    while (threadIdx.x == 0 && load_acquire(&summary.scanned) < gridDim.x) __nanosleep(500);
    __syncthreads();
}

// An operand without large values has the usual shifts. Its kinds matter only if it has partners for the other's
// hazards, which a B alone has yet to meet.
template <template <class> class Splitter, int Parts> DEVICE void repack(const tm_pack &p) {
    pdl_launch_dependents_and_wait();
    tm_summary &summary = *p.meta.summary;
    const bool is_first = blockIdx.x == 0 && threadIdx.x == 0;
    uint32_t notes = 0; // two bits for each operand
    for (int bit = 0; bit < 4; bit++) {
        const tm_summary *kept = kept_summary(p.operands[bit / 2]);
        notes |= ((kept ? kept->notes[1] : summary.notes[bit / 2])[bit % 2] == noted) << bit;
    }
    const bool is_kept = p.operands[0].mn_size == 0;
    if (!is_kept && !(notes & (saw_large | saw_large << 2))) { // but other panels may have turned the whole job to FMA
        if (is_first && !p.counts_rows)
            summary.verdict = tm_verdict_of(&summary.counts, &p.meta.rules, false) & TM_ALL_BY_FMA;
        return;
    }
    const auto each_share = [&](uint32_t wanted_notes, tm_pieces tm_pack_operand::*pieces, uint32_t part, auto use) {
#pragma unroll 1
        for (int is_b = 0; is_b < 2; is_b++)
            if (notes >> 2 * is_b & wanted_notes)
                for (uint32_t block = part; block < (p.operands[is_b].*pieces).blocks; block += gridDim.x)
                    use(share{p, bool(is_b), block});
    };
    share_out(summary, [&](uint32_t part) {
        each_share(saw_large | saw_small, &tm_pack_operand::to_scan, part, [](const share &s) { scan_rows<Parts>(s); });
    });
    each_share(saw_large, &tm_pack_operand::to_pack, blockIdx.x, [](const share &s) {
        convert<Splitter<measured_shifter<bf16x3>>>(s);
        if ((s.job.from.flags ^ s.job.to.flags) & TM_K_MAJOR) __syncthreads();
    });
    if (classify_rows(p, false) && !is_kept) memset(summary.notes, 0, sizeof summary.notes);
}

// sm_75 holds no more than four blocks, and ptxas warns of a bound above that.
#define HELD(blocks) (__CUDA_ARCH__ < 800 ? 4 : (blocks))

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
ENTRY(pack_f32_f16x2) { convert<real_splitter<widening_shifter>>(start_packing(p)); }
ENTRY(pack_c64_f16x2) { convert<complex_splitter<widening_shifter>>(start_packing(p)); }
ENTRY(pack_f32_bf16x3, HELD(8)) { pack_hopefully<real_splitter>(p); }
ENTRY(pack_c64_bf16x3) { pack_hopefully<complex_splitter>(p); }
ENTRY(repack_f32, TM_REPACK_BLOCKS) { repack<real_splitter, 1>(p); }
ENTRY(repack_c64, TM_REPACK_BLOCKS) { repack<complex_splitter, 2>(p); }

ENTRY(clear) {
    pdl_launch_dependents_and_wait();
    clear_meta(p);
}

ENTRY(amax, HELD(5)) {
    pdl_launch_dependents_and_wait();
    const share s = share_of_block(p, p.operands[0].to_scan.blocks);
    s.job.from.type == TILEMM_C64 ? scan_rows<2>(s) : scan_rows<1>(s);
}

ENTRY(classify) {
    pdl_launch_dependents_and_wait();
    classify_rows(p, true);
}
