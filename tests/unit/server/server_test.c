/* A server in this process, on a socket and a loopback port of its own, and what it refuses. */
#include "server/server.h"

#include "base/io.h"
#include "store/client.h"
#include "store/protocol.h"
#include "support/test.h"
#include "support/traces.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TOKEN "a token for this test"

enum {
    LOCAL,
    TCP,
    LINKS
};

static struct nt_error error;
static struct nt_server *server;
static pthread_t thread;
static int stop_fd;
static char folder[4096];

static void *run_server(void *unused)
{
    struct nt_error failure;
    (void)unused;
    return nt_server_run(server, stop_fd, &failure) ? server : NULL;
}

static int start(void **state)
{
    const char *addresses[] = {test_path("socket"), "127.0.0.1:0"};
    (void)state;
    snprintf(folder, sizeof folder, "%s", test_path("stores"));
    struct nt_server_options options = {folder, addresses, LINKS, TOKEN, .client_memory = 1 << 20};
    stop_fd = eventfd(0, EFD_CLOEXEC);
    assert_ok(server = nt_server_new(&options, &error));
    return pthread_create(&thread, NULL, run_server, NULL);
}

static int stop(void **state)
{
    void *result = NULL;
    (void)state;
    eventfd_write(stop_fd, 1);
    pthread_join(thread, &result);
    nt_server_free(server);
    return result == NULL;
}

static const char *location(size_t link, const char *name)
{
    static char text[2048];
    snprintf(text, sizeof text, "%s%s", nt_server_prefix(server, link), name);
    return text;
}

TEST(events_go_in_by_one_link_and_out_by_the_other)
{
    struct test_events events = test_make_events(5000, 2, 1);
    struct nt_writer_options options = {.token = TOKEN};
    for (size_t link = 0; link < LINKS; link++) {
        struct test_reading reading;
        assert_ok(test_write_events(nt_writer_create(location(link, "events"), &options, &error),
                                    &events, 2000, &error));
        const char *other = location(!link, "events");
        struct nt_reader *reader = nt_reader_open_with(&other, 1, TOKEN, &error);
        assert_ok(test_read_events(reader, &events, &reading, &error));
        assert_int_equal(reading.matched, events.list.count);
        assert_false(nt_reader_problem(reader, 0, &error));
        nt_reader_close(reader);
    }
    nt_array_free(&events.list);
}

TEST(a_wrong_token_is_refused)
{
    static const char *const tokens[] = {"", "a", TOKEN "!", TOKEN TOKEN, "A token for this test"};
    for (size_t i = 0; i < NT_COUNT(tokens); i++) {
        struct nt_store_options options = {sizeof options, .token = tokens[i]};
        assert_null(nt_store_create(location(TCP, "intruder"), &options, &error));
        assert_int_equal(error.status, NT_ERROR_NOT_PERMITTED);
    }
    assert_null(nt_trace_open(location(LOCAL, "intruder"), NULL, &error));
    assert_int_equal(error.status, NT_ERROR_NOT_FOUND);
}

static void send_message(int fd, uint32_t type, const void *body, size_t size, size_t claimed)
{
    struct nt_message_header header = {type, (uint32_t)claimed};
    assert_ok(nt_write_all(fd, &header, sizeof header, &error) &&
              nt_write_all(fd, body, size, &error));
}

/* Returns the reply's status. An error also ends the connection. */
static enum nt_status take_reply(int fd)
{
    struct nt_message_header header;
    uint32_t body[256] = {NT_OK};
    assert_ok(nt_message_receive(fd, &header, NULL, &error));
    assert_ok(header.size <= sizeof body && nt_read_all(fd, body, header.size, &error));
    if (header.type == NT_MESSAGE_OK)
        return NT_OK;
    close(fd);
    return body[0];
}

static int connect_raw(size_t link)
{
    struct nt_link_to_server result;
    assert_ok(nt_location_connect(location(link, "unused"), &result, &error));
    return result.fd;
}

static int greet(size_t link, uint32_t type, const char *name)
{
    struct nt_buffer hello = {0};
    int fd = connect_raw(link);
    nt_buffer_put_u32(&hello, NT_PROTOCOL_MAGIC);
    nt_buffer_put_u32(&hello, NT_PROTOCOL_VERSION);
    nt_buffer_put_blob(&hello, TOKEN, strlen(TOKEN));
    nt_buffer_put_blob(&hello, name, strlen(name));
    send_message(fd, type, hello.data, hello.size, hello.size);
    nt_buffer_free(&hello);
    return fd;
}

TEST(names_stay_in_the_folder)
{
    static const char *const names[] = {"../outside", "a/b", "..", ".hidden", ""};
    for (size_t i = 0; i < NT_COUNT(names); i++) {
        assert_int_equal(take_reply(greet(TCP, NT_MESSAGE_CREATE, names[i])), NT_ERROR_INVALID);
        assert_int_equal(take_reply(greet(LOCAL, NT_MESSAGE_OPEN, names[i])), NT_ERROR_INVALID);
    }
    test_save_file(test_path("outside.ntr"), "mine", 4);
    assert_int_equal(symlink("../outside.ntr", test_path("stores/link.ntr")), 0);
    assert_int_equal(take_reply(greet(TCP, NT_MESSAGE_OPEN, "link")), NT_ERROR_NOT_FOUND);
    assert_int_equal(take_reply(greet(TCP, NT_MESSAGE_CREATE, "link")), NT_ERROR_NOT_PERMITTED);
}

/* A store with one stream of 8-byte entries in segments of 4096 bytes. */
static int start_stream(size_t link)
{
    struct nt_schema schema = {sizeof schema, "numbers", .entry_size = 8, .segment_size = 4096};
    struct nt_layout *layout = nt_layout_new(&schema, &error);
    struct nt_buffer block = {0};
    struct nt_block_header header;
    int fd = greet(link, NT_MESSAGE_CREATE, "raw");
    assert_int_equal(take_reply(fd), NT_OK);
    assert_ok(nt_layout_encode(layout, NT_STREAM_FIRST_TYPED, &block, &header, &error));
    send_message(fd, NT_MESSAGE_STREAM, block.data, block.size, block.size);
    assert_int_equal(take_reply(fd), NT_OK);
    nt_buffer_free(&block);
    nt_layout_free(layout);
    return fd;
}

TEST(malformed_and_oversized_messages_are_refused)
{
    enum {
        FIELDS = sizeof(struct nt_segment_message),
        FIRST = NT_STREAM_FIRST_TYPED
    };
    static const struct {
        uint32_t type;
        uint32_t claimed;
        struct nt_segment_message body;
        enum nt_status status;
    } cases[] = {
        {99, 0, {0}, NT_ERROR_CORRUPT},
        {NT_MESSAGE_BLOCK, FIELDS, {0}, NT_ERROR_CORRUPT},
        {NT_MESSAGE_STREAM, FIELDS, {0}, NT_ERROR_CORRUPT},
        {NT_MESSAGE_WAIT, 4, {.stream = 7}, NT_ERROR_CORRUPT},
        {NT_MESSAGE_SEGMENT,
         FIELDS,
         {.stream = FIRST + 1, .count = 1, .size = 8},
         NT_ERROR_CORRUPT},
        {NT_MESSAGE_SEGMENT, FIELDS, {.stream = FIRST, .count = 999, .size = 8}, NT_ERROR_CORRUPT},
        {NT_MESSAGE_SEGMENT, FIELDS, {.stream = FIRST, .count = 999, .size = 7992}, NT_ERROR_LIMIT},
        {NT_MESSAGE_SEGMENT, UINT32_MAX, {0}, NT_ERROR_LIMIT},
        {NT_MESSAGE_BLOCK, 2 << 20, {0}, NT_ERROR_LIMIT},
    };
    for (size_t link = 0; link < LINKS; link++) {
        for (size_t i = 0; i < NT_COUNT(cases); i++) {
            int fd = start_stream(link);
            send_message(fd, cases[i].type, &cases[i].body, FIELDS, cases[i].claimed);
            assert_int_equal(take_reply(fd), cases[i].status);
        }
        int fd = connect_raw(link);
        assert_ok(nt_write_all(fd, "GET / HTTP/1.0\r\n\r\n", 18, &error));
        assert_int_equal(take_reply(fd), NT_ERROR_CORRUPT);
    }
}

TEST(a_client_has_its_store_to_itself_and_bounded_memory)
{
    struct nt_schema schema = {sizeof schema, "large", .entry_size = 8, .segment_size = 1 << 20};
    struct nt_store *store = nt_store_create(location(LOCAL, "mine"), NULL, &error);
    assert_ok(store);
    assert_null(nt_store_create(location(LOCAL, "mine.ntr"), NULL, &error));
    assert_non_null(strstr(error.message, "another client"));
    assert_null(nt_store_add_stream(store, &schema, &error));
    assert_int_equal(error.status, NT_ERROR_LIMIT);
    nt_store_free(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_token_is_refused),
        cmocka_unit_test(names_stay_in_the_folder),
        cmocka_unit_test(malformed_and_oversized_messages_are_refused),
        cmocka_unit_test(a_client_has_its_store_to_itself_and_bounded_memory),
        cmocka_unit_test(events_go_in_by_one_link_and_out_by_the_other),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
