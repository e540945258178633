/*
 * Stores a million readings in a typed stream, then reads the three before a moment, backwards.
 *
 *     cc streams.c $(pkg-config --cflags --libs nanotrail) -o streams
 *     ./streams readings.ntr      # or ntr:readings, to use a server
 *     nanotrail dump readings.ntr
 */
#include <inttypes.h>
#include <nanotrail/store.h>
#include <stdio.h>

#define READINGS 1000000U

struct reading {
    uint64_t cycle;
    uint32_t sensor;
    int32_t level;
};

static const struct nt_field fields[] = {
    NT_FIELD(struct reading, cycle, NT_FIELD_TIME),
    NT_FIELD(struct reading, sensor, NT_FIELD_UNSIGNED),
    NT_FIELD(struct reading, level, NT_FIELD_SIGNED),
};

static bool write_readings(const char *location, struct nt_error *error)
{
    struct nt_schema schema = {.size = sizeof schema,
                               .name = "readings",
                               .fields = fields,
                               .field_count = sizeof fields / sizeof *fields,
                               .entry_size = sizeof(struct reading)};
    struct nt_store *store = nt_store_create(location, NULL, error);
    struct nt_stream *stream = store ? nt_store_add_stream(store, &schema, error) : NULL;
    bool ok = stream != NULL;
    for (uint32_t done = 0; ok && done < READINGS;) {
        size_t room = 0;
        size_t filled = 0;
        struct reading *readings = nt_stream_reserve(stream, &room, error);
        for (; filled < room && done < READINGS; done++)
            readings[filled++] =
                (struct reading){10ULL * done, done % 4, (int32_t)(done % 99) - 50};
        ok = readings && nt_stream_commit(stream, filled, error);
    }
    ok = ok && nt_store_finish(store, error);
    nt_store_free(store);
    return ok;
}

static bool print_before(const char *location, uint64_t cycle, struct nt_error *error)
{
    size_t stream = 0;
    struct nt_entries *entries = NULL;
    struct nt_trace *trace = nt_trace_open(location, NULL, error);
    if (trace && nt_trace_find_stream(trace, "readings", &stream, error))
        entries = nt_entries_open(trace, &stream, 1, error);
    bool ok = entries && nt_entries_seek(entries, NT_SEEK_TIME, cycle, error);
    for (int i = 0; ok && i < 3; i++) {
        const struct nt_run *run = nt_entries_previous(entries, 1, error);
        ok = run != NULL;
        if (ok && run->count) {
            const struct reading *reading = run->data;
            printf("entry %" PRIu64 ": cycle %" PRIu64 ", sensor %" PRIu32 ", level %" PRId32 "\n",
                   run->first_entry, reading->cycle, reading->sensor, reading->level);
        }
    }
    nt_entries_close(entries);
    nt_trace_close(trace);
    return ok;
}

int main(int argc, char **argv)
{
    const char *location = argc > 1 ? argv[1] : "readings.ntr";
    struct nt_error error;
    if (write_readings(location, &error) && print_before(location, 5000000, &error))
        return 0;
    fprintf(stderr, "streams: %s\n", error.message);
    return 1;
}
