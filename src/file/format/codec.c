// Chooses a form for each column and plane, writes it, and reads it back.
#define ZSTD_STATIC_LINKING_ONLY // for the name of one parameter
#include "codec.h"

#include <stdlib.h>
#include <string.h>

#include "base/vectorize.h"
#include "bit_packing.h"

enum { COLUMN_CONSTANT, COLUMN_WORDS, COLUMN_PLANES, COLUMN_DELTAS, COLUMN_RAMPS, COLUMN_PACKED };
enum { PLANE_CONSTANT, PLANE_POOLED, PLANE_RAW, PLANE_ZSTD };

enum {
    SPLIT_MIN_WORDS = 16,

    RAMP_MIN_MEAN_WORDS = 6,
    FRAME_MIN_BYTES = 1024, // a smaller plane cannot pay for a frame and a code table
    SAMPLE_BURSTS = 4,
    DELTA_BURST_WORDS = 66,
    RAMPS_MIN_WORDS = SAMPLE_BURSTS * DELTA_BURST_WORDS,
    PLANE_BURST_BYTES = 512,
    PLANE_SAMPLE_BYTES = SAMPLE_BURSTS * PLANE_BURST_BYTES,
    TRIAL_USES = 8,
    TRIAL_DRIFT_SIXTEENTHS = 3,
    PACKED_MIN_WORDS = 4096,
    PACKED_TRIAL_USES = 32,
    PACKED_MOST_EXTRA_SIXTEENTHS = 24,
    RAW_START_BYTES = 8
};

bool codec_encoder_start(codec_encoder *encoder) {
    *encoder = (codec_encoder){.matching = segment_compressor(), .entropy = segment_compressor()};
    if (!encoder->matching || !encoder->entropy) return false;
    // The longest stride leaves nearly all bytes as literals, which it would not code by itself.
    ZSTD_CCtx_setParameter(encoder->entropy, ZSTD_c_strategy, ZSTD_fast);
    ZSTD_CCtx_setParameter(encoder->entropy, ZSTD_c_targetLength, ZSTD_TARGETLENGTH_MAX);
    ZSTD_CCtx_setParameter(encoder->entropy, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
    ZSTD_CCtx_setParameter(encoder->entropy, ZSTD_c_literalCompressionMode, 1);
    return true;
}

void codec_encoder_free(codec_encoder *encoder) {
    ZSTD_freeCCtx(encoder->matching);
    ZSTD_freeCCtx(encoder->entropy);
    text_free(&encoder->pool);
    text_free(&encoder->frames);
    text_free(&encoder->planes);
    text_free(&encoder->ramps);
}

// Within 0.01, for a count of at least 1. A float's bits are nearly its logarithm already.
static inline float rough_log2(int32_t count) {
    float value = (float)count;
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    float fraction = (float)(bits & 0x7fffff) * 0x1p-23f;
    return (float)bits * 0x1p-23f - 127 + 0.3466f * fraction * (1 - fraction);
}

// Of a sample's bytes. Each burst has its own counts, so that a frequent byte need not wait for its
// last increment.
VECTORIZED static double entropy_bits(const unsigned char *sample) {
    uint16_t seen[SAMPLE_BURSTS][256] = {{0}};
    for (size_t i = 0; i < PLANE_BURST_BYTES; ++i)
        for (size_t burst = 0; burst < SAMPLE_BURSTS; ++burst)
            seen[burst][sample[burst * PLANE_BURST_BYTES + i]] += 1;
    int32_t sum = 0;
    for (size_t byte = 0; byte < 256; ++byte) {
        int32_t count = 0;
        for (size_t burst = 0; burst < SAMPLE_BURSTS; ++burst) count += seen[burst][byte];
        sum += count * (int32_t)(256 * rough_log2(count));
    }
    return rough_log2(PLANE_SAMPLE_BYTES) - sum / (256.0 * PLANE_SAMPLE_BYTES);
}

// The compressor that suits a plane, or NULL. Looking for repeats in noise takes several times as
// long as coding it, so a sample has to show some first.
static ZSTD_CCtx *choose_compressor(codec_encoder *encoder, const unsigned char *bytes,
                                    size_t count, plane_trial *trial) {
    if (count < PLANE_SAMPLE_BYTES) return encoder->matching;
    unsigned char sample[PLANE_SAMPLE_BYTES], tried[ZSTD_COMPRESSBOUND(PLANE_SAMPLE_BYTES)];
    for (size_t i = 0; i < SAMPLE_BURSTS; ++i)
        memcpy(sample + i * PLANE_BURST_BYTES, bytes + i * (count / SAMPLE_BURSTS),
               PLANE_BURST_BYTES);
    double bits = entropy_bits(sample);
    if (bits < 1) return encoder->matching; // no code is shorter than a bit
    uint8_t sixteenths = (uint8_t)(16 * bits);
    if (!trial->uses_left || abs(sixteenths - trial->sixteenths) > TRIAL_DRIFT_SIXTEENTHS) {
        size_t stored =
            ZSTD_compress2(encoder->matching, tried, sizeof tried, sample, sizeof sample);
        *trial = (plane_trial){sixteenths, TRIAL_USES,
                               8.0 * (double)stored < 0.9 * bits * sizeof sample};
    }
    trial->uses_left -= 1;
    return trial->repeats ? encoder->matching : bits < 7.4 ? encoder->entropy : NULL;
}

static void put_plane(codec_encoder *encoder, const unsigned char *bytes, size_t count,
                      bool constant, plane_trial *trial) {
    if (constant || count < FRAME_MIN_BYTES) {
        wlog_put_number(&encoder->pool, constant ? PLANE_CONSTANT : PLANE_POOLED);
        warplog_append(&encoder->pool, bytes, constant ? 1 : count);
        return;
    }
    size_t start = encoder->frames.length;
    ZSTD_CCtx *zstd = choose_compressor(encoder, bytes, count, trial);
    if (zstd) segment_compress(zstd, &encoder->frames, bytes, count);
    if (zstd && encoder->frames.length - start < count) {
        wlog_put_number(&encoder->pool, PLANE_ZSTD);
        wlog_put_number(&encoder->pool, encoder->frames.length - start);
        return;
    }
    encoder->frames.length = start;
    wlog_put_number(&encoder->pool, PLANE_RAW);
    segment_put_raw(&encoder->frames, bytes, count);
}

void codec_put_plane(codec_encoder *encoder, const unsigned char *bytes, size_t count) {
    if (count)
        put_plane(encoder, bytes, count, !memcmp(bytes, bytes + 1, count - 1), &(plane_trial){0});
}

// Small differences of either sign become small numbers.
static inline uint32_t fold(uint32_t difference) {
    return difference << 1 ^ -(difference >> 31);
}

static inline uint32_t unfold(uint32_t folded) {
    return folded >> 1 ^ -(folded & 1);
}

static uint32_t bit_length(uint32_t word) {
    return 63u - (uint32_t)__builtin_clzll((uint64_t)word << 1 | 1);
}

// Whether neighbouring differences are more alike than neighbouring words.
static bool deltas_pay(const uint32_t *words, size_t count) {
    size_t bursts = count >= SAMPLE_BURSTS * DELTA_BURST_WORDS ? SAMPLE_BURSTS : 1;
    size_t length = count < DELTA_BURST_WORDS ? count : DELTA_BURST_WORDS;
    uint32_t plain_bits = 0, delta_bits = 0;
    for (size_t burst = 0; burst < bursts; ++burst) {
        const uint32_t *at = words + burst * (count / bursts);
        for (size_t i = 2; i < length; ++i) {
            plain_bits += bit_length(at[i] ^ at[i - 1]);
            delta_bits += bit_length(fold(at[i] - at[i - 1]) ^ fold(at[i - 1] - at[i - 2]));
        }
    }
    return delta_bits < plain_bits;
}

static inline void scatter_bytes(unsigned char *planes, size_t count, size_t i, uint32_t word) {
    planes[i] = (unsigned char)word;
    planes[count + i] = (unsigned char)(word >> 8);
    planes[2 * count + i] = (unsigned char)(word >> 16);
    planes[3 * count + i] = (unsigned char)(word >> 24);
}

// These two return the bits that are not the same in all words.
VECTORIZED static uint32_t split_words(unsigned char *restrict planes,
                                       const uint32_t *restrict words, size_t count) {
    uint32_t varying = 0;
    for (size_t i = 0; i < count; ++i) {
        varying |= words[i] ^ words[0];
        scatter_bytes(planes, count, i, words[i]);
    }
    return varying;
}

// The first difference is made equal to the second, so that a steady count has constant planes.
VECTORIZED static uint32_t split_deltas(unsigned char *restrict planes,
                                        const uint32_t *restrict words, size_t count) {
    uint32_t first = fold(words[1] - words[0]), varying = 0;
    scatter_bytes(planes, count, 0, first);
    for (size_t i = 1; i < count; ++i) {
        uint32_t delta = fold(words[i] - words[i - 1]);
        varying |= delta ^ first;
        scatter_bytes(planes, count, i, delta);
    }
    return varying;
}

static bool is_constant(const uint32_t *words, size_t count) {
    return !memcmp(words, words + 1, (count - 1) * sizeof *words);
}

void codec_put_constant(codec_encoder *encoder, uint32_t word) {
    wlog_put_number(&encoder->pool, COLUMN_CONSTANT);
    warplog_append(&encoder->pool, &word, sizeof word);
}

// Where the encoder's output ends.
typedef struct codec_mark {
    size_t pool, frames;
} codec_mark;

static codec_mark mark_of(const codec_encoder *encoder) {
    return (codec_mark){encoder->pool.length, encoder->frames.length};
}

// Of a bit, for each of the words that have been written since.
static size_t sixteenths_since(const codec_encoder *encoder, codec_mark start, size_t count) {
    return 128 * (encoder->pool.length - start.pool + encoder->frames.length - start.frames) /
           count;
}

static void go_back(codec_encoder *encoder, codec_mark to) {
    encoder->pool.length = to.pool;
    encoder->frames.length = to.frames;
}

// It writes nothing if a word would take more than `most_sixteenths`.
static bool put_packed(codec_encoder *encoder, const uint32_t *words, size_t count,
                       size_t most_sixteenths) {
    codec_mark start = mark_of(encoder);
    wlog_put_number(&encoder->pool, COLUMN_PACKED);
    packed_put(&encoder->pool, &encoder->frames, words, count);
    if (sixteenths_since(encoder, start, count) <= most_sixteenths) return true;
    go_back(encoder, start);
    return false;
}

// The column has just been written as planes, from `start` on. The next ones are packed if that
// takes at most twice the room, and a bit and a half more for a word.
static void try_packing(codec_encoder *encoder, const uint32_t *words, size_t count,
                        codec_mark start, simple_trials *trials) {
    size_t most = sixteenths_since(encoder, start, count);
    most += most < PACKED_MOST_EXTRA_SIXTEENTHS ? most : PACKED_MOST_EXTRA_SIXTEENTHS;
    codec_mark end = mark_of(encoder);
    trials->packed_sixteenths = put_packed(encoder, words, count, most) ? (uint16_t)most : 0;
    trials->uses_left = PACKED_TRIAL_USES;
    go_back(encoder, end);
}

static void put_simple_column(codec_encoder *encoder, const uint32_t *words, size_t count,
                              simple_trials *trials) {
    if (is_constant(words, count)) {
        codec_put_constant(encoder, words[0]);
        return;
    }
    if (count < SPLIT_MIN_WORDS) {
        wlog_put_number(&encoder->pool, COLUMN_WORDS);
        warplog_append(&encoder->pool, words, count * sizeof *words);
        return;
    }
    bool may_pack = encoder->may_pack && count >= PACKED_MIN_WORDS;
    if (may_pack && trials->uses_left) {
        trials->uses_left -= 1;
        if (trials->packed_sixteenths) {
            if (put_packed(encoder, words, count, trials->packed_sixteenths)) return;
            trials->uses_left = 0;
        }
    }
    codec_mark start = mark_of(encoder);
    text_clear(&encoder->planes);
    unsigned char *planes = text_room(&encoder->planes, count * sizeof *words);
    if (!planes) {
        encoder->pool.failed = true;
        return;
    }
    bool deltas = deltas_pay(words, count);
    uint32_t varying =
        deltas ? split_deltas(planes, words, count) : split_words(planes, words, count);
    uint32_t base = 2 * words[0] - words[1];
    wlog_put_number(&encoder->pool, deltas ? COLUMN_DELTAS : COLUMN_PLANES);
    if (deltas) warplog_append(&encoder->pool, &base, sizeof base);
    for (size_t i = 0; i < 4; ++i)
        put_plane(encoder, planes + i * count, count, !(varying >> 8 * i & 255),
                  &trials->planes[i]);
    if (may_pack && trials->is_used && !trials->uses_left)
        try_packing(encoder, words, count, start, trials);
    trials->is_used = true;
}

// Whether most of a sample's words differ from the one before by one `step`, as a thread's index
// does, or a value that a whole warp shares.
static bool find_step(const uint32_t *words, size_t count, uint32_t *step) {
    size_t lead = 0, agreeing = 0, stride = count / SAMPLE_BURSTS;
    for (size_t i = 1; i < DELTA_BURST_WORDS; ++i) {
        if (!lead) *step = words[i] - words[i - 1];
        lead += words[i] - words[i - 1] == *step ? 1 : SIZE_MAX;
    }
    for (const uint32_t *at = words; at < words + SAMPLE_BURSTS * stride; at += stride)
        for (size_t i = 1; i < DELTA_BURST_WORDS; ++i) agreeing += at[i] - at[i - 1] == *step;
    return agreeing > SAMPLE_BURSTS * DELTA_BURST_WORDS * 7 / 8;
}

// Sets breaks[i] to 1 where a ramp starts and to 0 elsewhere, and counts the ramps.
VECTORIZED static size_t mark_ramps(unsigned char *restrict breaks, const uint32_t *restrict words,
                                    size_t count, uint32_t step) {
    uint32_t ramps = breaks[0] = 1;
    for (size_t i = 1; i < count; ++i) ramps += breaks[i] = words[i] - words[i - 1] != step;
    return ramps;
}

static bool put_ramps(codec_encoder *encoder, const uint32_t *words, size_t count, uint32_t step,
                      column_trials *trials) {
    uint64_t eight;
    text_clear(&encoder->planes);
    text_clear(&encoder->ramps);
    unsigned char *breaks = text_room(&encoder->planes, count + sizeof eight);
    if (!breaks) return false;
    size_t ramps = mark_ramps(breaks, words, count, step);
    if (ramps > count / RAMP_MIN_MEAN_WORDS) return false;
    uint32_t *starts = text_room(&encoder->ramps, (2 * ramps + 1) * sizeof *starts);
    if (!starts) return false;
    memset(breaks + count, 0, sizeof eight);
    uint32_t *lengths = starts + ramps, *position = lengths;
    for (size_t i = 0; i < count; i += sizeof eight) {
        memcpy(&eight, breaks + i, sizeof eight);
        for (; eight; eight &= eight - 1)
            *position++ = (uint32_t)(i + (size_t)__builtin_ctzll(eight) / 8);
    }
    *position = (uint32_t)count;
    for (size_t i = 0; i < ramps; ++i) {
        starts[i] = words[lengths[i]];
        lengths[i] = lengths[i + 1] - lengths[i];
    }
    wlog_put_number(&encoder->pool, COLUMN_RAMPS);
    warplog_append(&encoder->pool, &step, sizeof step);
    wlog_put_number(&encoder->pool, ramps);
    put_simple_column(encoder, starts, ramps, &trials->ramp_starts);
    put_simple_column(encoder, lengths, ramps, &trials->ramp_lengths);
    return true;
}

void codec_put_column(codec_encoder *encoder, const uint32_t *words, size_t count,
                      column_trials *trials) {
    uint32_t step = 0;
    if (count >= RAMPS_MIN_WORDS && !is_constant(words, count) && find_step(words, count, &step) &&
        put_ramps(encoder, words, count, step, trials))
        return;
    if (count) put_simple_column(encoder, words, count, &trials->words);
}

void codec_decoder_free(codec_decoder *decoder) {
    text_free(&decoder->ramps);
    for (int i = 0; i < 4; ++i) text_free(&decoder->planes[i]);
}

// A plane's bytes, where they lie or in the scratch of that number; NULL if unsound. One that is
// not wanted is skipped, and the result is only good for comparing with NULL.
static const unsigned char *get_plane(codec_decoder *decoder, int number, bool wanted,
                                      size_t count) {
    warplog_text *scratch = &decoder->planes[number];
    uint64_t form = wlog_get_number(&decoder->pool, PLANE_ZSTD);
    if (form == PLANE_POOLED) return wlog_get(&decoder->pool, count);
    if (form == PLANE_RAW) {
        const unsigned char *frame = wlog_get(&decoder->frames, RAW_START_BYTES + count);
        return frame ? frame + RAW_START_BYTES : NULL;
    }
    if (form == PLANE_ZSTD) {
        size_t stored = wlog_get_number(&decoder->pool, SEGMENT_MAX_BYTES);
        wlog_input frame = wlog_input_of(wlog_get(&decoder->frames, stored), stored);
        if (!frame.at || !wanted) return decoder->pool.failed ? NULL : frame.at;
        bool sound = segment_decompress(decoder->zstd, scratch, frame, count);
        decoder->out_of_memory |= scratch->failed;
        return sound && scratch->length == count ? (unsigned char *)scratch->data : NULL;
    }
    const unsigned char *value = wlog_get(&decoder->pool, 1);
    if (!value || !wanted) return value;
    text_clear(scratch);
    unsigned char *room = text_room(scratch, count);
    decoder->out_of_memory |= !room;
    return room ? memset(room, *value, count) : NULL;
}

bool codec_get_plane(codec_decoder *decoder, unsigned char *bytes, size_t count) {
    if (!count) return true;
    const unsigned char *plane = get_plane(decoder, 0, bytes != NULL, count);
    if (plane && bytes) memcpy(bytes, plane, count);
    return plane != NULL;
}

VECTORIZED static void join_planes(uint32_t *restrict words, const unsigned char *const planes[4],
                                   size_t count) {
    const unsigned char *a = planes[0], *b = planes[1], *c = planes[2], *d = planes[3];
    for (size_t i = 0; i < count; ++i)
        words[i] = a[i] | (uint32_t)b[i] << 8 | (uint32_t)c[i] << 16 | (uint32_t)d[i] << 24;
}

static void add_up(uint32_t *words, size_t count, uint32_t base) {
    for (size_t i = 0; i < count; ++i) words[i] = base += unfold(words[i]);
}

static bool get_simple_column(codec_decoder *decoder, uint64_t form, uint32_t *words,
                              size_t count) {
    if (form == COLUMN_RAMPS) return false;
    if (form == COLUMN_PACKED) return packed_get(&decoder->pool, &decoder->frames, words, count);
    if (form == COLUMN_WORDS) {
        const unsigned char *stored = wlog_get(&decoder->pool, count * sizeof *words);
        if (stored && words) memcpy(words, stored, count * sizeof *words);
        return stored != NULL;
    }
    uint32_t word = 0;
    if (form != COLUMN_PLANES) {
        const unsigned char *stored = wlog_get(&decoder->pool, sizeof word);
        if (!stored) return false;
        memcpy(&word, stored, sizeof word);
    }
    if (form == COLUMN_CONSTANT) {
        for (size_t i = 0; words && i < count; ++i) words[i] = word;
        return true;
    }
    const unsigned char *planes[4];
    for (int i = 0; i < 4; ++i) {
        planes[i] = get_plane(decoder, i, words != NULL, count);
        if (!planes[i]) return false;
    }
    if (words) join_planes(words, planes, count);
    if (words && form == COLUMN_DELTAS) add_up(words, count, word);
    return true;
}

// Whole vectors may run past a ramp's end, where the next ramp then writes over them.
VECTORIZED static bool draw_ramps(uint32_t *restrict words, size_t count,
                                  const uint32_t *restrict starts, const uint32_t *restrict lengths,
                                  size_t ramps, uint32_t step) {
    typedef uint32_t eight_words __attribute__((vector_size(32)));
    const eight_words rise = (eight_words){0, 1, 2, 3, 4, 5, 6, 7} * step;
    for (size_t ramp = 0; ramp < ramps; ++ramp) {
        uint32_t i = 0, length = lengths[ramp];
        if (length > count) return false;
        for (; i < length && i + 8 <= count; i += 8) {
            eight_words next = rise + (starts[ramp] + i * step);
            memcpy(words + i, &next, sizeof next);
        }
        for (; i < length; ++i) words[i] = starts[ramp] + i * step;
        words += length;
        count -= length;
    }
    return count == 0;
}

static bool get_ramps(codec_decoder *decoder, uint32_t *words, size_t count) {
    uint32_t step;
    const unsigned char *stored = wlog_get(&decoder->pool, sizeof step);
    size_t ramps = wlog_get_number(&decoder->pool, count);
    if (!stored || !ramps) return false;
    memcpy(&step, stored, sizeof step);
    text_clear(&decoder->ramps);
    uint32_t *starts = words ? text_room(&decoder->ramps, 2 * ramps * sizeof *starts) : NULL;
    decoder->out_of_memory |= decoder->ramps.failed;
    if (words && !starts) return false;
    for (size_t i = 0; i < 2; ++i) {
        uint64_t form = wlog_get_number(&decoder->pool, COLUMN_PACKED);
        if (!get_simple_column(decoder, form, starts ? starts + i * ramps : NULL, ramps))
            return false;
    }
    return !words || draw_ramps(words, count, starts, starts + ramps, ramps, step);
}

bool codec_get_constant(codec_decoder *decoder, uint32_t *word) {
    wlog_input pool = decoder->pool;
    if (wlog_get_number(&pool, COLUMN_CONSTANT)) return false;
    const unsigned char *stored = wlog_get(&pool, sizeof *word);
    if (!stored) return false;
    memcpy(word, stored, sizeof *word);
    decoder->pool = pool;
    return true;
}

bool codec_get_column(codec_decoder *decoder, uint32_t *words, size_t count) {
    if (!count) return true;
    uint64_t form = wlog_get_number(&decoder->pool, COLUMN_PACKED);
    return form == COLUMN_RAMPS ? get_ramps(decoder, words, count)
                                : get_simple_column(decoder, form, words, count);
}
