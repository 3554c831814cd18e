// Writes one record with a whole block, a word to a thread. An operation's record has hundreds of
// words, and stands between its kernel and the next: one lane would take microseconds. The fields
// lay themselves out as they do for a warp (site_cpp.h), through puts that keep just one word.
#ifndef WARPLOG_HEALTH_GPU_BLOCK_RECORD_CUH
#define WARPLOG_HEALTH_GPU_BLOCK_RECORD_CUH

#include "launch.cuh"

#include <warplog/warplog.h>

#include <type_traits>

// Stands for a frame of one lane, of which only the word at `index` is wanted.
struct one_word {
    warplog_u32 index, spill_word, word;

    // `data` is aligned to words, and padded to them with zeros.
    __device__ __forceinline__ void look_in(const void *data, warplog_u32 first,
                                            warplog_u32 words) {
        if (index - first < words) word = static_cast<const warplog_u32 *>(data)[index - first];
    }
};

__device__ __forceinline__ void warplog_frame_put_column(one_word *own, warplog_u32 column,
                                                         warplog_u32 word) {
    own->word = own->index == column ? word : own->word;
}

__device__ __forceinline__ void warplog_frame_put_spill(one_word *own, warplog_u32 column,
                                                        const warplog_spill *spill) {
    for (warplog_u32 i = 0; i < WARPLOG_SPILL_WORDS; ++i)
        warplog_frame_put_column(own, column + i, warplog_spill_column(spill, i));
    own->look_in(spill->data, own->spill_word, warplog_words_of_bytes(spill->bytes));
    own->spill_word += warplog_words_of_bytes(spill->bytes);
}

// A struct is in memory, where a number is in registers.
template <class T>
__device__ __forceinline__ std::enable_if_t<std::is_class_v<T>>
put_in_columns(one_word *own, warplog_u32 column, const void *data) {
    own->look_in(data, column, sizeof(T) / 4);
}

// A record that follows another library's kernel finds its code in no cache, and may have to look
// its site up in host memory. An idle block spares it both, by writing one to no ring beforehand.
struct head_start {
    warplog_u32 *scratch;   // for that block, with room for a word from each thread and a header
    warplog_u64 *next_site; // where it leaves `site` for the next kernel
    warplog_u64 site;       // the ring's seed and the site's index, or 0
};

struct block_writer {
    // A constructor, because braces evaluate the arguments in order, as spilling needs. Structs and
    // arrays are read only after a barrier, so other warps can fill them while room is reserved.
    template <class... T>
    __device__ __forceinline__ block_writer(const head_start *ahead, const warplog_ring_site &site,
                                            const warplog_u32 &spill_words,
                                            const warplog::detail::field_writer<T> &...fields) {
        __shared__ warplog_u32 *start, stamp, sum;
        warplog_u32 index = 0, columns = warplog::detail::record_writer<T...>::columns;
        warplog_frame frame = warplog_frame_of(1, columns);
        frame.payload_words += spill_words;
        if (ahead && ahead->scratch) frame.payload_words = min(frame.payload_words, THREADS);
        bool begun = threadIdx.x == 0 && WARPLOG_ENABLED((int)site.level) &&
                     begin(ahead, site, &frame, &index);
        if (begun) {
            start = frame.start;
            stamp = frame.stamp;
            sum = 0;
        }
        if (!__syncthreads_or(begun)) return;
        frame.start = start;
        frame.stamp = stamp;
#pragma unroll 1
        for (warplog_u32 at = threadIdx.x; at < frame.payload_words; at += THREADS) {
            one_word own = {at, columns, 0};
            warplog_u32 column = 0;
            (fields.put(&own, &column), ...);
            warplog_frame_put(&frame, at, own.word);
        }
        frame.sum = warplog_lane_sum(ALL_LANES, frame.sum);
        if (threadIdx.x % 32 == 0) atomicAdd(&sum, frame.sum);
        __syncthreads();
        if (!begun) return;
        frame.sum = sum;
        warplog_frame_commit(&frame, index);
        if (ahead && ahead->scratch) *ahead->next_site = find_site(site);
    }

  private:
    static __device__ __forceinline__ warplog_u32 ring_mark() {
        return warplog_detail_ring.stamp_seed | 1;
    }

    static __device__ __forceinline__ warplog_u64 find_site(const warplog_ring_site &site) {
        warplog_u32 index = 0;
        bool takes_all =
            warplog_site_switch(&warplog_detail_ring, &site, &index) == WARPLOG_ENTRY_ON &&
            !warplog_site_is_selective(&warplog_detail_ring, &site);
        return takes_all ? (warplog_u64)ring_mark() << 32 | index : 0;
    }

    static __device__ __forceinline__ bool begin(const head_start *ahead,
                                                 const warplog_ring_site &site,
                                                 warplog_frame *frame, warplog_u32 *index) {
        const warplog_ring *ring = &warplog_detail_ring;
        if (ahead && ahead->scratch) {
            frame->start = ahead->scratch;
            return true;
        }
        if (ahead && ahead->site >> 32 == ring_mark())
            *index = (warplog_u32)ahead->site;
        else if (!warplog_admit(ring, &site, 1, index))
            return false;
        return warplog_frame_begin(frame, ring, &site, *index);
    }
};

template <class Site, class... Holder>
__device__ __forceinline__ void write_from_block(const head_start *ahead,
                                                 const Holder &...holders) {
    using namespace warplog::detail;
    warplog_u32 spill_words = 0;
    block_writer{ahead, ring_site<compiled<described<Site, typename Holder::type...>>>(),
                 spill_words,
                 field_writer<typename Holder::type>(holders.argument(), &spill_words)...};
}

// For all threads of a block, with the same named values in each. `ahead` may be null.
#define RECORD_FROM_BLOCK(ahead, level, flags, ...)                                      \
    do {                                                                                 \
        WARPLOG_DETAIL_SITE_TYPE(level, flags, WARPLOG_DETAIL_HEAD(__VA_ARGS__), "", "", \
                                 __VA_ARGS__)                                            \
        write_from_block<warplog_this_site>(                                             \
            ahead WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_HOLD, __VA_ARGS__));                \
    } while (0)

#endif
