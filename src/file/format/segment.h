// A file is a series of segments, each a header, a summary and data (docs/format.md).
#ifndef WARPLOG_FORMAT_SEGMENT_H
#define WARPLOG_FORMAT_SEGMENT_H

#include <zstd.h>

#include "base/wlog.h"
#include "encoding.h"

enum { FORMAT_VERSION = 2 }; // each version only adds to the one before
enum { SEGMENT_HEAD = 1, SEGMENT_CHUNK, SEGMENT_SETTLED, SEGMENT_INDEX, SEGMENT_END };
enum { SEGMENT_MAX_BYTES = 32 << 20 }; // for a summary, stored or not, and for data
#define SEGMENT_SKIPPABLE_MAGIC 0x184d2a57u
#define TIME_MAX_NS (INT64_C(1) << 61) // so that sums of times cannot overflow

typedef struct segment_header {
    unsigned char signature[WLOG_SIGNATURE_BYTES];
    uint16_t version;
    uint16_t kind;
    uint64_t log_id;
    uint64_t sequence;
    uint32_t summary_bytes, summary_checksum;
    uint32_t data_bytes, data_checksum;
    uint32_t reserved;
    uint32_t checksum;
} segment_header;

static inline uint64_t segment_bytes(const segment_header *header) {
    return sizeof *header + (uint64_t)header->summary_bytes + header->data_bytes;
}

// A header that still needs sealing, for a stored summary and data.
segment_header segment_describe(uint16_t kind, const warplog_text *summary,
                                const warplog_text *data);
void segment_seal(segment_header *header, uint64_t log_id, uint64_t sequence);
bool segment_header_is_sound(const segment_header *header);

// Appends `data` to `to` as one zstd frame, or as one skippable frame.
ZSTD_CCtx *segment_compressor(void);
void segment_compress(ZSTD_CCtx *zstd, warplog_text *to, const void *data, size_t bytes);
void segment_put_raw(warplog_text *to, const void *data, size_t bytes);

// Replaces what `to` holds with a zstd frame's content. False if that is unsound or over `most`
// bytes, or if `to` failed.
bool segment_decompress(ZSTD_DCtx *zstd, warplog_text *to, wlog_input frame, size_t most);

// Sets the last error from errno, and returns its status.
warplog_status wlog_io_failure(const char *path, const char *what);

// A file being read. Its functions return false where the bytes are missing or unsound, and also
// after a failure of the system, which is kept in `status`.
typedef struct segment_source {
    int fd;
    const char *path;
    warplog_status status;
    ZSTD_DCtx *zstd;
    warplog_text stored;  // the bytes last read
    warplog_text summary; // decompressed
} segment_source;

void segment_source_free(segment_source *source);
bool segment_read(segment_source *source, uint64_t offset, void *to, size_t bytes);
bool segment_read_stored(segment_source *source, uint64_t offset, size_t bytes);
bool segment_read_header(segment_source *source, uint64_t offset, segment_header *header);

// Checks `stored`, which holds a segment from its header on. Opening also decompresses the summary.
bool segment_check(const segment_source *source, const segment_header *header, bool with_data);
bool segment_open(segment_source *source, const segment_header *header, bool with_data);

// Reads the segment at `offset`, and opens it.
bool segment_load(segment_source *source, uint64_t offset, const segment_header *header,
                  bool with_data);

static inline wlog_input segment_summary(const segment_source *source) {
    return wlog_input_of(source->summary.data, source->summary.length);
}

// Goes through the segments of one log, and past whatever lies between them.
typedef struct segment_walk {
    uint64_t next;          // where a segment should start
    uint64_t offset;        // of the segment last found
    uint64_t skipped_bytes; // in all
    bool started;
    segment_header header; // of the segment last found
} segment_walk;

// The next segment that has a sound header and lies wholly before `end`. Where there is none,
// `next` is at a segment that is cut short, or at `end`. A file that is `growing` is never searched
// behind such a segment.
bool segment_walk_next(segment_source *source, segment_walk *walk, uint64_t end, bool growing);

enum { HEAD_REWRITTEN = 1 };
void segment_put_identity(warplog_text *to, const wlog_identity *identity, uint32_t flags);
uint32_t segment_get_identity(wlog_input *from, wlog_identity *identity);

enum { END_CRASHED = 1, END_TRUNCATED = 2 };

// An end segment's data, and so the last bytes of a finished file.
typedef struct segment_trailer {
    uint64_t index_offset; // 0 if there is no index
    uint64_t end_offset;
} segment_trailer;

#endif
