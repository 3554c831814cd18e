#define ZSTD_STATIC_LINKING_ONLY // for the name of one parameter
#include "codec.h"

#include <math.h>
#include <string.h>

#include "vectorize.h"

enum { COLUMN_CONSTANT, COLUMN_WORDS, COLUMN_PLANES, COLUMN_DELTAS };
enum { PLANE_CONSTANT, PLANE_POOLED, PLANE_RAW, PLANE_ZSTD };

enum {
    SPLIT_MIN_WORDS = 16,
    FRAME_MIN_BYTES = 1024, // a smaller plane cannot pay for a frame and a code table
    SAMPLE_BURSTS = 4,
    DELTA_BURST_WORDS = 66,
    PLANE_BURST_BYTES = 512,
    PLANE_SAMPLE_BYTES = SAMPLE_BURSTS * PLANE_BURST_BYTES,
    RAW_START_BYTES = 8
};

bool codec_encoder_start(codec_encoder *encoder) {
    *encoder = (codec_encoder){.matching = block_compressor(), .entropy = block_compressor()};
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
    wlog_buffer_free(&encoder->pool);
    wlog_buffer_free(&encoder->frames);
    wlog_buffer_free(&encoder->planes);
}

static double entropy_bits(const unsigned char *bytes, size_t count) {
    uint32_t seen[256] = {0};
    for (size_t i = 0; i < count; ++i) seen[bytes[i]] += 1;
    float sum = 0;
    for (int i = 0; i < 256; ++i)
        if (seen[i] > 1) sum += (float)seen[i] * log2f((float)seen[i]);
    return log2((double)count) - sum / (double)count;
}

// The compressor that suits a plane, or NULL. Looking for repeats in noise takes several times as
// long as coding it, so a sample has to show some first.
static ZSTD_CCtx *choose_compressor(codec_encoder *encoder, const unsigned char *bytes,
                                    size_t count) {
    if (count <= 2 * PLANE_SAMPLE_BYTES) return encoder->matching;
    unsigned char sample[PLANE_SAMPLE_BYTES], trial[ZSTD_COMPRESSBOUND(PLANE_SAMPLE_BYTES)];
    for (size_t i = 0; i < SAMPLE_BURSTS; ++i)
        memcpy(sample + i * PLANE_BURST_BYTES, bytes + i * (count / SAMPLE_BURSTS),
               PLANE_BURST_BYTES);
    double bits = entropy_bits(sample, sizeof sample);
    if (bits < 1) return encoder->matching; // no code is shorter than a bit
    size_t stored = ZSTD_compress2(encoder->matching, trial, sizeof trial, sample, sizeof sample);
    if (8.0 * (double)stored < 0.9 * bits * sizeof sample) return encoder->matching;
    return bits < 7.4 ? encoder->entropy : NULL;
}

static void put_plane(codec_encoder *encoder, const unsigned char *bytes, size_t count,
                      bool constant) {
    if (constant || count < FRAME_MIN_BYTES) {
        wlog_put_number(&encoder->pool, constant ? PLANE_CONSTANT : PLANE_POOLED);
        wlog_put(&encoder->pool, bytes, constant ? 1 : count);
        return;
    }
    size_t start = encoder->frames.bytes;
    ZSTD_CCtx *zstd = choose_compressor(encoder, bytes, count);
    if (zstd) block_compress(zstd, &encoder->frames, bytes, count);
    if (zstd && encoder->frames.bytes - start < count) {
        wlog_put_number(&encoder->pool, PLANE_ZSTD);
        wlog_put_number(&encoder->pool, encoder->frames.bytes - start);
        return;
    }
    encoder->frames.bytes = start;
    wlog_put_number(&encoder->pool, PLANE_RAW);
    block_put_raw(&encoder->frames, bytes, count);
}

void codec_put_plane(codec_encoder *encoder, const unsigned char *bytes, size_t count) {
    if (count) put_plane(encoder, bytes, count, !memcmp(bytes, bytes + 1, count - 1));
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

void codec_put_column(codec_encoder *encoder, const uint32_t *words, size_t count) {
    if (!count) return;
    bool constant = !memcmp(words, words + 1, (count - 1) * sizeof *words);
    if (constant || count < SPLIT_MIN_WORDS) {
        wlog_put_number(&encoder->pool, constant ? COLUMN_CONSTANT : COLUMN_WORDS);
        wlog_put(&encoder->pool, words, (constant ? 1 : count) * sizeof *words);
        return;
    }
    wlog_buffer_clear(&encoder->planes);
    unsigned char *planes = wlog_room(&encoder->planes, count * sizeof *words);
    if (!planes) {
        encoder->pool.failed = true;
        return;
    }
    bool deltas = deltas_pay(words, count);
    uint32_t varying =
        deltas ? split_deltas(planes, words, count) : split_words(planes, words, count);
    uint32_t base = 2 * words[0] - words[1];
    wlog_put_number(&encoder->pool, deltas ? COLUMN_DELTAS : COLUMN_PLANES);
    if (deltas) wlog_put(&encoder->pool, &base, sizeof base);
    for (size_t i = 0; i < 4; ++i)
        put_plane(encoder, planes + i * count, count, !(varying >> 8 * i & 255));
}

void codec_decoder_free(codec_decoder *decoder) {
    for (int i = 0; i < 4; ++i) wlog_buffer_free(&decoder->planes[i]);
}

// A plane's bytes, where they lie or in `scratch`; NULL if unsound. With no scratch, the plane is
// skipped, and the result is only good for comparing with NULL.
static const unsigned char *get_plane(codec_decoder *decoder, wlog_buffer *scratch, size_t count) {
    uint64_t form = wlog_get_number(&decoder->pool, PLANE_ZSTD);
    if (form == PLANE_POOLED) return wlog_get(&decoder->pool, count);
    if (form == PLANE_RAW) {
        const unsigned char *frame = wlog_get(&decoder->frames, RAW_START_BYTES + count);
        return frame ? frame + RAW_START_BYTES : NULL;
    }
    if (form == PLANE_ZSTD) {
        size_t stored = wlog_get_number(&decoder->pool, BLOCK_MAX_BYTES);
        wlog_input frame = {wlog_get(&decoder->frames, stored), stored, false};
        if (!frame.at || !scratch) return decoder->pool.failed ? NULL : frame.at;
        bool sound = block_decompress(decoder->zstd, scratch, frame, count);
        decoder->out_of_memory |= scratch->failed;
        return sound && scratch->bytes == count ? scratch->data : NULL;
    }
    const unsigned char *value = wlog_get(&decoder->pool, 1);
    if (!value || !scratch) return value;
    wlog_buffer_clear(scratch);
    unsigned char *room = wlog_room(scratch, count);
    decoder->out_of_memory |= !room;
    return room ? memset(room, *value, count) : NULL;
}

bool codec_get_plane(codec_decoder *decoder, unsigned char *bytes, size_t count) {
    if (!count) return true;
    const unsigned char *plane = get_plane(decoder, bytes ? decoder->planes : NULL, count);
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

bool codec_get_column(codec_decoder *decoder, uint32_t *words, size_t count) {
    if (!count) return true;
    uint64_t form = wlog_get_number(&decoder->pool, COLUMN_DELTAS);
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
        planes[i] = get_plane(decoder, words ? &decoder->planes[i] : NULL, count);
        if (!planes[i]) return false;
    }
    if (words) join_planes(words, planes, count);
    if (words && form == COLUMN_DELTAS) add_up(words, count, word);
    return true;
}
