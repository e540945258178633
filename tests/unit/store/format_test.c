/* The second reader agrees with the product, on the golden files and on new ones. */
#include "format/kinds.h"
#include "format/segment.h"
#include "store/entries.h"
#include "support/second_reader.h"
#include "support/test.h"
#include "support/traces.h"

#include <stdio.h>
#include <xxhash.h>

#define STREAM_SLOTS 61

/* A hash of each stream's contents, in order. */
struct digest {
    uint64_t hashes[STREAM_SLOTS];
    uint64_t items;
};

static struct nt_error error;

static void add_entry(void *context, uint32_t stream, const uint8_t *bytes, size_t size)
{
    struct digest *digest = context;
    uint64_t *hash = &digest->hashes[stream % STREAM_SLOTS];
    *hash = XXH64(bytes, size, *hash);
    digest->items++;
}

static void add_event(void *context, uint32_t stream, const struct nt_event *event)
{
    struct nt_event plain = *event;
    if (nt_kinds[event->kind].has_blob)
        plain.b = XXH64(event->blob->data, event->blob->size, 0);
    add_entry(context, stream, (const uint8_t *)&plain, sizeof plain);
}

static void add_name(void *context, unsigned space, uint32_t key, const uint8_t *text, size_t size)
{
    uint64_t name[] = {space, key, XXH64(text, size, 0)};
    add_entry(context, STREAM_SLOTS - 1, (const uint8_t *)name, sizeof name);
}

static void digest_entries(struct nt_reader *reader, size_t stream, struct digest *digest)
{
    struct nt_entries *entries = nt_reader_entries(reader, &stream, 1, &error);
    for (const struct nt_run *run = NULL; (run = nt_entries_next(entries, 1, &error))->count;)
        add_entry(digest, NT_STREAM_FIRST_TYPED + (uint32_t)stream, run->data, run->size);
    nt_entries_close(entries);
}

static struct digest digest_with_product(const char *path)
{
    struct digest digest = {0};
    struct nt_reader *reader = nt_reader_open(&path, 1, &error);
    assert_ok(reader);
    struct nt_cursor *cursor = nt_cursor_open(reader, 0, &error);
    for (struct nt_batch batch; nt_cursor_next(cursor, &batch, &error) && batch.count;) {
        for (size_t i = 0; !batch.checkpoint && i < batch.count; i++)
            add_event(&digest, nt_event_stream(&batch.events[i]), &batch.events[i]);
    }
    for (size_t i = 0; i < nt_names_count(nt_reader_names(reader)); i++) {
        const struct nt_name *name = nt_names_at(nt_reader_names(reader), i);
        add_name(&digest, name->space, name->key, (const uint8_t *)name->text, name->size);
    }
    for (size_t i = 0; nt_reader_stream(reader, i); i++)
        digest_entries(reader, i, &digest);
    nt_cursor_close(cursor);
    nt_reader_close(reader);
    return digest;
}

static void assert_readers_agree(const char *path, uint64_t least_items)
{
    struct digest first = digest_with_product(path);
    struct digest second = {0};
    struct nt_buffer file = test_load_file(path);
    second_read(file.data, file.size,
                &(struct second_visitor){&second, add_event, add_entry, add_name});
    assert_true(first.items >= least_items);
    assert_memory_equal(&first, &second, sizeof first);
    nt_buffer_free(&file);
}

TEST(on_golden_files)
{
    static const char *const names[] = {"events", "streams"};
    const char *source = getenv("NT_SOURCE");
    char path[4096];
    for (size_t i = 0; i < NT_COUNT(names); i++) {
        snprintf(path, sizeof path, "%s/tests/golden/%s.ntr", source ? source : ".", names[i]);
        assert_readers_agree(path, 400);
    }
}

TEST(on_new_events_at_every_precision)
{
    static const size_t counts[] = {300, 2000, 12000, 60000};
    const char *path = test_path("events.ntr");
    for (size_t i = 0; i < NT_COUNT(counts); i++) {
        struct test_events events = test_make_events(counts[i], 2, i);
        assert_ok(
            test_write_events(nt_writer_create(path, NULL, &error), &events, SIZE_MAX, &error));
        assert_readers_agree(path, counts[i]);
        nt_array_free(&events.list);
    }
}

TEST(on_new_entries_with_lzma)
{
    static const struct nt_field fields[] = {{"rising", NT_FIELD_UNSIGNED, 0, 2},
                                             {"text", NT_FIELD_TEXT, 5, 3}};
    struct nt_schema schema = {sizeof schema, "odd", NULL, fields, 2, 12, 12000, NT_COMPRESS_LZMA};
    struct nt_store *store = nt_store_create(test_path("lzma.ntr"), NULL, &error);
    struct nt_stream *stream = nt_store_add_stream(store, &schema, &error);
    size_t count = 0;
    uint32_t *words = nt_stream_reserve(stream, &count, &error);
    for (uint32_t i = 0; i < 3 * count; i++)
        words[i] = i % 3 ? i * i : 101 * i;
    assert_ok(nt_stream_commit(stream, count, &error) && nt_store_finish(store, &error));
    nt_store_free(store);
    assert_readers_agree(test_path("lzma.ntr"), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_golden_files),
        cmocka_unit_test(on_new_events_at_every_precision),
        cmocka_unit_test(on_new_entries_with_lzma),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
