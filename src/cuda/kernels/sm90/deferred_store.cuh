// How a Hopper consumer warp gets a finished fragment to D without keeping the tensor cores waiting.
//
// The results wait in registers while the next tile's main loop runs, and each step of that loop sends one chunk:
// 16 rows of 128 bytes, through one of the warp's two swizzled buffers in shared memory. From there TMA
// stores it or, where D does not suit TMA, the warp does, a row at a time. Warps never wait for each other.
//
// Memory is written in sectors of 32 bytes, and a store to a part of one costs several times as much. Where D's rows do
// not start on sectors, neighbouring tiles may therefore overlap by a sector's worth of columns, and store whole ones.
#pragma once

#include "cuda/abi/variants.h"
#include "cuda/kernels/epilogue/fragment.cuh"

constexpr int chunk_words = 16, chunk_bytes = 2048; // of a thread; of a warp

DEVICE uint32_t swizzled(uint32_t row, uint32_t byte) { return row * 128 + (byte ^ row % 8 * 16); }

// For the kernels whose argument is the longer one.
DEVICE const tm_hopper_extended &extended(const tm_hopper_product &launch) {
    return reinterpret_cast<const tm_hopper_extended &>(launch);
}

// Narrow is D's 16-bit type if it may have one, or else the type of the accumulators.
template <class Narrow, int Count, bool IsGrouped, bool MayTranspose = false> struct deferred_store {
    static constexpr int capacity = Count / 2; // all of a 16-bit result, or half of a 32-bit one
    static constexpr int most_chunks = (capacity + chunk_words - 1) / chunk_words;

    const tm_hopper_product &launch;
    uint32_t buffers, sent = 0;
    int tma_cols;
    int next = 0, chunks = 0;
    int batch, row, col, end_row;
    uint32_t words[capacity];

    // The vote tells the compiler that all lanes take the same branch.
    DEVICE deferred_store(const tm_hopper_product &launch_, uint32_t buffers_)
        : launch(launch_), buffers(buffers_),
          tma_cols(__any_sync(~0U, must_spare_fix_ups(product())) ? 0 : launch_.d_map_cols) {}

    DEVICE const tm_product &product() const { return launch.planes.product; }
    DEVICE bool is_narrow() const { return sizeof(Narrow) == 2 && product().out.d.type != TILEMM_F32; }
    DEVICE bool transposes() const { return MayTranspose && tma_cols && product().out.d.col_stride != 1; }
    DEVICE int chunk_cols() const { return is_narrow() ? 64 : 32; }
    DEVICE bool is_empty() const { return next >= chunks; }
    DEVICE uint32_t buffer() const { return buffers + sent % 2 * chunk_bytes; }

    DEVICE int rows_left() const { return (IsGrouped ? end_row : int(product().m)) - row; }

    // In a ragged map (runtime/tensor_maps.c), a box can leave out its last rows unless the first 16 hold its end.
    DEVICE bool is_ragged() const { return IsGrouped && product().groups.list; }
    DEVICE bool suits_tma(int first_col) const { return first_col < tma_cols && !(is_ragged() && end_row < 16); }

    DEVICE void store_by_tma(int first_col) const {
        const int left_out = max(16 - rows_left(), 0);
        const int y = transposes() ? first_col : is_ragged() ? left_out : row, z = is_ragged() ? row - left_out : batch;
        if (elect_one_lane()) tma_store(launch.d_map, transposes() ? row : first_col, y, z, buffer(), launch.d_streams);
    }

    // A last chunk that would be short starts earlier instead, and stores some columns a second time.
    DEVICE static constexpr int first_word(int chunk) {
        return chunk * chunk_words + chunk_words < capacity ? chunk * chunk_words : capacity - chunk_words;
    }

    DEVICE void write_words(uint32_t lane, uint32_t to, const uint32_t *chunk) const {
        if (is_narrow()) {
            const uint32_t mine = to + swizzled(lane % 16, lane / 16 * 16);
#pragma unroll
            for (int i = 0; i < chunk_words; i += 4)
                store_matrices(mine ^ i * 8, chunk[i], chunk[i + 1], chunk[i + 2], chunk[i + 3]);
        } else {
            const uint32_t mine = to + swizzled(lane / 4, lane % 4 * 8);
#pragma unroll
            for (int i = 0; i < chunk_words; i += 2)
                store_words((mine ^ i / 4 * 32) + i / 2 % 2 * 1024, chunk[i], chunk[i + 1]);
        }
    }

    // Registers take no run-time index, so each chunk has its own copy of the stores.
    template <int Chunk = 0> DEVICE void write_buffer(uint32_t lane, int chunk) const {
        constexpr int first = first_word(Chunk);
        if constexpr (Chunk + 1 < most_chunks) {
            if (chunk > Chunk) return write_buffer<Chunk + 1>(lane, chunk);
        }
        if (!transposes()) return write_words(lane, buffer(), words + first);
        const uint32_t mine = buffer() + lane % 4 * 128 + (lane / 4 * 4 ^ lane % 4 * 16); // 32 columns of 64 bytes
#pragma unroll
        for (int i = 0; i < chunk_words; i++)
            store_shared((mine ^ i / 2 % 2 * 32) + i / 4 * 512 + i % 2 * 64, words[first + i]);
    }

    template <class Element> DEVICE void store_by_hand(uint32_t lane) const {
        constexpr int per_lane = 4 / sizeof(Element);
        const tm_product &p = product();
        const int rows = min(16, rows_left()), my_col = col + lane;
        const bool spare = std::is_same_v<Narrow, float> && must_spare_fix_ups(p);
        Element *to = (Element *)p.out.d.data + index_of(p.out.d, batch, row, my_col);
#pragma unroll 1
        for (int first = 0; first < rows; first += 4) {
            Element values[4][per_lane];
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int j = 0; j < per_lane; j++)
                    values[i][j] =
                        load_shared<Element>(buffer() + swizzled(first + i, (lane + 32 * j) * sizeof(Element)));
#pragma unroll
            for (int i = 0; i < 4; i++, to += p.out.d.row_stride)
#pragma unroll
                for (int j = 0; j < per_lane; j++) {
                    const bool inside = first + i < rows && my_col + 32 * j < int(p.n);
                    if (inside && !(spare && needs_fix_up(p.meta, batch, row + first + i, my_col)))
                        to[32 * j * p.out.d.col_stride] = values[i][j];
                }
        }
    }

    // Two lanes store the four sectors from the one in which a row's chunk starts. The bytes before its start are in
    // the other buffer. What is left of the chunk goes with the next one or, after the last, with the next tile.
    DEVICE void store_sectors(uint32_t lane) const {
        const tm_product &p = product();
        const int bytes = is_narrow() ? 2 : 4, my_row = row + lane / 2;
        const tm_view &d = p.out.d;
        char *start = (char *)d.data + (batch * d.batch_stride + my_row * d.row_stride + col) * bytes;
        const int first = lane % 2 * 16 - uint32_t(uintptr_t(start)) % TM_SECTOR_BYTES;
        const int room = my_row < int(p.m) ? min(int(p.n) - col, 64) * bytes - first : 0;
        const uint32_t now = buffer() + swizzled(lane / 2, 0), before = now + (sent % 2 ? -chunk_bytes : chunk_bytes);
#pragma unroll
        for (int at = 0; at < 128; at += TM_SECTOR_BYTES) {
            const auto vector_at = [&](int byte) {
                return load_shared<uint4>((!at && byte < 0 ? before : now) ^ byte & 112);
            };
            const uint4 low = vector_at(first + at), high = vector_at(first + at + 16);
            uint32_t around[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
            shift_down<4>(around, first);
            store_if(at + 16 <= room && (at || sent || first == lane % 2 * 16), start + first + at,
                     {around[0], around[1], around[2], around[3]});
        }
    }

    DEVICE void send_chunk() {
        const uint32_t lane = thread_index() % 32;
        tma_store_wait<1>();
        __syncwarp();
        write_buffer(lane, next);
        const bool by_tma = suits_tma(col);
        if (by_tma) publish_shared_writes();
        __syncwarp();
        if (by_tma) {
            store_by_tma(col);
            sent++;
        } else {
            const bool by_sectors = !IsGrouped && TM_HOPPER_OVERLAPS(2 * Count) && launch.overlap_cols;
            if (by_sectors) store_sectors(lane);
            if (!by_sectors || col == 0 || col + chunk_cols() + launch.overlap_cols > int(product().n))
                is_narrow() ? store_by_hand<uint16_t>(lane) : store_by_hand<uint32_t>(lane);
            sent += by_sectors;
        }
        const bool is_halved = IsGrouped && capacity % (2 * chunk_words) && is_narrow() && extended(launch).gate;
        col +=
            (is_halved ? capacity / 2 - chunk_words : first_word(next + 1) - first_word(next)) * (is_narrow() ? 4 : 2);
        next++;
    }

    DEVICE void flush() {
#pragma unroll 1
        while (!is_empty()) send_chunk();
    }

    // A main loop that is short of registers uses these two: the first after put(), and the second in place of flush().
    DEVICE void flush_unless_by_tma() {
        if (!suits_tma(col + (chunks - 1) * chunk_cols())) flush();
        chunks -= next;
    }

    DEVICE void flush_by_tma() {
#pragma unroll
        for (int chunk = 0; chunk < most_chunks; chunk++) {
            if (chunk >= chunks) break;
            tma_store_wait<1>();
            __syncwarp();
            write_buffer(thread_index() % 32, chunk);
            publish_shared_writes();
            __syncwarp();
            store_by_tma(col + chunk * chunk_cols());
            sent++;
        }
        forget();
    }

    // For an empty store. It tells the compiler that the registers are free.
    DEVICE void forget() {
        chunks = batch = row = col = end_row = 0;
#pragma unroll
        for (int i = 0; i < capacity; i++) words[i] = 0;
    }

    DEVICE void expect_chunks(int most = most_chunks) {
        const int inside = (int(product().n) - col + chunk_cols() - 1) >> (is_narrow() ? 6 : 5);
        chunks = row < (IsGrouped ? end_row : int(product().m)) ? min(most, inside) : 0;
        next = 0;
    }

    // The deferred store must be empty. What does not fit is sent at once. A gate leaves only half as many results.
    template <class Rounded = Narrow, class Acc, int Given>
    DEVICE void put(const Acc (&acc)[Given], fragment_place place, int end_row_) {
        batch = place.batch, row = place.row, col = place.col, end_row = end_row_;
        if (!IsGrouped && launch.overlap_cols) sent = 0;
        if constexpr (sizeof(Narrow) == 2) {
            if (is_narrow()) {
#pragma unroll
                for (int i = 0; i < capacity; i++) {
                    constexpr int pairs = Given / 2, chunks_given = (pairs + chunk_words - 1) / chunk_words;
                    const bool starts_earlier = Given < Count && i / chunk_words == chunks_given - 1;
                    const int pair = starts_earlier ? pairs - chunk_words + i % chunk_words : i;
                    words[i] =
                        pair < pairs ? packed_pair(Rounded(), acc[2 * pair % Given], acc[2 * pair % Given + 1]) : 0;
                }
                return expect_chunks((Given / 2 + chunk_words - 1) / chunk_words);
            }
        }
#pragma unroll
        for (int i = 0; i < capacity; i++) words[i] = bits_of(acc[i]);
        expect_chunks();
        if constexpr (Given > capacity) {
            flush();
            col = place.col + 2 * capacity;
#pragma unroll
            for (int i = 0; i < capacity; i++) words[i] = bits_of(acc[capacity + i]);
            expect_chunks();
        }
    }

    template <int Bytes, int Words, class Word> DEVICE void store_vectors(fragment_place at, Word word) const {
        const tm_view &d = product().out.d;
        const uint32_t lane = thread_index() % 32;
        const int rows = int(product().m) - at.row - int(lane / 8), my_col = at.col + int(lane % 8) * 16 / Bytes;
        char *mine = (char *)d.data + (at.batch * d.batch_stride + (at.row + lane / 8) * d.row_stride + my_col) * Bytes;
#pragma unroll
        for (int done = 0; done < Words; done += chunk_words) {
            const int first = done + chunk_words < Words ? done : Words - chunk_words;
            const uint32_t through = buffers + done / chunk_words % 2 * chunk_bytes;
            uint32_t chunk[chunk_words];
#pragma unroll
            for (int i = 0; i < chunk_words; i++) chunk[i] = word(first + i);
            write_words(lane, through, chunk);
            __syncwarp();
#pragma unroll
            for (int i = 0; i < 16; i += 4) {
                const bool inside = i < rows && my_col + first * 8 / Bytes < int(product().n);
                char *to = mine + i * d.row_stride * Bytes + 8 * first;
                const uint4 values = load_shared<uint4>(through + swizzled(i + lane / 8, lane % 8 * 16));
                TM_HOPPER_REPEATS_QUICKLY(2 * Count) ? store_if(inside, to, values, launch.d_streams)
                                                     : store_if(inside, to, values);
            }
        }
    }

    // In place of put() and close(), for a D of whole vectors. It need not wait for TMA.
    template <class Rounded = Narrow, class Acc, int Given>
    DEVICE void store_now(const Acc (&acc)[Given], fragment_place at) {
        close();
        __syncwarp();
        if constexpr (sizeof(Narrow) == 2) {
            if (is_narrow())
                return store_vectors<2, Given / 2>(
                    at, [&](int i) { return packed_pair(Rounded(), acc[2 * i], acc[2 * i + 1]); });
        }
        store_vectors<4, Given>(at, [&](int i) { return bits_of(acc[i]); });
    }

    // Shared memory must outlive TMA's reads.
    DEVICE void close() { tma_store_wait<0>(); }
};
