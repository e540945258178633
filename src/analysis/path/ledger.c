/* A full tail becomes an extent of the log, and a full log is appended to the file. */
#include "analysis/path/ledger.h"

#include "base/alloc.h"
#include "base/io.h"
#include "base/map.h"

#include <string.h>
#include <unistd.h>

#define ENTRY_SIZE sizeof(struct nt_ledger_entry)
#define EXTENT_ENTRIES 1024
#define SHORT_EXTENT_ENTRIES 64
#define EXTENT_GROWTH 8 /* with 100,000 tracks, doubling would waste too much */
#define DEFAULT_BUDGET_ENTRIES (2 << 20)
#define SPILLING_LOG_ENTRIES (32 << 10) /* small enough to stay in the CPU's cache */
#define PAGE_COUNT 512

struct nt_ledger_page {
    uint64_t position; /* plus 1 */
    struct nt_ledger_entry entries[EXTENT_ENTRIES];
};

static bool fail_memory(struct nt_ledger *ledger)
{
    ledger->failed = true;
    return nt_fail_memory(&ledger->error);
}

static bool fail_file(struct nt_ledger *ledger)
{
    ledger->failed = true;
    return nt_fail_context(&ledger->error,
                           "the temporary file for a long path (set TMPDIR to move it)");
}

static size_t budget_of(const struct nt_ledger *ledger)
{
    return ledger->budget_entries ? ledger->budget_entries : DEFAULT_BUDGET_ENTRIES;
}

static bool spill(struct nt_ledger *ledger)
{
    bool first = ledger->file_entries == 0;
    if (first && (ledger->fd = nt_temporary_file(&ledger->error)) < 0)
        return fail_file(ledger);
    ledger->file_entries += ledger->log.count;
    if (!nt_write_all(ledger->fd, ledger->log.items, ledger->log.count * ENTRY_SIZE,
                      &ledger->error))
        return fail_file(ledger);
    ledger->log.count = 0;
    if (!first)
        return true;
    nt_array_free(&ledger->log);
    ledger->pages = nt_calloc(PAGE_COUNT, sizeof *ledger->pages);
    return ledger->pages || fail_memory(ledger);
}

static const struct nt_ledger_entry *read_extent(struct nt_ledger *ledger,
                                                 const struct nt_ledger_extent *extent)
{
    static const struct nt_ledger_entry zeroes[EXTENT_ENTRIES];
    uint64_t position = extent->position;
    if (ledger->failed)
        return zeroes;
    if (position >= ledger->file_entries)
        return ledger->log.items + (position - ledger->file_entries);
    struct nt_ledger_page *page = &ledger->pages[nt_hash_u64(position) % PAGE_COUNT];
    if (page->position == position + 1)
        return page->entries;
    ledger->evictions++;
    page->position = position + 1;
    if (nt_pread_all(ledger->fd, page->entries, extent->count * ENTRY_SIZE, position * ENTRY_SIZE,
                     &ledger->error))
        return page->entries;
    fail_file(ledger);
    return zeroes;
}

/* Many tracks make short extents, whose index would outgrow memory. So runs of them are joined. */
static bool join_short_extents(struct nt_ledger *ledger, struct nt_ledger_track *track)
{
    uint32_t first = track->extent_count;
    size_t count = 0;
    while (first && track->extent_count - first < EXTENT_GROWTH &&
           track->extents[first - 1].count < SHORT_EXTENT_ENTRIES)
        count += track->extents[--first].count;
    if (track->extent_count - first < EXTENT_GROWTH / 2 || !ledger->file_entries)
        return true;
    if (!nt_array_reserve(&ledger->log, ledger->log.count + count))
        return fail_memory(ledger);
    struct nt_ledger_extent joined = {track->extents[track->extent_count - 1].last_time,
                                      ledger->file_entries + ledger->log.count, count};
    for (uint32_t i = first; i < track->extent_count; i++) {
        const struct nt_ledger_extent *extent = &track->extents[i];
        memcpy(ledger->log.items + ledger->log.count, read_extent(ledger, extent),
               extent->count * ENTRY_SIZE);
        ledger->log.count += extent->count;
    }
    track->extents[first] = joined;
    track->extent_count = first + 1;
    return !ledger->failed;
}

static bool end_extent(struct nt_ledger *ledger, struct nt_ledger_track *track)
{
    size_t limit = ledger->file_entries ? SPILLING_LOG_ENTRIES : budget_of(ledger);
    if (ledger->log.count && ledger->log.count + track->count > limit && !spill(ledger))
        return false;
    if (track->extent_count % EXTENT_GROWTH == 0 && !join_short_extents(ledger, track))
        return false;
    if (track->extent_count % EXTENT_GROWTH == 0) {
        void *grown = nt_reallocarray(track->extents, track->extent_count + EXTENT_GROWTH,
                                      sizeof *track->extents);
        if (!grown)
            return fail_memory(ledger);
        track->extents = grown;
    }
    if (!nt_array_reserve(&ledger->log, ledger->log.count + track->count))
        return fail_memory(ledger);
    track->extents[track->extent_count++] = (struct nt_ledger_extent){
        nt_ledger_last(track)->time, ledger->file_entries + ledger->log.count, track->count};
    memcpy(ledger->log.items + ledger->log.count, track->tail, track->count * ENTRY_SIZE);
    ledger->log.count += track->count;
    track->count = 0;
    return true;
}

/* Each keeps its latest entry, which may still grow. */
static bool end_all_tails(struct nt_ledger *ledger)
{
    for (size_t i = 0; i < ledger->tracks.count; i++) {
        struct nt_ledger_track *track = ledger->tracks.items[i];
        if (track->capacity <= 1)
            continue;
        struct nt_ledger_entry *kept = nt_memdup(nt_ledger_last(track), ENTRY_SIZE);
        if (!kept)
            return fail_memory(ledger);
        bool ok = --track->count == 0 || end_extent(ledger, track);
        free(track->tail);
        track->tail = kept;
        track->count = track->capacity = 1;
        if (!ok)
            return false;
    }
    ledger->tail_entries = 0;
    return true;
}

bool nt_ledger_make_room(struct nt_ledger *ledger, struct nt_ledger_track *track)
{
    if (ledger->failed)
        return false;
    if (track->capacity == EXTENT_ENTRIES)
        return end_extent(ledger, track);
    if (!track->listed && !nt_array_push(&ledger->tracks, track))
        return fail_memory(ledger);
    track->listed = true;
    if (ledger->tail_entries > budget_of(ledger) && !end_all_tails(ledger))
        return false;
    size_t capacity = track->capacity ? (size_t)track->capacity * 2 : 4;
    struct nt_ledger_entry *tail = nt_reallocarray(track->tail, capacity, ENTRY_SIZE);
    if (!tail)
        return fail_memory(ledger);
    ledger->tail_entries += capacity - track->capacity;
    track->tail = tail;
    track->capacity = (uint16_t)capacity;
    return true;
}

void nt_ledger_load(struct nt_ledger *ledger, struct nt_ledger_cursor *cursor)
{
    const struct nt_ledger_track *track = cursor->track;
    cursor->entries = cursor->extent == track->extent_count
                          ? track->tail
                          : read_extent(ledger, &track->extents[cursor->extent]);
    cursor->evictions = ledger->evictions;
}

static uint32_t find_extent(const struct nt_ledger_track *track, uint64_t time)
{
    uint32_t low = track->last_extent;
    uint32_t high = track->extent_count;
    if ((low == high || track->extents[low].last_time >= time) &&
        (low == 0 || track->extents[low - 1].last_time < time))
        return low;
    for (low = 0; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (track->extents[middle].last_time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct nt_ledger_cursor nt_ledger_seek(struct nt_ledger *ledger, struct nt_ledger_track *track,
                                       uint64_t time)
{
    struct nt_ledger_cursor cursor = {.track = track, .extent = find_extent(track, time)};
    nt_ledger_load(ledger, &cursor);
    uint32_t count =
        cursor.extent == track->extent_count ? track->count : track->extents[cursor.extent].count;
    uint32_t low = 0;
    uint32_t high = count;
    /* A walk goes backwards, so the answer is usually a little before the last one. */
    uint32_t near = track->last_index;
    if (near < count && cursor.entries[near].time >= time) {
        high = near;
        if (near >= 8 && cursor.entries[near - 8].time < time)
            low = near - 7;
    }
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (cursor.entries[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    cursor.index = ledger->failed ? 0 : low;
    track->last_extent = cursor.extent;
    track->last_index = (uint16_t)low;
    return cursor;
}

void nt_ledger_free(struct nt_ledger *ledger)
{
    for (size_t i = 0; i < ledger->tracks.count; i++) {
        free(ledger->tracks.items[i]->tail);
        free(ledger->tracks.items[i]->extents);
    }
    if (ledger->file_entries)
        close(ledger->fd);
    nt_array_free(&ledger->tracks);
    nt_array_free(&ledger->log);
    free(ledger->pages);
}
