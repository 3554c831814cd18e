// Writes one record with a whole warp. An operation's record has over a hundred words, and stands
// between its kernel and the next: one lane alone would take microseconds over it.
#ifndef WARPLOG_KERNELS_WARP_RECORD_CUH
#define WARPLOG_KERNELS_WARP_RECORD_CUH

#include "gpu.cuh"

#include <warplog/warplog.h>

// The value must be aligned to a word.
template <class T>
__device__ __forceinline__ void put_together(warplog_frame *frame, warplog_u32 *column,
                                             const warplog::detail::field_writer<T> &field) {
    constexpr warplog_u32 columns = warplog::detail::field_writer<T>::columns;
    const auto *bytes = static_cast<const unsigned char *>(field.data);
    unsigned lane = threadIdx.x % 32;
    auto put_bytes = [&](warplog_u32 first, warplog_u32 count) {
#pragma unroll 1
        for (warplog_u32 at = lane * 4; at < count; at += 128) {
            warplog_u32 word = *reinterpret_cast<const warplog_u32 *>(bytes + at);
            warplog_frame_put(frame, first + at / 4,
                              count - at < 4 ? word % (1u << (count - at) * 8) : word);
        }
    };
    if constexpr (warplog::detail::field_writer<T>::spilled) {
        warplog_u32 heads[] = {field.spill.bytes, (warplog_u32)field.spill.count};
        if (lane < columns)
            warplog_frame_put(frame, *column + lane,
                              lane == 0   ? heads[0]
                              : lane == 1 ? heads[1]
                                          : 0);
        put_bytes(frame->spill_word, field.spill.bytes);
        frame->spill_word += warplog_words_of_bytes(field.spill.bytes);
    } else if constexpr (columns > 2) {
        put_bytes(*column, sizeof(T));
    } else if (warplog_u32 own = *column; lane == 0) {
        field.put(frame, &own);
    }
    *column += columns;
}

struct warp_writer {
    // A constructor, because braces evaluate the arguments in order, as spilling needs.
    template <class... T>
    __device__ __forceinline__ warp_writer(const warplog_ring_site &site,
                                           const warplog_u32 &spill_words,
                                           const warplog::detail::field_writer<T> &...fields) {
        warplog_u32 column = 0, index = 0, columns = warplog::detail::record_writer<T...>::columns;
        warplog_frame frame = warplog_frame_of(1, columns);
        frame.payload_words += spill_words;
        bool begun = threadIdx.x % 32 == 0 &&
                     warplog_admit(&warplog_detail_ring, &site, 1, &index) &&
                     warplog_frame_begin(&frame, &warplog_detail_ring, &site, index);
        if (!__any_sync(ALL_LANES, begun)) return;
        frame.start = reinterpret_cast<warplog_u32 *>(
            __shfl_sync(ALL_LANES, reinterpret_cast<warplog_u64>(frame.start), 0));
        frame.stamp = __shfl_sync(ALL_LANES, frame.stamp, 0);
        (put_together(&frame, &column, fields), ...);
        frame.sum = warplog_lane_sum(ALL_LANES, frame.sum);
        if (begun) warplog_frame_commit(&frame, index);
    }
};

template <class Site, class... Holder>
__device__ __forceinline__ void write_together(int, const Holder &...holders) {
    using namespace warplog::detail;
    using own = compiled<described<Site, typename Holder::type...>>;
    static const __device__ word_list<own::words> description = own::description;
    warplog_u32 spill_words = 0;
    warp_writer{warplog_ring_site{own::key, description.at, own::bytes, own::level, own::flags},
                spill_words,
                field_writer<typename Holder::type>(holders.argument(), &spill_words)...};
}

// WARPLOG_SUMMARY for all lanes of a warp, with the same values in each.
#define SUMMARY_FROM_WARP(level, ...)                                                    \
    do {                                                                                 \
        if (WARPLOG_ENABLED(level)) {                                                    \
            WARPLOG_DETAIL_SITE_TYPE(level, WARPLOG_SITE_SUMMARY,                        \
                                     WARPLOG_DETAIL_HEAD(__VA_ARGS__), "", #__VA_ARGS__, \
                                     __VA_ARGS__)                                        \
            write_together<warplog_this_site>(                                           \
                0 WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_HOLD, __VA_ARGS__));                \
        }                                                                                \
    } while (0)

#endif
