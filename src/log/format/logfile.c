#include "logfile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "storage.h"

enum {
    OPEN_FILES_MAX = 64,
    HEADS_MAX_BYTES = 4096,
    WAIT_STEP_MS = 2,
    WAIT_FOR_PROGRESS_MS = 10000,
    WAIT_FOR_PROXY_MS = 500,
    // Real notes and marks each cost some of the file, since their times differ.
    NOTES_BASE = 1 << 22,
    NOTES_FOR_A_FILE_BYTE = 8,
    SCOPES_BASE_BYTES = 128 << 20,
    SCOPE_BYTES_FOR_A_FILE_BYTE = 64
};

// ---- Descriptors ----

// These two need the reader's lock while a scan runs.
static void close_descriptor(log_file *file) {
    if (file->fd < 0) return;
    close(file->fd);
    file->fd = -1;
    file->reader->open_files -= 1;
}

static void make_room_for_descriptor(warplog_reader *reader) {
    for (size_t i = 0; i < reader->file_count && reader->open_files >= OPEN_FILES_MAX; ++i) {
        log_file *file = &reader->files[reader->next_to_close++ % reader->file_count];
        if (!file->users) close_descriptor(file);
    }
}

static warplog_status open_path(log_file *file, int *fd, struct stat *facts) {
    const char *path = file->shown.path;
    make_room_for_descriptor(file->reader);
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    warplog_status status = WARPLOG_OK;
    *facts = (struct stat){0};
    if (*fd < 0 || fstat(*fd, facts))
        status = wlog_io_failure(path, "cannot open");
    else if (!S_ISREG(facts->st_mode))
        status = warplog_fail(WARPLOG_BAD_FILE, "%s: is a %s, and a log must be a regular file",
                              path, S_ISDIR(facts->st_mode) ? "folder" : "pipe or a device");
    if (status && *fd >= 0) close(*fd);
    return status;
}

static void adopt_descriptor(log_file *file, int fd, const struct stat *facts) {
    close_descriptor(file);
    file->fd = fd;
    file->device = facts->st_dev;
    file->inode = facts->st_ino;
    file->reader->open_files += 1;
}

static bool is_same_file(const log_file *file, const struct stat *facts) {
    return facts->st_dev == file->device && facts->st_ino == file->inode;
}

bool logfile_acquire(log_file *file, block_source *source) {
    pthread_mutex_lock(&file->reader->lock);
    int fd;
    struct stat facts;
    source->status = file->fd < 0 ? open_path(file, &fd, &facts) : WARPLOG_OK;
    if (file->fd < 0 && !source->status) {
        if (is_same_file(file, &facts)) {
            adopt_descriptor(file, fd, &facts);
        } else {
            close(fd);
            source->status = warplog_fail(WARPLOG_IO_FAILED, "%s: was replaced while it was read",
                                          file->shown.path);
        }
    }
    file->users += !source->status;
    source->fd = file->fd;
    source->path = file->shown.path;
    pthread_mutex_unlock(&file->reader->lock);
    return !source->status;
}

void logfile_release(log_file *file) {
    pthread_mutex_lock(&file->reader->lock);
    file->users -= 1;
    pthread_mutex_unlock(&file->reader->lock);
}

// ---- Chunks ----

size_t logfile_find_chunk(const log_file *file, uint64_t offset) {
    const chunk_catalog *catalog = &file->contents.catalog;
    size_t low = 0, high = catalog->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (catalog->chunks[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void logfile_count_damage(log_file *file, const chunk_entry *entry, uint64_t bytes) {
    chunk_catalog *catalog = &file->contents.catalog;
    size_t number = logfile_find_chunk(file, entry->offset);
    pthread_mutex_lock(&file->reader->lock);
    if (number < catalog->count && catalog->chunks[number].offset == entry->offset &&
        !catalog->chunks[number].damaged) {
        catalog->chunks[number].damaged = true;
        file->contents.damaged_bytes += bytes;
        file->reader->found_damage = true;
    }
    pthread_mutex_unlock(&file->reader->lock);
}

bool logfile_open_chunk(log_file *file, const chunk_entry *entry, chunk_decoder *decoder) {
    block_source *source = &decoder->source;
    if (!logfile_acquire(file, source)) return false;
    block_header header = {0}, settled;
    bool sound = block_read_stored(source, entry->offset, entry->bytes);
    logfile_release(file);
    if (sound) memcpy(&header, source->stored.data, sizeof header);
    sound = sound && block_header_is_sound(&header) && header.kind == BLOCK_CHUNK &&
            header.log_id == file->identity.log_id && header.sequence == entry->sequence &&
            block_bytes(&header) <= entry->bytes && block_open(source, &header, true) &&
            chunk_open(decoder, &header, &file->reader->sites, false);
    if (!sound && !source->status) logfile_count_damage(file, entry, entry->bytes);
    if (sound && entry->bytes - block_bytes(&header) == sizeof settled) {
        memcpy(&settled, source->stored.data + block_bytes(&header), sizeof settled);
        if (!block_header_is_sound(&settled)) logfile_count_damage(file, entry, sizeof settled);
    }
    return sound;
}

static warplog_status read_notes(log_file *file, size_t first_chunk, bool marks) {
    log_contents *contents = &file->contents;
    chunk_decoder *decoder = &file->reader->decoder;
    for (size_t i = first_chunk; i < contents->catalog.count; ++i) {
        const chunk_entry *entry = &contents->catalog.chunks[i];
        if (!(entry->flags & (marks ? CHUNK_HAS_SCOPES : CHUNK_HAS_NOTES))) continue;
        if (logfile_open_chunk(file, entry, decoder) &&
            !(marks ? notes_read(decoder, true, scopes_take, &contents->scopes)
                    : notes_read(decoder, false, ledger_take, &contents->ledger)) &&
            !decoder->source.status)
            logfile_count_damage(file, entry, entry->bytes);
        if (decoder->source.status) return decoder->source.status;
        if (contents->ledger.taken > NOTES_BASE + NOTES_FOR_A_FILE_BYTE * file->shown.bytes)
            return warplog_fail(WARPLOG_UNSUPPORTED, "%s: claims too many notes for its size",
                                file->shown.path);
    }
    return WARPLOG_OK;
}

warplog_status logfile_load_scopes(log_file *file) {
    log_contents *contents = &file->contents;
    contents->scopes.opened_ns = file->shown.opened_ns;
    contents->scopes.most_bytes = SCOPES_BASE_BYTES / file->reader->file_count +
                                  SCOPE_BYTES_FOR_A_FILE_BYTE * file->shown.bytes;
    warplog_status status = read_notes(file, contents->scoped_chunks, true);
    contents->scoped_chunks = status ? 0 : contents->catalog.count;
    if (status) scopes_free(&contents->scopes);
    return status;
}

// ---- Learning the contents ----

static void forget_contents(log_file *file) {
    catalog_free(&file->contents.catalog);
    ledger_free(&file->contents.ledger);
    scopes_free(&file->contents.scopes);
    free(file->contents.ending);
    file->contents = (log_contents){0};
}

// The take_ functions use the block that `source` has opened, and return false if it is unsound.

static bool take_identity(log_file *file, wlog_input *summary) {
    store_identity identity = {.log_id = file->identity.log_id};
    uint32_t flags = block_get_identity(summary, &identity);
    if (summary->failed) return false;
    file->identity = identity;
    file->head_flags = flags;
    file->identified = true;
    return true;
}

static bool take_end(log_file *file, block_source *source) {
    wlog_input summary = block_summary(source);
    if (!take_identity(file, &summary)) return false;
    log_contents *contents = &file->contents;
    int64_t ended_ns = wlog_get_signed(&summary, INT64_MAX);
    uint32_t flags = (uint32_t)wlog_get_number(&summary, UINT32_MAX);
    wlog_input ending = wlog_get_string(&summary);
    if (summary.failed || ending.left > WARPLOG_SPILL_MAX_BYTES) return false;
    contents->ending = strndup((const char *)ending.at, ending.left);
    if (!contents->ending) source->status = wlog_no_memory();
    contents->ended_ns = ended_ns >= -TIME_MAX_NS && ended_ns <= TIME_MAX_NS ? ended_ns : 0;
    contents->end_flags = flags;
    contents->ended = true;
    file->live = false;
    return true;
}

static bool take_chunk(log_file *file, block_source *source) {
    const block_walk *walk = &file->contents.walk;
    chunk_parts *parts = &file->reader->decoder.parts;
    warplog_status status =
        chunk_get_summary(block_summary(source), &file->reader->sites, true, parts);
    if (!status) status = catalog_add(&file->contents.catalog, walk->offset, &walk->header, parts);
    if (status != WARPLOG_BAD_FILE) source->status = status;
    return !status;
}

static bool take_block(log_file *file, block_source *source, bool with_data) {
    const block_walk *walk = &file->contents.walk;
    const block_header *header = &walk->header;
    file->identity.log_id = header->log_id;
    if (file->contents.ended) return false;
    if (header->kind == BLOCK_SETTLED)
        catalog_add_settled(&file->contents.catalog, walk->offset, header);
    if (header->kind != BLOCK_HEAD && header->kind != BLOCK_CHUNK && header->kind != BLOCK_END)
        return block_bytes(header) == sizeof *header ||
               (block_read_stored(source, walk->offset, block_bytes(header)) &&
                block_check(source, header, true));
    if (!block_load(source, walk->offset, header, with_data || header->kind != BLOCK_CHUNK))
        return false;
    wlog_input summary = block_summary(source);
    if (header->kind == BLOCK_HEAD) return take_identity(file, &summary);
    return header->kind == BLOCK_END ? take_end(file, source) : take_chunk(file, source);
}

// A live file counts as far as it is settled, since a record's scopes are stored after it.
static uint64_t find_settled_end(const log_file *file, block_source *source) {
    block_walk walk = file->contents.walk;
    uint64_t end = walk.next;
    while (block_walk_next(source, &walk, file->shown.bytes, true))
        if (walk.header.kind != BLOCK_CHUNK) end = walk.next;
    return end;
}

// Walks on from where the last survey stopped.
static warplog_status survey(log_file *file, bool with_data) {
    log_contents *contents = &file->contents;
    block_source *source = &file->reader->decoder.source;
    if (!logfile_acquire(file, source)) return source->status;
    size_t first_chunk = contents->catalog.count;
    uint64_t end = file->live ? find_settled_end(file, source) : file->shown.bytes;
    while (block_walk_next(source, &contents->walk, end, file->live))
        if (!take_block(file, source, with_data))
            contents->damaged_bytes += block_bytes(&contents->walk.header);
    if (contents->ended && contents->walk.next < end) {
        contents->damaged_bytes += end - contents->walk.next;
        contents->walk.next = end;
    }
    logfile_release(file);
    return source->status ? source->status : read_notes(file, first_chunk, false);
}

static bool load_own_block(block_source *source, uint64_t log_id, uint16_t kind, uint64_t offset,
                           uint64_t end) {
    block_header header;
    return offset < end && block_read_header(source, offset, &header) && header.kind == kind &&
           header.log_id == log_id && block_bytes(&header) == end - offset &&
           block_load(source, offset, &header, true);
}

// Opens the end block, if the file ends in one.
static bool load_end(const log_file *file, block_source *source, block_trailer *trailer) {
    uint64_t bytes = file->shown.bytes;
    return bytes > sizeof *trailer &&
           block_read(source, bytes - sizeof *trailer, trailer, sizeof *trailer) &&
           load_own_block(source, file->identity.log_id, BLOCK_END, trailer->end_offset, bytes);
}

// Takes the two heads, and returns whether both are sound.
static bool take_heads(log_file *file, block_source *source) {
    block_walk walk = {0};
    for (int copy = 0; copy < 2; ++copy) {
        uint64_t end = file->shown.bytes < HEADS_MAX_BYTES ? file->shown.bytes : HEADS_MAX_BYTES;
        if (!block_walk_next(source, &walk, end, true)) return false;
        file->identity.log_id = walk.header.log_id;
        if (walk.header.kind != BLOCK_HEAD || !block_load(source, walk.offset, &walk.header, true))
            return false;
        wlog_input summary = block_summary(source);
        if (!take_identity(file, &summary)) return false;
    }
    return !walk.skipped_bytes;
}

static bool take_index(log_file *file, block_source *source) {
    block_trailer trailer;
    if (!take_heads(file, source) || !load_end(file, source, &trailer) || !take_end(file, source) ||
        !trailer.index_offset ||
        !load_own_block(source, file->identity.log_id, BLOCK_INDEX, trailer.index_offset,
                        trailer.end_offset))
        return false;
    warplog_status status = catalog_get_index(block_summary(source), trailer.index_offset,
                                              &file->reader->sites, &file->contents.catalog);
    if (status != WARPLOG_BAD_FILE) source->status = status;
    return !status;
}

// ---- Opening and following ----

// The locks are read before the size, so a file with no writer has reached that size for good.
static warplog_status look_at(log_file *file) {
    struct stat facts;
    file->live = store_lock_is_held(file->fd, STORE_LOCK_WRITER);
    if (fstat(file->fd, &facts)) return wlog_io_failure(file->shown.path, "cannot examine");
    file->shown.bytes = (uint64_t)facts.st_size;
    return WARPLOG_OK;
}

// Moves on to the file that WARPLOG_KEEP has put at the path, if it has.
static bool take_replacement(log_file *file) {
    int fd;
    struct stat facts;
    if (stat(file->shown.path, &facts) || is_same_file(file, &facts) ||
        open_path(file, &fd, &facts))
        return false;
    block_source source = {.fd = fd, .path = file->shown.path};
    block_header header;
    if (!block_read_header(&source, 0, &header) || header.log_id != file->identity.log_id) {
        close(fd);
        return false;
    }
    adopt_descriptor(file, fd, &facts);
    forget_contents(file);
    file->generation += 1;
    return true;
}

// A rewritten file has the program's lock by proxy, which outlasts the program by a moment.
static bool program_is_there(const log_file *file) {
    if (!store_lock_is_held(file->fd, STORE_LOCK_PROGRAM)) return false;
    return !(file->head_flags & HEAD_REWRITTEN) || file->reader->waited_ms >= WAIT_FOR_PROXY_MS ||
           kill((pid_t)(file->identity.pid & INT32_MAX), 0) == 0 || errno != ESRCH;
}

// Returns once the program is seen to be there, or the collector is done or seems stuck.
static warplog_status wait_for_collector(log_file *file) {
    warplog_reader *reader = file->reader;
    block_source *source = &reader->decoder.source;
    for (bool first = true;; first = false) {
        uint64_t bytes = file->shown.bytes;
        warplog_status status = look_at(file);
        if (status) return status;
        if (!first && bytes != file->shown.bytes && reader->waited_ms > WAIT_FOR_PROXY_MS)
            reader->waited_ms = WAIT_FOR_PROXY_MS;
        block_trailer trailer;
        source->fd = file->fd;
        source->path = file->shown.path;
        take_heads(file, source);
        if (load_end(file, source, &trailer) || source->status) return source->status;
        if (!file->live && take_replacement(file)) continue;
        if (!file->live || program_is_there(file)) return WARPLOG_OK;
        if (reader->waited_ms >= WAIT_FOR_PROGRESS_MS) {
            file->live = false;
            return WARPLOG_OK;
        }
        nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_MS * 1000000L}, NULL);
        reader->waited_ms += WAIT_STEP_MS;
    }
}

static warplog_status check_signature(log_file *file, block_source *source) {
    const char *path = file->shown.path;
    block_header header = {0};
    size_t bytes = file->shown.bytes < sizeof header ? file->shown.bytes : sizeof header;
    if (!bytes && file->live) return WARPLOG_OK;
    if (!bytes)
        return warplog_fail(WARPLOG_BAD_FILE, "%s: is empty, so it is no warplog file", path);
    if (!block_read(source, 0, &header, bytes) && source->status) return source->status;
    int wrong_bits = 0;
    for (size_t i = 0; i < sizeof block_signature; ++i)
        wrong_bits += __builtin_popcount(header.signature[i] ^ block_signature[i]);
    // The second head tells one flipped bit from another kind or version of file.
    if (wrong_bits > 1 || (wrong_bits && !file->identified))
        return warplog_fail(WARPLOG_BAD_FILE, "%s: is no warplog file, or its start is gone", path);
    if (header.version > FORMAT_VERSION && !file->identified)
        return warplog_fail(WARPLOG_UNSUPPORTED,
                            "%s: has format version %u, and this warplog reads up to version %d",
                            path, header.version, FORMAT_VERSION);
    return WARPLOG_OK;
}

warplog_status logfile_open(log_file *file) {
    int fd;
    struct stat facts;
    warplog_status status = open_path(file, &fd, &facts);
    if (status) return status;
    adopt_descriptor(file, fd, &facts);
    block_source *source = &file->reader->decoder.source;
    status = wait_for_collector(file);
    if (!status) status = check_signature(file, source);
    if (status) return status;
    if (take_index(file, source)) return read_notes(file, 0, false);
    forget_contents(file);
    return source->status ? source->status : survey(file, false);
}

warplog_status logfile_refresh(log_file *file) {
    while (file->live) {
        // A file that was closed to make room may have been replaced since.
        if (file->fd < 0) take_replacement(file);
        block_source *source = &file->reader->decoder.source;
        if (!logfile_acquire(file, source)) return source->status;
        size_t chunks = file->contents.catalog.count;
        warplog_status status = look_at(file);
        if (!status) status = survey(file, false);
        logfile_release(file);
        if (status || file->live || file->contents.ended) return status;
        struct stat facts;
        file->live = !stat(file->shown.path, &facts) && !is_same_file(file, &facts);
        // The old file's last chunks are read before it is left.
        if (file->contents.catalog.count > chunks) break;
        file->live = file->live && take_replacement(file);
    }
    return WARPLOG_OK;
}

warplog_status logfile_verify(log_file *file) {
    block_source *source = &file->reader->decoder.source;
    if (file->contents.verified) return WARPLOG_OK;
    if (!logfile_acquire(file, source)) return source->status;
    block_walk walk = {0};
    bool sound = true;
    while (sound && block_walk_next(source, &walk, file->shown.bytes, file->live))
        sound = block_read_stored(source, walk.offset, block_bytes(&walk.header)) &&
                block_check(source, &walk.header, true);
    logfile_release(file);
    warplog_status status = source->status;
    if (!status && (!sound || walk.skipped_bytes)) {
        forget_contents(file);
        status = survey(file, true);
    }
    file->contents.verified = !status && !file->live;
    return status;
}

void logfile_close(log_file *file) {
    close_descriptor(file);
    forget_contents(file);
    free((char *)file->shown.path);
}
