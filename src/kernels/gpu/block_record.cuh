// Writes one record with a whole block, a word to a thread. An operation's record has up to two
// hundred words, and stands between its kernel and the next: one lane would take microseconds.
#ifndef WARPLOG_KERNELS_BLOCK_RECORD_CUH
#define WARPLOG_KERNELS_BLOCK_RECORD_CUH

#include "gpu.cuh"

#include <warplog/warplog.h>

// Finds this thread's word of a one-lane frame, field by field. Values are aligned to words.
struct word_finder {
    warplog_u32 column = 0, spill_word, word = 0;

    __device__ __forceinline__ void look_in(const void *data, warplog_u32 first,
                                            warplog_u32 bytes) {
        warplog_u32 at = threadIdx.x - first;
        if (at >= warplog_words_of_bytes(bytes)) return;
        word = static_cast<const warplog_u32 *>(data)[at];
        if (bytes - 4 * at < 4) word %= 1u << bytes % 4 * 8;
    }

    template <int Count>
    __device__ __forceinline__ void look_at(const warplog_u32 (&words)[Count]) {
#pragma unroll
        for (int i = 0; i < Count; ++i) word = threadIdx.x == column + i ? words[i] : word;
    }

    template <class T>
    __device__ __forceinline__ void pass(const warplog::detail::field_writer<T> &field) {
        constexpr warplog_u32 columns = warplog::detail::field_writer<T>::columns;
        if constexpr (warplog::detail::field_writer<T>::spilled) {
            look_at({field.spill.bytes, (warplog_u32)field.spill.count});
            look_in(field.data, spill_word, field.spill.bytes);
            spill_word += warplog_words_of_bytes(field.spill.bytes);
        } else if constexpr (columns > 2) {
            look_in(field.data, column, sizeof(T));
        } else {
            warplog_u32 words[columns] = {};
            memcpy(words, field.data, sizeof(T));
            look_at(words);
        }
        column += columns;
    }
};

struct block_writer {
    // A constructor, because braces evaluate the arguments in order, as spilling needs. Structs and
    // arrays are read only after a barrier, so other warps can fill them while room is reserved.
    template <class... T>
    __device__ __forceinline__ block_writer(const warplog_ring_site &site,
                                            const warplog_u32 &spill_words,
                                            const warplog::detail::field_writer<T> &...fields) {
        __shared__ warplog_u32 *start, stamp, sum;
        warplog_u32 index = 0, columns = warplog::detail::record_writer<T...>::columns;
        warplog_frame frame = warplog_frame_of(1, columns);
        frame.payload_words += spill_words;
        bool begun = threadIdx.x == 0 && WARPLOG_ENABLED((int)site.level) &&
                     warplog_admit(&warplog_detail_ring, &site, 1, &index) &&
                     warplog_frame_begin(&frame, &warplog_detail_ring, &site, index);
        if (begun) start = frame.start, stamp = frame.stamp, sum = 0;
        if (!__syncthreads_or(begun)) return;
        frame.start = start;
        frame.stamp = stamp;
        word_finder own{0, columns};
        (own.pass(fields), ...);
        if (threadIdx.x < frame.payload_words) warplog_frame_put(&frame, threadIdx.x, own.word);
        frame.sum = warplog_lane_sum(ALL_LANES, frame.sum);
        if (threadIdx.x % 32 == 0) atomicAdd(&sum, frame.sum);
        __syncthreads();
        frame.sum = sum;
        if (begun) warplog_frame_commit(&frame, index);
    }
};

template <class Site, class... Holder>
__device__ __forceinline__ void write_together(int, const Holder &...holders) {
    using namespace warplog::detail;
    using own = compiled<described<Site, typename Holder::type...>>;
    static const __device__ word_list<own::words> description = own::description;
    warplog_u32 spill_words = 0;
    block_writer{warplog_ring_site{own::key, description.at, own::bytes, own::level, own::flags},
                 spill_words,
                 field_writer<typename Holder::type>(holders.argument(), &spill_words)...};
}

// WARPLOG_SUMMARY for all threads of a block, with the same values in each, and THREADS words at
// most.
#define SUMMARY_FROM_BLOCK(level, ...)                                                          \
    do {                                                                                        \
        WARPLOG_DETAIL_SITE_TYPE(level, WARPLOG_SITE_SUMMARY, WARPLOG_DETAIL_HEAD(__VA_ARGS__), \
                                 "", #__VA_ARGS__, __VA_ARGS__)                                 \
        write_together<warplog_this_site>(                                                      \
            0 WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_HOLD, __VA_ARGS__));                           \
    } while (0)

#endif
