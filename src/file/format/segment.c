// Making, checking and finding segments.
#include "segment.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "checksum.h"

_Static_assert(sizeof(segment_header) == 56, "the header has no padding");
_Static_assert(offsetof(segment_header, log_id) == WLOG_ID_OFFSET, "base/wlog.c reads it there");
_Static_assert(offsetof(segment_header, kind) == WLOG_KIND_OFFSET &&
                   (int)SEGMENT_END == WLOG_KIND_END,
               "base/wlog.c looks for an end segment");

enum { SEARCH_WINDOW_BYTES = 16 << 10, SUMMARY_MAX_BYTES = 4 << 20 };

static uint32_t section_checksum(const void *data, size_t bytes) {
    return checksum_bytes(data, bytes, (uint32_t)bytes);
}

segment_header segment_describe(uint16_t kind, const warplog_text *summary,
                                const warplog_text *data) {
    segment_header header = {.version = FORMAT_VERSION,
                             .kind = kind,
                             .summary_bytes = (uint32_t)summary->length,
                             .summary_checksum = section_checksum(summary->data, summary->length),
                             .data_bytes = (uint32_t)data->length,
                             .data_checksum = section_checksum(data->data, data->length)};
    memcpy(header.signature, wlog_signature, sizeof wlog_signature);
    return header;
}

void segment_seal(segment_header *header, uint64_t log_id, uint64_t sequence) {
    header->log_id = log_id;
    header->sequence = sequence;
    header->checksum = section_checksum(header, offsetof(segment_header, checksum));
}

bool segment_header_is_sound(const segment_header *header) {
    return !memcmp(header->signature, wlog_signature, sizeof wlog_signature) &&
           header->version >= 1 && header->version <= FORMAT_VERSION &&
           header->checksum == section_checksum(header, offsetof(segment_header, checksum)) &&
           header->summary_bytes <= SEGMENT_MAX_BYTES && header->data_bytes <= SEGMENT_MAX_BYTES;
}

ZSTD_CCtx *segment_compressor(void) {
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd) return NULL;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    return zstd;
}

void segment_compress(ZSTD_CCtx *zstd, warplog_text *to, const void *data, size_t bytes) {
    size_t most = ZSTD_compressBound(bytes);
    void *room = text_room(to, most);
    if (!room) return;
    size_t stored = ZSTD_compress2(zstd, room, most, data, bytes);
    if (ZSTD_isError(stored))
        to->failed = true;
    else
        to->length += stored;
}

void segment_put_raw(warplog_text *to, const void *data, size_t bytes) {
    uint32_t start[2] = {SEGMENT_SKIPPABLE_MAGIC, (uint32_t)bytes};
    warplog_append(to, start, sizeof start);
    warplog_append(to, data, bytes);
}

bool segment_decompress(ZSTD_DCtx *zstd, warplog_text *to, wlog_input frame, size_t most) {
    const uint32_t magic = ZSTD_MAGICNUMBER;
    text_clear(to);
    if (frame.left < sizeof magic || memcmp(frame.at, &magic, sizeof magic) != 0) return false;
    unsigned long long bytes = ZSTD_getFrameContentSize(frame.at, frame.left);
    if (bytes > most || ZSTD_findFrameCompressedSize(frame.at, frame.left) != frame.left)
        return false;
    void *room = text_extend(to, bytes);
    return room && ZSTD_decompressDCtx(zstd, room, bytes, frame.at, frame.left) == bytes;
}

warplog_status wlog_io_failure(const char *path, const char *what) {
    return warplog_fail(WARPLOG_IO_FAILED, "%s: %s: %s", path, what, strerror(errno));
}

void segment_source_free(segment_source *source) {
    ZSTD_freeDCtx(source->zstd);
    source->zstd = NULL;
    text_free(&source->stored);
    text_free(&source->summary);
}

bool segment_read(segment_source *source, uint64_t offset, void *to, size_t bytes) {
    if (source->status || offset > INT64_MAX - bytes) return false;
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(source->fd, (char *)to + done, bytes - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) source->status = wlog_io_failure(source->path, "cannot read");
        if (got <= 0) return false;
        done += (size_t)got;
    }
    return true;
}

bool segment_read_stored(segment_source *source, uint64_t offset, size_t bytes) {
    text_clear(&source->stored);
    void *room = text_extend(&source->stored, bytes);
    if (!room) source->status = no_memory();
    return room && segment_read(source, offset, room, bytes);
}

bool segment_read_header(segment_source *source, uint64_t offset, segment_header *header) {
    return segment_read(source, offset, header, sizeof *header) && segment_header_is_sound(header);
}

bool segment_check(const segment_source *source, const segment_header *header, bool with_data) {
    const char *summary = source->stored.data + sizeof *header;
    return section_checksum(summary, header->summary_bytes) == header->summary_checksum &&
           (!with_data || section_checksum(summary + header->summary_bytes, header->data_bytes) ==
                              header->data_checksum);
}

bool segment_open(segment_source *source, const segment_header *header, bool with_data) {
    if (!segment_check(source, header, with_data)) return false;
    wlog_input summary = wlog_input_of(source->stored.data + sizeof *header, header->summary_bytes);
    text_clear(&source->summary);
    if (!summary.left) return true;
    if (!source->zstd) source->zstd = ZSTD_createDCtx();
    size_t most = header->kind == SEGMENT_INDEX ? SEGMENT_MAX_BYTES : SUMMARY_MAX_BYTES;
    if (source->zstd && segment_decompress(source->zstd, &source->summary, summary, most))
        return true;
    if (!source->zstd || source->summary.failed) source->status = no_memory();
    return false;
}

bool segment_load(segment_source *source, uint64_t offset, const segment_header *header,
                  bool with_data) {
    size_t bytes = segment_bytes(header) - (with_data ? 0 : header->data_bytes);
    return segment_read_stored(source, offset, bytes) && segment_open(source, header, with_data);
}

// A log that was itself logged has another id or, if it is this log, earlier numbers.
static bool continues(const segment_walk *walk, const segment_header *header) {
    if (!walk->started) return true;
    bool must_rise = header->kind == SEGMENT_CHUNK && header->sequence;
    return header->log_id == walk->header.log_id && header->sequence >= walk->header.sequence &&
           !(must_rise && header->sequence == walk->header.sequence);
}

// The first place from `offset` on with a header that continues the walk, or `end`.
static uint64_t search(segment_source *source, const segment_walk *walk, uint64_t offset,
                       uint64_t end, segment_header *header) {
    unsigned char window[SEARCH_WINDOW_BYTES];
    while (offset + sizeof *header <= end) {
        size_t bytes = end - offset < sizeof window ? end - offset : sizeof window;
        if (!segment_read(source, offset, window, bytes)) break;
        size_t starts = bytes - sizeof *header + 1;
        for (size_t at = 0; at < starts; ++at) {
            const unsigned char *found = memchr(window + at, wlog_signature[0], starts - at);
            if (!found) break;
            at = (size_t)(found - window);
            memcpy(header, found, sizeof *header);
            if (segment_header_is_sound(header) && continues(walk, header)) return offset + at;
        }
        offset += starts;
    }
    return end;
}

bool segment_walk_next(segment_source *source, segment_walk *walk, uint64_t end, bool growing) {
    segment_header header = {0};
    uint64_t offset = walk->next;
    if (offset + sizeof header > end) return false;
    bool found = segment_read_header(source, offset, &header) && continues(walk, &header);
    // Searching from inside the last segment finds its successor even if bytes were taken out.
    if (!found) offset = search(source, walk, walk->started ? walk->offset + 1 : 0, end, &header);
    uint64_t cut_at = offset;
    while (offset < end && offset + segment_bytes(&header) > end) {
        cut_at = offset;
        offset = growing ? end : search(source, walk, offset + 1, end, &header);
    }
    if (source->status) return false;
    uint64_t resumes = offset < end ? offset : cut_at;
    walk->skipped_bytes += resumes > walk->next ? resumes - walk->next : walk->next - resumes;
    walk->next = resumes;
    if (offset == end) return false;
    walk->started = true;
    walk->header = header;
    walk->offset = offset;
    walk->next = offset + segment_bytes(&header);
    return true;
}

void segment_put_identity(warplog_text *to, const wlog_identity *identity, uint32_t flags) {
    wlog_put_number(to, identity->job_id);
    wlog_put_signed(to, identity->opened_unix_ns);
    wlog_put_number(to, identity->rank);
    wlog_put_number(to, identity->pid);
    wlog_put_number(to, flags);
}

uint32_t segment_get_identity(wlog_input *from, wlog_identity *identity) {
    identity->job_id = wlog_get_number(from, UINT64_MAX);
    identity->opened_unix_ns = wlog_get_signed(from, INT64_MAX);
    identity->rank = (uint32_t)wlog_get_number(from, UINT32_MAX);
    identity->pid = (uint32_t)wlog_get_number(from, UINT32_MAX);
    return (uint32_t)wlog_get_number(from, UINT32_MAX);
}
