/*
 * Whichever pool thread finds the oldest block ready writes it, and those behind it. The caller's
 * thread therefore never waits for the sink, unless the queue is full.
 */
#include "store/queue.h"

#include "base/alloc.h"

#include <stdatomic.h>

#define LEAST_ROOM (16U << 20)
#define ROOM_PER_THREAD (6U << 20)
#define ITEM_WEIGHT 1024U

struct item {
    struct nt_task task;
    struct nt_queue *queue;
    struct item *next;
    struct nt_job job; /* has no functions if the block came ready */
    struct nt_buffer block;
    struct nt_block_header header;
    bool ready;
};

struct nt_queue {
    struct nt_sink sink;
    struct nt_pool *pool;
    struct nt_pool *own_pool;
    size_t room;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct item *first;
    struct item *last;
    size_t weight;
    uint64_t submitted;
    uint64_t retired;
    bool sink_busy;
    atomic_uint_fast64_t written;
    atomic_bool failed; /* set after `error`, which then never changes */
    struct nt_error error;
};

struct nt_queue *nt_queue_new(const struct nt_sink *sink, struct nt_pool *pool, unsigned threads,
                              struct nt_error *error)
{
    struct nt_queue *queue = nt_calloc(1, sizeof *queue);
    if (!queue) {
        if (sink->free)
            sink->free(sink->context);
        nt_fail_memory(error);
        return NULL;
    }
    queue->sink = *sink;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    queue->pool = pool ? pool : (queue->own_pool = nt_pool_new(threads, error));
    if (!queue->pool) {
        nt_queue_free(queue);
        return NULL;
    }
    queue->room = NT_MAX(LEAST_ROOM, (size_t)ROOM_PER_THREAD * nt_pool_size(queue->pool));
    return queue;
}

bool nt_queue_fail(struct nt_queue *queue, const struct nt_error *error)
{
    pthread_mutex_lock(&queue->lock);
    if (!queue->failed) {
        queue->error = *error;
        queue->failed = true;
    }
    pthread_mutex_unlock(&queue->lock);
    return false;
}

bool nt_queue_check(struct nt_queue *queue, struct nt_error *error)
{
    if (NT_LIKELY(!queue->failed))
        return true;
    *error = queue->error;
    return false;
}

static void write_item(struct nt_queue *queue, const struct item *item)
{
    struct nt_error error;
    if (queue->failed)
        return;
    if (queue->sink.write(queue->sink.context, &item->header, item->block.data, &error))
        queue->written += item->block.size;
    else
        nt_queue_fail(queue, &error);
}

/* With the lock held. */
static void write_ready(struct nt_queue *queue)
{
    while (!queue->sink_busy && queue->first && queue->first->ready) {
        struct item *item = queue->first;
        size_t weight = item->job.weight;
        queue->first = item->next;
        queue->sink_busy = true;
        pthread_mutex_unlock(&queue->lock);
        write_item(queue, item);
        nt_buffer_free(&item->block);
        free(item);
        pthread_mutex_lock(&queue->lock);
        queue->sink_busy = false;
        queue->weight -= weight;
        queue->retired++;
        pthread_cond_broadcast(&queue->changed);
    }
}

static void run_item(struct nt_task *task)
{
    struct item *item = (struct item *)task;
    struct nt_queue *queue = item->queue;
    struct nt_error error;
    if (item->job.build && !queue->failed &&
        !item->job.build(item->job.context, &item->block, &item->header, &error))
        nt_queue_fail(queue, &error);
    if (item->job.release)
        item->job.release(item->job.context);
    pthread_mutex_lock(&queue->lock);
    item->ready = true;
    write_ready(queue);
    pthread_mutex_unlock(&queue->lock);
}

static bool submit(struct nt_queue *queue, struct item *model, struct nt_error *error)
{
    struct item *item = nt_memdup(model, sizeof *model);
    if (!item) {
        if (model->job.release)
            model->job.release(model->job.context);
        nt_buffer_free(&model->block);
        nt_fail_memory(error);
        return nt_queue_fail(queue, error);
    }
    item->task.run = run_item;
    item->queue = queue;
    item->job.weight += ITEM_WEIGHT;
    pthread_mutex_lock(&queue->lock);
    while (queue->weight >= queue->room)
        pthread_cond_wait(&queue->changed, &queue->lock);
    if (queue->first)
        queue->last->next = item;
    else
        queue->first = item;
    queue->last = item;
    queue->weight += item->job.weight;
    queue->submitted++;
    pthread_mutex_unlock(&queue->lock);
    nt_pool_run(queue->pool, &item->task);
    return nt_queue_check(queue, error);
}

bool nt_queue_submit(struct nt_queue *queue, const struct nt_job *job, struct nt_error *error)
{
    return submit(queue, &(struct item){.job = *job}, error);
}

bool nt_queue_submit_block(struct nt_queue *queue, struct nt_buffer *block,
                           const struct nt_block_header *header, struct nt_error *error)
{
    struct item item = {.job.weight = block->capacity, .block = *block, .header = *header};
    *block = (struct nt_buffer){0};
    return submit(queue, &item, error);
}

/* Waits for what was submitted so far, then makes one call to the sink, if there is one. */
static bool drain(struct nt_queue *queue, bool (*call)(void *context, struct nt_error *error),
                  struct nt_error *error)
{
    pthread_mutex_lock(&queue->lock);
    for (uint64_t goal = queue->submitted; queue->retired < goal || (call && queue->sink_busy);)
        pthread_cond_wait(&queue->changed, &queue->lock);
    if (call && !queue->failed) {
        queue->sink_busy = true;
        pthread_mutex_unlock(&queue->lock);
        if (!call(queue->sink.context, error))
            nt_queue_fail(queue, error);
        pthread_mutex_lock(&queue->lock);
        queue->sink_busy = false;
        pthread_cond_broadcast(&queue->changed);
        write_ready(queue);
    }
    pthread_mutex_unlock(&queue->lock);
    return nt_queue_check(queue, error);
}

bool nt_queue_wait(struct nt_queue *queue, bool durable, struct nt_error *error)
{
    return drain(queue, durable ? queue->sink.sync : NULL, error);
}

bool nt_queue_finish(struct nt_queue *queue, struct nt_error *error)
{
    if (!drain(queue, queue->sink.finish, error))
        return false;
    struct nt_error finished;
    nt_fail(&finished, NT_ERROR_INVALID, "the trace is already finished");
    nt_queue_fail(queue, &finished);
    return true;
}

uint64_t nt_queue_written(struct nt_queue *queue)
{
    return queue->written;
}

void nt_queue_free(struct nt_queue *queue)
{
    if (!queue)
        return;
    struct nt_error ignored;
    drain(queue, NULL, &ignored);
    nt_pool_free(queue->own_pool);
    if (queue->sink.free)
        queue->sink.free(queue->sink.context);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}
