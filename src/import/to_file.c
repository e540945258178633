/* The sink that writes a trace. */
#include "import/import.h"

#include "base/output.h"
#include "model/journal.h"

struct destination {
    struct nt_writer *writer;
    struct nt_journal *journal; /* made at the first event, once the info above it is known */
};

static bool start_journal(struct destination *destination, struct nt_error *error)
{
    if (!destination->journal)
        destination->journal = nt_journal_new(destination->writer, error);
    return destination->journal != NULL;
}

static bool add_events(void *context, const struct nt_event *events, size_t count,
                       struct nt_error *error)
{
    struct destination *destination = context;
    return start_journal(destination, error) &&
           nt_journal_add(destination->journal, events, count, error);
}

static bool add_checkpoint(void *context, const struct nt_event *events, size_t count,
                           struct nt_error *error)
{
    struct destination *destination = context;
    return start_journal(destination, error) &&
           nt_writer_add_checkpoint(destination->writer, events[0].time_ns, events, count, error) &&
           nt_model_feed(nt_journal_model(destination->journal), events, count, error);
}

static bool set_info(void *context, const char *key, const char *value, struct nt_error *error)
{
    struct destination *destination = context;
    return nt_writer_set_info(destination->writer, key, value, error);
}

bool nt_import_to_file(const char *path, const char *output,
                       const struct nt_import_options *options, struct nt_import_result *result,
                       struct nt_error *error)
{
    if (nt_same_file(path, output))
        return nt_fail(error, NT_ERROR_INVALID, "%s is both the input and the output", output);
    struct destination destination = {.writer = nt_writer_create(output, NULL, error)};
    if (!destination.writer)
        return false;
    struct nt_import_sink sink = {.context = &destination,
                                  .names = nt_writer_names(destination.writer),
                                  .writer = destination.writer,
                                  .events = add_events,
                                  .info = set_info,
                                  .checkpoint = add_checkpoint};
    bool ok = nt_import_run(path, options, &sink, result, error) &&
              (destination.journal ? nt_journal_finish(destination.journal, error)
                                   : nt_writer_finish(destination.writer, error));
    nt_journal_free(destination.journal);
    nt_writer_free(destination.writer);
    if (!ok)
        nt_output_abandon(output);
    return ok;
}
