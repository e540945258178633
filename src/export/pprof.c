/* pprof's profile: gzipped protobuf. Name N is function N + 1, at location N + 1. */
#include "export/call_tree.h"

#ifdef NT_HAVE_PROTOBUF
#include "export/protobuf.h"
#include "pprof.pb-c.h"

#include <inttypes.h>

enum string {
    EMPTY,
    SAMPLES,
    COUNT,
    TIME,
    NANOSECONDS,
    COMMENT,
    FIRST_NAME
};

static void write_heading(FILE *out, const struct nt_export *export,
                          const struct nt_call_tree *profile, uint64_t duration_ns)
{
    static const char *const times[] = {"cpu", "off-cpu", "critical-path"};
    char comment[64];
    snprintf(comment, sizeof comment, "nanotrail, with %" PRIu64 " events lost",
             nt_reader_facts(export->scan->reader)->lost_events);
    const char *strings[] = {
        "", "samples", "count", times[export->options->profile], "nanoseconds", comment};
    Pprof__ValueType types[] = {PPROF__VALUE_TYPE__INIT, PPROF__VALUE_TYPE__INIT};
    types[0].type = SAMPLES;
    types[0].unit = COUNT;
    types[1].type = TIME;
    types[1].unit = NANOSECONDS;
    /* Without this, pprof would look for a program to take the names from. */
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = 1;
    mapping.has_functions = true;
    Pprof__Profile message = PPROF__PROFILE__INIT;
    message.n_sample_type = profile->counts_only ? 1 : 2;
    message.sample_type = (Pprof__ValueType *[]){&types[0], &types[1]};
    message.n_mapping = message.n_comment = 1;
    message.mapping = (Pprof__Mapping *[]){&mapping};
    message.comment = (int64_t[]){COMMENT};
    message.n_string_table = NT_COUNT(strings);
    message.string_table = (char **)strings;
    message.has_duration_nanos = true;
    message.duration_nanos = (int64_t)duration_ns;
    nt_protobuf_write(out, &message.base);
}

static void write_name(FILE *out, const struct nt_call_tree *profile, uint32_t name)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;
    Pprof__Location location = PPROF__LOCATION__INIT;
    function.id = line.function_id = location.id = name + 1;
    function.name = FIRST_NAME + name;
    location.mapping_id = location.n_line = 1;
    location.line = (Pprof__Line *[]){&line};
    Pprof__Profile message = PPROF__PROFILE__INIT;
    message.n_function = message.n_location = message.n_string_table = 1;
    message.function = (Pprof__Function *[]){&function};
    message.location = (Pprof__Location *[]){&location};
    message.string_table = &profile->names.strings.items[name].text;
    nt_protobuf_write(out, &message.base);
}

static bool write_samples(FILE *out, struct nt_export *export, const struct nt_call_tree *profile)
{
    const struct nt_call_tree_node *nodes = profile->nodes.items;
    NT_ARRAY(uint64_t) locations = {0};
    bool ok = true;
    for (uint32_t i = 1; ok && i < profile->nodes.count; i++) {
        if (nodes[i].count == 0)
            continue;
        locations.count = 0;
        for (uint32_t at = i; ok && at != 0; at = nodes[at].parent)
            ok = nt_array_push(&locations, nodes[at].name + 1);
        Pprof__Sample sample = PPROF__SAMPLE__INIT;
        sample.n_location_id = locations.count;
        sample.location_id = locations.items;
        sample.n_value = profile->counts_only ? 1 : 2;
        sample.value = (int64_t[]){(int64_t)nodes[i].count, (int64_t)nodes[i].ns};
        Pprof__Profile message = PPROF__PROFILE__INIT;
        message.n_sample = 1;
        message.sample = (Pprof__Sample *[]){&sample};
        nt_protobuf_write(out, &message.base);
        export->count++;
    }
    nt_array_free(&locations);
    return ok || nt_fail_memory(export->error);
}

static bool write_pprof(struct nt_export *export)
{
    struct nt_call_tree profile;
    uint64_t from_ns = 0;
    uint64_t to_ns = 0;
    bool ok = nt_call_tree_read(&profile, export) &&
              nt_scan_range(export->scan, &from_ns, &to_ns, export->error);
    FILE *out = ok ? nt_export_gzip(export, export->out) : NULL;
    if (out) {
        write_heading(out, export, &profile, to_ns - from_ns);
        for (uint32_t name = 0; name < profile.names.strings.count; name++)
            write_name(out, &profile, name);
        ok = write_samples(out, export, &profile);
        fclose(out);
    }
    nt_call_tree_free(&profile);
    return ok && out;
}
#else
#define write_pprof NULL
#endif

const struct nt_export_format nt_export_pprof = {
    .name = "pprof",
    .output = "nanotrail.pb.gz",
    .unit = "stacks",
    .next = "go tool pprof -top",
    .binary = true,
    .needs = "protobuf-c",
    .write = write_pprof,
};
