/* A ring of chunks, which the second thread fills with batches and the caller empties. */
#include "store/ahead.h"

#include "base/alloc.h"
#include "base/array.h"
#include "format/kinds.h"
#include "store/pool.h"

#include <string.h>

#define CHUNKS 32U
#define CHUNK_EVENTS 4096U
#define BATCH_EVENTS 1024U
/* A short read is over before a thread would have started. */
#define EVENTS_BEFORE_THREAD 32768U

struct chunk {
    struct nt_batch batch;
    NT_ARRAY(struct nt_event) events;
    NT_ARRAY(void *) blobs; /* copies, since the cursor's own last only until its next batch */
};

struct nt_ahead {
    struct nt_cursor *cursor;
    uint64_t until_ns;
    bool reached; /* `until_ns`; only for whichever thread decodes */
    bool reads_on;
    bool may_start;
    bool started;
    uint64_t events_given;
    struct nt_batch rest; /* of the chunk that the caller holds */
    bool holds_chunk;
    pthread_t thread;
    struct chunk chunks[CHUNKS];

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t filled; /* chunks, ever */
    uint64_t emptied;
    bool ended; /* no more will be filled */
    bool failed;
    bool closing;
    struct nt_error error;
};

static void note_reach(struct nt_ahead *ahead, const struct nt_batch *batch)
{
    ahead->reached = batch->count == 0 || batch->events[batch->count - 1].time_ns > ahead->until_ns;
}

static void free_blobs(struct chunk *chunk)
{
    while (chunk->blobs.count)
        free(chunk->blobs.items[--chunk->blobs.count]);
}

static bool keep_blob(struct chunk *chunk, struct nt_event *event)
{
    struct nt_blob *copy = nt_malloc(sizeof *copy + event->blob->size);
    if (!copy || !nt_array_push(&chunk->blobs, copy)) {
        free(copy);
        return false;
    }
    *copy = (struct nt_blob){copy + 1, event->blob->size};
    if (copy->size)
        memcpy(copy + 1, event->blob->data, copy->size);
    event->blob = copy;
    return true;
}

static bool fill(struct nt_ahead *ahead, struct chunk *chunk, struct nt_error *error)
{
    struct nt_batch *batch = &chunk->batch;
    free_blobs(chunk);
    if (!nt_array_reserve(&chunk->events, CHUNK_EVENTS))
        return nt_fail_memory(error);
    if (!nt_cursor_next_into(ahead->cursor, chunk->events.items, CHUNK_EVENTS, batch, error))
        return false;
    if (batch->checkpoint) {
        if (!nt_array_reserve(&chunk->events, batch->count))
            return nt_fail_memory(error);
        batch->events =
            memcpy(chunk->events.items, batch->events, batch->count * sizeof *batch->events);
    }
    note_reach(ahead, batch);
    struct nt_event *end = chunk->events.items + batch->count;
    for (struct nt_event *event = chunk->events.items; event < end; event++) {
        if (NT_UNLIKELY(nt_kinds[event->kind].has_blob) && !keep_blob(chunk, event))
            return nt_fail_memory(error);
    }
    return true;
}

/* Whoever has to wait does so for half the ring, because a wake-up costs as much as a chunk. */
static void *decode(void *context)
{
    struct nt_ahead *ahead = context;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->ended && !ahead->closing) {
        if (ahead->filled - ahead->emptied == CHUNKS) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        struct chunk *chunk = &ahead->chunks[ahead->filled % CHUNKS];
        pthread_mutex_unlock(&ahead->lock);
        bool ok = fill(ahead, chunk, &ahead->error);
        pthread_mutex_lock(&ahead->lock);
        ahead->filled += ok;
        ahead->failed = !ok;
        ahead->ended = !ok || ahead->reached;
        if (ahead->ended || ahead->filled - ahead->emptied == CHUNKS / 2)
            pthread_cond_signal(&ahead->changed);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

static bool take_chunk(struct nt_ahead *ahead, struct nt_error *error)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->emptied += ahead->holds_chunk;
    if (ahead->filled - ahead->emptied == CHUNKS / 2)
        pthread_cond_signal(&ahead->changed);
    while (ahead->filled == ahead->emptied && !ahead->ended)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    ahead->holds_chunk = ahead->filled > ahead->emptied;
    bool ok = ahead->holds_chunk || !ahead->failed;
    if (ahead->holds_chunk)
        ahead->rest = ahead->chunks[ahead->emptied % CHUNKS].batch;
    if (!ok)
        *error = ahead->error;
    pthread_mutex_unlock(&ahead->lock);
    return ok;
}

struct nt_ahead *nt_ahead_open(struct nt_reader *reader, uint64_t from_ns, uint64_t until_ns,
                               bool threaded, struct nt_error *error)
{
    struct nt_ahead *ahead = nt_calloc(1, sizeof *ahead);
    if (!ahead) {
        nt_fail_memory(error);
        return NULL;
    }
    ahead->until_ns = until_ns;
    ahead->may_start = threaded;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    ahead->cursor = nt_cursor_open(reader, from_ns, error);
    if (ahead->cursor)
        return ahead;
    nt_ahead_close(ahead);
    return NULL;
}

static bool decode_here(struct nt_ahead *ahead, struct nt_batch *batch, struct nt_error *error)
{
    *batch = (struct nt_batch){0};
    if (ahead->reached && !ahead->reads_on)
        return true;
    if (!nt_cursor_next(ahead->cursor, batch, error))
        return false;
    note_reach(ahead, batch);
    ahead->events_given += batch->count;
    return true;
}

bool nt_ahead_next(struct nt_ahead *ahead, struct nt_batch *batch, struct nt_error *error)
{
    if (ahead->may_start && ahead->events_given >= EVENTS_BEFORE_THREAD && !ahead->reached) {
        ahead->may_start = false;
        ahead->started = nt_thread_start(&ahead->thread, decode, ahead) == 0;
    }
    if (!ahead->started)
        return decode_here(ahead, batch, error);
    if (ahead->rest.count == 0 && !take_chunk(ahead, error))
        return false;
    /* Only once the second thread is done with the cursor does it leave nothing here. */
    if (ahead->rest.count == 0 && ahead->reads_on)
        return decode_here(ahead, batch, error);
    *batch = ahead->rest;
    if (!batch->checkpoint)
        batch->count = NT_MIN(batch->count, BATCH_EVENTS);
    if (batch->count)
        ahead->rest.events += batch->count;
    ahead->rest.count -= batch->count;
    return true;
}

void nt_ahead_read_on(struct nt_ahead *ahead)
{
    ahead->reads_on = true;
}

void nt_ahead_close(struct nt_ahead *ahead)
{
    if (!ahead)
        return;
    if (ahead->started) {
        pthread_mutex_lock(&ahead->lock);
        ahead->closing = true;
        pthread_cond_signal(&ahead->changed);
        pthread_mutex_unlock(&ahead->lock);
        pthread_join(ahead->thread, NULL);
    }
    for (size_t i = 0; i < CHUNKS; i++) {
        free_blobs(&ahead->chunks[i]);
        nt_array_free(&ahead->chunks[i].blobs);
        nt_array_free(&ahead->chunks[i].events);
    }
    nt_cursor_close(ahead->cursor);
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    free(ahead);
}
