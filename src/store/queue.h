/*
 * Builds blocks in parallel and hands them to a sink in the order in which they were submitted.
 * Any thread may call. After a failure nothing more is written, and every call fails alike.
 */
#ifndef NT_STORE_QUEUE_H
#define NT_STORE_QUEUE_H

#include "store/pool.h"
#include "store/sink.h"

struct nt_queue;

/* What a block is made from. */
struct nt_job {
    void *context;
    size_t weight; /* about how many bytes it holds on to */
    /* Runs in a pool thread, and leaves a sealed block. */
    bool (*build)(void *context, struct nt_buffer *block, struct nt_block_header *header,
                  struct nt_error *error);
    /* Runs exactly once: after `build`, or in its place. */
    void (*release)(void *context);
};

/* Owns the sink, also on failure. With no `pool`, makes one of `threads`. */
struct nt_queue *nt_queue_new(const struct nt_sink *sink, struct nt_pool *pool, unsigned threads,
                              struct nt_error *error);

/* Each waits while too much is queued. The second takes the memory of a sealed block. */
bool nt_queue_submit(struct nt_queue *queue, const struct nt_job *job, struct nt_error *error);
bool nt_queue_submit_block(struct nt_queue *queue, struct nt_buffer *block,
                           const struct nt_block_header *header, struct nt_error *error);

/* Waits until the sink has all that was submitted, and with `durable` until it has synced. */
bool nt_queue_wait(struct nt_queue *queue, bool durable, struct nt_error *error);
bool nt_queue_finish(struct nt_queue *queue, struct nt_error *error);

/* Records a failure of the caller's, after which the file would have a hole. Returns false. */
bool nt_queue_fail(struct nt_queue *queue, const struct nt_error *error);

/* Whether all is well so far. Cheap. */
bool nt_queue_check(struct nt_queue *queue, struct nt_error *error);
uint64_t nt_queue_written(struct nt_queue *queue);

/* Accepts NULL. Writes what was submitted first. */
void nt_queue_free(struct nt_queue *queue);

#endif
