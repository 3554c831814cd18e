// Columns of words and planes of bytes, whatever their types. What is small goes in the chunk's
// pool, which is compressed as one; a large plane is a zstd frame of its own.
#ifndef WARPLOG_FORMAT_CODEC_H
#define WARPLOG_FORMAT_CODEC_H

#include "segment.h"

typedef struct codec_encoder {
    ZSTD_CCtx *matching; // looks for repeats
    ZSTD_CCtx *entropy;  // only gives frequent bytes short codes
    warplog_text pool, frames;
    warplog_text planes, ramps; // scratch
    bool may_pack;              // gives up a little room for speed
} codec_encoder;

bool codec_encoder_start(codec_encoder *encoder);
void codec_encoder_free(codec_encoder *encoder);

// What a trial compression last showed of a plane, which spares the next chunks theirs. It starts
// as all zeros, and bears only on size and speed.
typedef struct plane_trial {
    uint8_t sixteenths; // of a bit: the entropy of the bytes tried
    uint8_t uses_left;
    bool repeats;
} plane_trial;

// The same for a column's packed form.
typedef struct simple_trials {
    plane_trial planes[4];
    uint16_t packed_sixteenths; // of a bit: the most that a packed word may take; 0 not to pack
    uint8_t uses_left;
    bool is_used; // so it may be used again, and a trial can pay
} simple_trials;

typedef struct column_trials {
    simple_trials words, ramp_starts, ramp_lengths;
} column_trials;

// Any number of that word, but none.
void codec_put_constant(codec_encoder *encoder, uint32_t word);

// These write nothing for a count of 0. A failure shows in `pool` or `frames`.
void codec_put_column(codec_encoder *encoder, const uint32_t *words, size_t count,
                      column_trials *trials);
void codec_put_plane(codec_encoder *encoder, const unsigned char *bytes, size_t count);

typedef struct codec_decoder {
    ZSTD_DCtx *zstd;
    wlog_input pool, frames;
    warplog_text planes[4], ramps; // scratch
    bool out_of_memory;
} codec_decoder;

void codec_decoder_free(codec_decoder *decoder);

// Takes a column that is not empty if it is constant, and otherwise nothing.
bool codec_get_constant(codec_decoder *decoder, uint32_t *word);

// These skip what they are given no place for, and return false for unsound input.
bool codec_get_column(codec_decoder *decoder, uint32_t *words, size_t count);
bool codec_get_plane(codec_decoder *decoder, unsigned char *bytes, size_t count);

#endif
