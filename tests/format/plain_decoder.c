// A second reader, which follows docs/format.md and shares no code with the library. It prints each
// row of a sound file, in the file's order, and last the forms of column and plane that it met.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

typedef struct span {
    const uint8_t *at, *end;
} span;

typedef struct field {
    const char *name;
    uint64_t size, step, steps; // `steps` is 0 for a run-time count
    uint8_t *values;
    uint32_t *stored, *true_low, *true_high; // NULL unless it is spilled
} field;

static unsigned column_forms, plane_forms;

static void expect(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "plain_decoder: expected %s\n", what);
    exit(1);
}

// Nothing is ever freed.
static void *room(uint64_t bytes) {
    static uint64_t memory[8 << 20], used;
    used += bytes / 8 + 1;
    expect(used <= sizeof memory / 8, "a small file");
    return memory + used - bytes / 8 - 1;
}

static span take(span *from, uint64_t bytes) {
    expect(bytes <= (uint64_t)(from->end - from->at), "more bytes");
    from->at += bytes;
    return (span){from->at - bytes, from->at};
}

static uint64_t fixed(span *from, int bytes) {
    uint64_t value = 0;
    for (int i = 0; i < bytes; ++i) value |= (uint64_t)*take(from, 1).at << 8 * i;
    return value;
}

static uint64_t number(span *from) {
    uint64_t byte = fixed(from, 1);
    return byte < 128 ? byte : byte - 128 + 128 * number(from);
}

static int64_t signed_number(span *from) {
    uint64_t value = number(from);
    return value % 2 ? -(int64_t)(value / 2) - 1 : (int64_t)(value / 2);
}

static const char *text(span *from) {
    return (const char *)take(from, strlen((const char *)from->at) + 1).at;
}

static uint32_t checksum(span bytes) {
    uint32_t n = (uint32_t)(bytes.end - bytes.at), sum = 0;
    for (uint32_t i = 0; 4 * i < n; ++i) {
        uint32_t word = (uint32_t)fixed(&bytes, n - 4 * i < 4 ? (int)(n - 4 * i) : 4);
        uint32_t m = (word ^ (n + i * 0x9E3779B1u)) * 0xCC9E2D51u;
        sum += m ^ (m >> 16);
    }
    return sum;
}

static span unzstd(span frame) {
    size_t stored = (size_t)(frame.end - frame.at);
    size_t bytes = ZSTD_getFrameContentSize(frame.at, stored);
    uint8_t *content = room(bytes);
    expect(ZSTD_decompress(content, bytes, frame.at, stored) == bytes, "a zstd frame");
    return (span){content, content + bytes};
}

static span raw_frame(span *from) {
    expect(fixed(from, 4) == 0x184D2A57, "a raw frame");
    return take(from, fixed(from, 4));
}

static uint8_t *plane(span *pool, span *frames, uint64_t n) {
    uint8_t *bytes = room(n);
    if (!n) return bytes;
    uint64_t form = number(pool);
    expect(form <= 3, "a form of plane");
    plane_forms |= 1u << form;
    if (form == 0) return memset(bytes, (int)fixed(pool, 1), n);
    span content = form == 1   ? take(pool, n)
                   : form == 2 ? raw_frame(frames)
                               : unzstd(take(frames, number(pool)));
    expect(content.at + n == content.end, "a plane of n bytes");
    return memcpy(bytes, content.at, n);
}

static void unpack(span *pool, span *frames, uint32_t *words, uint64_t n, uint32_t word) {
    span bits = raw_frame(frames);
    for (uint64_t first = 0; first < n; first += 256) {
        uint64_t width = number(pool), shift = number(pool);
        uint32_t least = (uint32_t)signed_number(pool);
        expect(width <= 32 && shift < 32, "a block's width and shift");
        const uint8_t *block = take(&bits, 32 * width).at;
        for (uint64_t i = 0; i < 256 && first + i < n; ++i) {
            uint32_t item = 0;
            for (uint64_t bit = 0, at = i / 8 * width; bit < width; ++bit, ++at)
                item |= (uint32_t)(block[4 * (at / 32 * 8 + i % 8) + at % 32 / 8] >> at % 8 & 1)
                        << bit;
            words[first + i] = word += least + (item << shift);
        }
    }
    expect(bits.at == bits.end, "the blocks' end");
}

static uint32_t *column(span *pool, span *frames, uint64_t n) {
    uint32_t *words = room(4 * n);
    if (!n) return words;
    uint64_t form = number(pool);
    expect(form <= 5, "a form of column");
    column_forms |= 1u << form;
    uint32_t word = form == 0 || form >= 3 ? (uint32_t)fixed(pool, 4) : 0;
    for (uint64_t i = 0; form <= 1 && i < n; ++i) words[i] = form ? (uint32_t)fixed(pool, 4) : word;
    for (int j = 0; (form == 2 || form == 3) && j < 4; ++j) {
        const uint8_t *bytes = plane(pool, frames, n);
        for (uint64_t i = 0; i < n; ++i) words[i] |= (uint32_t)bytes[i] << 8 * j;
    }
    for (uint64_t i = 0; form == 3 && i < n; ++i)
        words[i] = word += (words[i] >> 1) ^ -(words[i] & 1);
    if (form == 4) {
        uint64_t ramps = number(pool), i = 0;
        const uint32_t *starts = column(pool, frames, ramps);
        const uint32_t *lengths = column(pool, frames, ramps);
        for (uint64_t ramp = 0; ramp < ramps; ++ramp)
            for (uint32_t j = 0; j < lengths[ramp] && i < n; ++j)
                words[i++] = starts[ramp] + j * word;
        expect(i == n, "ramps of n words");
    }
    if (form == 5) unpack(pool, frames, words, n, word);
    return words;
}

// `k` columns of `n` words, dealt back.
static uint8_t *dealt_columns(span *pool, span *frames, uint64_t k, uint64_t n) {
    uint32_t *words = room(4 * k * n);
    for (uint64_t j = 0; j < k; ++j) {
        const uint32_t *dealt = column(pool, frames, n);
        for (uint64_t i = 0; i < n; ++i) words[i * k + j] = dealt[i];
    }
    return (uint8_t *)words;
}

static uint64_t read_fields(span *from, field *fields) {
    uint64_t count = number(from);
    expect(count <= 64, "at most 64 fields");
    for (field *f = fields; f < fields + count; ++f) {
        *f = (field){.name = text(from), .step = 1};
        number(from);
        uint64_t rank = number(from);
        f->steps = rank ? number(from) : 1;
        for (uint64_t i = 1; i < rank; ++i) f->step *= number(from);
        text(from);
        number(from);
        f->size = number(from);
        f->step *= f->size;
        number(from);
        number(from);
        read_fields(from, room(64 * sizeof(field)));
    }
    return count;
}

static void read_values(field *f, span *pool, span *frames, uint64_t rows) {
    if (f->steps && f->steps * f->step <= 256) {
        f->values = dealt_columns(pool, frames, (f->steps * f->step + 3) / 4, rows);
        return;
    }
    uint64_t bytes = number(pool), k = f->size % 4 == 0 && f->size / 4 <= 64 ? f->size / 4 : 1;
    expect(k > 0, "a size");
    f->stored = column(pool, frames, rows);
    f->true_low = column(pool, frames, rows);
    f->true_high = column(pool, frames, rows);
    f->values = f->size == 1 ? plane(pool, frames, bytes)
                             : dealt_columns(pool, frames, k, (bytes + 3) / 4 / k);
}

static void print_value(field *f, uint64_t row) {
    uint64_t bytes = f->stored ? f->stored[row] : f->steps * f->step;
    printf(" %s=", f->name);
    for (uint64_t i = 0; i < bytes; ++i) printf("%02x", f->values[i]);
    printf("/%" PRIu64,
           f->stored ? (uint64_t)f->true_high[row] << 32 | f->true_low[row] : f->steps);
    f->values += f->stored ? bytes : (bytes + 3) / 4 * 4;
}

static void print_part(span description, int64_t device, uint64_t groups, uint64_t rows, span pool,
                       span frames) {
    const char *event = text(&description), *file = text(&description);
    text(&description);
    uint64_t line = number(&description), level = number(&description);
    uint64_t flags = number(&description);
    field *fields = room(64 * sizeof(field));
    uint64_t field_count = read_fields(&description, fields), row = 0;
    const char *function = flags & 64 ? text(&description) : "";
    expect(description.at == description.end, "the description's end");
    const uint32_t *c[10];
    for (int i = 0; i < 10; ++i) c[i] = column(&pool, &frames, groups);
    for (uint64_t i = 0; i < field_count; ++i) read_values(&fields[i], &pool, &frames, rows);
    expect(pool.at == pool.end && frames.at == frames.end, "the part's end");
    for (uint64_t g = 0; g < groups; ++g) {
        for (uint32_t lane = 0; lane < 32; ++lane) {
            if (!(c[1][g] >> lane & 1)) continue;
            uint32_t x = c[9][g] % 1024 + 1, y = c[9][g] / 1024 % 1024 + 1;
            uint32_t thread = (c[9][g] >> 20) * 32 + lane;
            printf("%s %s:%" PRIu64 "%s level %" PRIu64 " time %" PRId64 " device %" PRId64
                   " launch %" PRIu64 " block %u,%u,%u of %u,%u thread %u,%u,%u",
                   event, file, line, function, level, (int64_t)((uint64_t)c[3][g] << 32 | c[2][g]),
                   device, (uint64_t)(c[5][g] % 65536) << 32 | c[4][g], c[6][g], c[7][g] % 65536,
                   c[7][g] >> 16, c[8][g], c[5][g] >> 16, thread % x, thread / x % y,
                   thread / x / y);
            for (uint64_t i = 0; i < field_count; ++i) print_value(&fields[i], row);
            printf("\n");
            row += 1;
        }
    }
    expect(row == rows, "a row for each lane");
}

// The pool lies behind all frames, so the first pass only steps over those.
static void print_chunk(span summary, span data) {
    span pool = data;
    for (int pass = 0; pass < 2; ++pass) {
        span from = summary;
        for (uint64_t parts = number(&from); parts; --parts) {
            span description = take(&from, number(&from));
            int64_t device = signed_number(&from);
            uint64_t groups = number(&from), rows = number(&from);
            for (int skipped = 0; skipped < 3; ++skipped) number(&from);
            uint64_t pool_bytes = number(&from), frame_bytes = number(&from);
            if (pass == 0)
                take(&pool, frame_bytes);
            else
                print_part(description, device, groups, rows, take(&pool, pool_bytes),
                           take(&data, frame_bytes));
        }
        if (pass == 0) pool = unzstd(pool);
    }
}

// Each entry must lead to the header of a chunk with its sequence.
static void check_index(span from, span file) {
    for (uint64_t sites = number(&from); sites; --sites) {
        take(&from, number(&from));
        for (int skipped = 0; skipped < 3; ++skipped) number(&from);
    }
    for (uint64_t chunks = number(&from), sequence = 0; chunks; --chunks) {
        take(&file, number(&from));
        span chunk = take(&file, number(&from));
        sequence += number(&from);
        for (int skipped = 0; skipped < 5; ++skipped) number(&from);
        take(&chunk, 14);
        expect(fixed(&chunk, 2) == 2 && fixed(&chunk, 8) && fixed(&chunk, 8) == sequence,
               "a chunk");
    }
}

static void print_end(span from) {
    uint64_t job = number(&from);
    int64_t opened = signed_number(&from);
    uint64_t rank = number(&from), pid = number(&from);
    number(&from);
    int64_t time = signed_number(&from);
    uint64_t flags = number(&from);
    span ending = take(&from, number(&from));
    printf("job %" PRIu64 " opened %" PRId64 " rank %" PRIu64 " pid %" PRIu64 " time %" PRId64
           " crashed %d: %.*s\n",
           job, opened, rank, pid, time, (int)(flags & 1), (int)(ending.end - ending.at),
           ending.at);
}

int main(int count, char **arguments) {
    FILE *stream = count == 2 ? fopen(arguments[1], "rb") : NULL;
    expect(stream != NULL, "a file");
    uint8_t *start = room(4 << 20);
    const span file = {start, start + fread(start, 1, 4 << 20, stream)};
    fclose(stream);
    for (span rest = file; rest.at < rest.end;) {
        const uint8_t *segment = rest.at;
        span header = raw_frame(&rest);
        const unsigned char *version = take(&header, 6).at;
        expect(!memcmp(version, "wlog\1\0", 6) || !memcmp(version, "wlog\2\0", 6),
               "version 1 or 2");
        uint64_t kind = fixed(&header, 2);
        take(&header, 16);
        span summary = take(&rest, fixed(&header, 4));
        expect(fixed(&header, 4) == checksum(summary), "the summary's checksum");
        span data = take(&rest, fixed(&header, 4));
        expect(fixed(&header, 4) == checksum(data), "the data's checksum");
        take(&header, 4);
        expect(fixed(&header, 4) == checksum((span){segment, segment + 52}),
               "the header's checksum");
        if (kind == 2) print_chunk(unzstd(summary), data);
        if (kind == 4) check_index(unzstd(summary), file);
        if (kind != 5) continue;
        print_end(unzstd(summary));
        span offsets = raw_frame(&data);
        take(&offsets, 8);
        expect(file.at + fixed(&offsets, 8) == segment, "the end's own offset");
    }
    fprintf(stderr, "column forms %x, plane forms %x\n", column_forms, plane_forms);
    return 0;
}
