// The input is two bytes of length, a site in a ring's form of that length, and a frame. A length
// of 0 takes a rich site that is known to be sound. The checksum is put right, so that it hides
// nothing.
#include <stdlib.h>
#include <string.h>
#include <warplog/detail/description.h>
#include <warplog/warplog.h>

#include "file/format/checksum.h"
#include "log/collector/frame.h"

typedef struct padded {
    char name[5];
    double value;
    short last;
} padded;
WARPLOG_DESCRIBE(padded, name, value, last);

static size_t sound_site(unsigned char *out) {
    warplog_field fields[] = {*WARPLOG_STRUCT_DESCRIPTOR(padded),
                              *WARPLOG_STRUCT_DESCRIPTOR(padded), *WARPLOG_DESCRIPTOR(char[1]),
                              *WARPLOG_DESCRIPTOR(float[100])};
    fields[1].rank = 1;
    fields[1].extent[0] = fields[2].extent[0] = WARPLOG_RUN_TIME_COUNT;
    warplog_site site = {"event", "file", "", 1, WARPLOG_LEVEL_INFO, 0, 4, fields, ""};
    return warplog_describe_for_ring(out, "\"event\", a, f(b, c), ',', a", &site).bytes;
}

static void try_frame(const collected_site *site, const uint8_t *data, size_t size) {
    static char texts[WARPLOG_SPILL_MAX_BYTES + 2];
    if (size < sizeof(warplog_frame_header) || size > WARPLOG_FRAME_MAX_BYTES) return;
    uint32_t words = (uint32_t)(size - sizeof(warplog_frame_header)) / 4;
    size_t bytes = warplog_frame_bytes(words);
    warplog_frame_header *frame = calloc(1, bytes);
    if (!frame) abort();
    memcpy(frame, data, sizeof *frame + 4 * words);
    frame_check(frame, bytes, frame->stamp);
    frame->site_words = words << 16;
    frame->checksum =
        checksum_bytes(frame + 1, 4 * words, frame->stamp) + warplog_header_checksum(frame);
    if (frame_check(frame, bytes, frame->stamp) == FRAME_WHOLE && frame_fits(frame, site)) {
        log_note note;
        uint32_t stamp = frame->stamp;
        frame_read_note(frame, site, &note, texts);
        frame_has_non_finite(frame, site);
        ((unsigned char *)frame)[(frame->time_low % (sizeof *frame + 4 * words)) | 3] ^= 64;
        if (frame_check(frame, bytes, stamp) == FRAME_WHOLE) abort();
        memcpy(frame, data, sizeof *frame + 4 * words);
        frame->site_words = words << 16;
        frame_scrub(frame, site);
        if (!frame_fits(frame, site)) abort();
    }
    free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    unsigned char sound[1024];
    size_t site_bytes = size < 2 ? 0 : data[0] | (size_t)data[1] << 8;
    if (size < 2 + site_bytes) return 0;
    collected_site *site;
    if (site_create(site_bytes ? data + 2 : sound, site_bytes ? site_bytes : sound_site(sound),
                    &site) == WARPLOG_OK)
        try_frame(site, data + 2 + site_bytes, size - 2 - site_bytes);
    site_destroy(site);
    return 0;
}
