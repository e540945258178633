/* Whatever happens to a file, its intact segments read back, and the loss is told. */
#include "format/kinds.h"
#include "format/segment.h"
#include "support/faults.h"
#include "support/test.h"
#include "support/traces.h"

#include <xxhash.h>

static struct nt_error error;
static struct test_events events;
static struct nt_buffer file;

static int make_file(void **state)
{
    const char *path = test_path("whole.ntr");
    (void)state;
    events = test_make_events(48, 2, 3);
    assert_ok(test_write_events(nt_writer_create(path, NULL, &error), &events, 16, &error));
    file = test_load_file(path);
    return 0;
}

static int free_file(void **state)
{
    (void)state;
    nt_array_free(&events.list);
    nt_buffer_free(&file);
    return 0;
}

static struct nt_reader *open_bytes(size_t size)
{
    const char *path = test_path("damaged.ntr");
    test_save_file(path, file.data, size);
    return nt_reader_open(&path, 1, &error);
}

/* The events of the segments that have no byte in [from, to). */
static size_t events_outside(size_t from, size_t to)
{
    struct nt_block_header header;
    size_t count = 0;
    for (size_t at = NT_FILE_HEADER_SIZE;
         nt_block_parse(file.data + at, file.size - at, &header, &error);
         at += nt_block_size(&header)) {
        if (header.type == NT_BLOCK_TYPE_EVENTS &&
            (at >= to || at + nt_block_size(&header) <= from))
            count += header.count;
    }
    return count;
}

TEST(truncated_at_every_byte)
{
    for (size_t size = 0; size < file.size; size++) {
        struct nt_reader *reader = open_bytes(size);
        struct test_reading reading;
        if (size < NT_FILE_HEADER_SIZE) {
            assert_null(reader);
            assert_int_equal(error.status, NT_ERROR_TRUNCATED);
            continue;
        }
        assert_ok(test_read_events(reader, &events, &reading, &error));
        assert_int_equal(reading.matched, events_outside(size, SIZE_MAX));
        /* Only a CPU that has a segment is known to exist. */
        if (nt_reader_facts(reader)->cpu_count == 2)
            assert_int_equal(reading.uncovered, 0);
        assert_false(nt_reader_facts(reader)->complete);
        assert_true(nt_reader_problem(reader, 0, &error));
        assert_int_equal(error.status, NT_ERROR_TRUNCATED);
        nt_reader_close(reader);
    }
}

static void damage_every_byte(size_t size)
{
    for (size_t at = 0; at < size; at++) {
        size_t intact = events_outside(at, at + 1);
        file.data[at] ^= 1U << at % 8;
        struct nt_reader *reader = open_bytes(size);
        struct test_reading reading;
        file.data[at] ^= 1U << at % 8;
        assert_ok(test_read_events(reader, &events, &reading, &error));
        assert_int_equal(reading.matched, intact);
        assert_int_equal(reading.uncovered, 0);
        if (intact < events.list.count)
            assert_true(nt_reader_problem(reader, 0, &error));
        if (size == file.size)
            assert_int_equal(reading.lost_events, events.list.count - intact);
        nt_reader_close(reader);
    }
}

TEST(damaged_at_every_byte)
{
    damage_every_byte(file.size);
}

TEST(damaged_at_every_byte_with_no_directory)
{
    uint64_t directory = 0;
    assert_true(nt_file_trailer_read(file.data + file.size - NT_FILE_TRAILER_SIZE, &directory));
    damage_every_byte(directory);
}

TEST(too_new_is_told_from_damaged)
{
    for (size_t at = 8; at <= 16; at += 4) {
        file.data[at] ^= 2;
        uint32_t checksum = XXH32(file.data, 20, 0);
        memcpy(file.data + 20, &checksum, sizeof checksum);
        struct nt_reader *reader = open_bytes(file.size);
        if (at == 16) /* an optional feature */
            assert_false(nt_reader_problem(reader, 0, &error));
        else
            assert_true(!reader && error.status == NT_ERROR_TOO_NEW);
        nt_reader_close(reader);
        nt_file_header_write(file.data);
    }
}

TEST(only_skippable_blocks_are_skipped)
{
    uint8_t *block = file.data + NT_FILE_HEADER_SIZE;
    struct nt_block_header original;
    assert_ok(nt_block_parse(block, file.size - NT_FILE_HEADER_SIZE, &original, &error));
    for (uint8_t type = 0x7f; type != 0x83 + 4; type += 4) {
        struct nt_block_header header = original;
        header.type = type;
        nt_block_rewrite(block, &header);
        struct nt_reader *reader = open_bytes(file.size - NT_FILE_TRAILER_SIZE);
        assert_true(type >= NT_BLOCK_TYPE_SKIPPABLE ? reader != NULL
                                                    : !reader && error.status == NT_ERROR_TOO_NEW);
        nt_reader_close(reader);
    }
    nt_block_rewrite(block, &original);
}

/* A checksum guards against accidents only, so the decoders must stand any bytes. */
TEST(decoders_stand_wrong_payloads)
{
    struct test_events source = test_make_events(700, 1, 4);
    struct nt_segment_encoder *encoder = nt_segment_encoder_new(NT_BLOCK_TYPE_EVENTS, 0, 0);
    struct nt_segment_decoder *decoder = nt_segment_decoder_new(&error);
    struct nt_buffer block = {0};
    struct nt_block_header header;
    size_t refused = 0;
    for (size_t i = 0; i < source.list.count; i++)
        nt_segment_encoder_add(encoder, &source.list.items[i], 1, NT_MAX_SEGMENT_EVENTS);
    assert_ok(nt_segment_encoder_finish(encoder, &block, &header, &error));
    assert_int_equal(header.codec, NT_CODEC_KERNEL);
    uint8_t *payload = (uint8_t *)nt_block_payload(&header, block.data);
    for (size_t at = 0; at < header.payload_size; at++) {
        size_t count = 0;
        payload[at] ^= 1U << at % 8;
        refused += !nt_segment_decoder_start(decoder, &header, payload, &error) ||
                   !nt_segment_decoder_next(decoder, source.list.items, 700, &count, &error);
        for (const struct nt_event *event = source.list.items; count--; event++)
            assert_true(nt_event_is_valid(event) && event->time_ns <= header.end);
        payload[at] ^= 1U << at % 8;
    }
    assert_in_range(refused, 1, header.payload_size - 1);
    nt_buffer_free(&block);
    nt_segment_encoder_free(encoder);
    nt_segment_decoder_free(decoder);
    nt_array_free(&source.list);
}

/* Its events would otherwise be later than those that follow it. */
TEST(a_checkpoint_that_lasts_is_malformed)
{
    const struct nt_event running = {.time_ns = 1000, .kind = NT_EVENT_RUNNING};
    struct nt_segment_encoder *encoder = nt_segment_encoder_new(NT_BLOCK_TYPE_CHECKPOINT, 0, 1000);
    struct nt_segment_decoder *decoder = nt_segment_decoder_new(&error);
    struct nt_buffer block = {0};
    struct nt_block_header header;
    assert_int_equal(nt_segment_encoder_add(encoder, &running, 1, 1), 1);
    assert_ok(nt_segment_encoder_finish(encoder, &block, &header, &error));
    header.end++;
    assert_false(
        nt_segment_decoder_start(decoder, &header, nt_block_payload(&header, block.data), &error));
    assert_int_equal(error.status, NT_ERROR_CORRUPT);
    nt_buffer_free(&block);
    nt_segment_encoder_free(encoder);
    nt_segment_decoder_free(decoder);
}

static bool read_back(void *context, struct nt_error *failure)
{
    const struct test_events *expected = context;
    const char *path = test_path("faulty.ntr");
    struct nt_reader *reader = nt_reader_open(&path, 1, failure);
    struct test_reading reading;
    bool ok = test_read_events(reader, expected, &reading, failure);
    if (ok)
        assert_int_equal(reading.matched, expected->list.count);
    nt_reader_close(reader);
    return ok;
}

static bool write_all(void *context, struct nt_error *failure)
{
    struct nt_writer_options options = {.threads = 1};
    return test_write_events(nt_writer_create(test_path("faulty.ntr"), &options, failure), context,
                             1000, failure);
}

TEST(every_failure_is_reported)
{
    struct test_events some = test_make_events(1040, 2, 9);
    assert_true(test_each_fault(NT_FAULT_ALLOCATION, write_all, &some) > 20);
    assert_true(test_each_fault(NT_FAULT_ALLOCATION, read_back, &some) > 20);
    assert_true(test_each_fault(NT_FAULT_READ, read_back, &some) > 5);
    nt_array_free(&some.list);
}

TEST(a_full_disk_keeps_what_was_written)
{
    const char *path = test_path("faulty.ntr");
    struct test_reading reading = {0};
    for (uint64_t nth = 2;; nth++) {
        size_t before = reading.matched;
        nt_fault_arm(NT_FAULT_WRITE, nth, true);
        bool ok = test_write_events(nt_writer_create(path, NULL, &error), &events, 16, &error);
        if (!nt_fault_disarm(NT_FAULT_WRITE))
            break;
        assert_true(!ok && error.status == NT_ERROR_NO_SPACE);
        struct nt_reader *reader = nt_reader_open(&path, 1, &error);
        assert_ok(test_read_events(reader, &events, &reading, &error));
        assert_true(reading.matched >= before && !nt_reader_facts(reader)->complete);
        nt_reader_close(reader);
    }
    assert_int_equal(reading.matched, events.list.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(truncated_at_every_byte),
        cmocka_unit_test(damaged_at_every_byte),
        cmocka_unit_test(damaged_at_every_byte_with_no_directory),
        cmocka_unit_test(too_new_is_told_from_damaged),
        cmocka_unit_test(only_skippable_blocks_are_skipped),
        cmocka_unit_test(decoders_stand_wrong_payloads),
        cmocka_unit_test(a_checkpoint_that_lasts_is_malformed),
        cmocka_unit_test(every_failure_is_reported),
        cmocka_unit_test(a_full_disk_keeps_what_was_written),
    };
    return cmocka_run_group_tests(tests, make_file, free_file);
}
