/* A sink that checks what every importer promises. */
#include "support/imports.h"

#include "format/kinds.h"
#include "model/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static bool feed(void *context, const struct nt_event *events, size_t count, struct nt_error *error)
{
    uint64_t now_ns = nt_model_now(context);
    for (size_t i = 0; i < count; now_ns = events[i++].time_ns) {
        if (!nt_event_is_valid(&events[i]) || events[i].time_ns < now_ns)
            abort();
    }
    return nt_model_feed(context, events, count, error);
}

bool test_import(const char *path, struct nt_import_result *result, struct nt_error *error)
{
    struct nt_import_sink sink = {.names = nt_names_new(error), .events = feed};
    if (sink.names)
        sink.context = nt_model_new(&(struct nt_model_options){.names = sink.names}, error);
    bool ok =
        sink.context && nt_import_run(path, &(struct nt_import_options){0}, &sink, result, error);
    nt_model_free(sink.context);
    nt_names_free(sink.names);
    return ok;
}

bool test_import_bytes(const void *data, size_t size, struct nt_import_result *result,
                       struct nt_error *error)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    bool ok = test_import(path, result, error);
    close(fd);
    return ok;
}
