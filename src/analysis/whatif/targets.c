/* Naming what is to be sped up. */
#include "analysis/whatif/whatif.h"
#include "base/units.h"

#include <string.h>

const double nt_curve_speedups[NT_CURVE_POINTS] = {0.1, 0.25, 0.5, 0.75, 1};

static const char *const kind_names[NT_TARGET_KIND_COUNT] = {"comm",    "thread", "pid",   "tid",
                                                             "syscall", "region", "device"};

const char *nt_target_kind_name(enum nt_target_kind kind)
{
    return kind_names[kind];
}

bool nt_target_parse(const char *text, struct nt_target *target, struct nt_error *error)
{
    const char *colon = strchr(text, ':');
    const char *equals = strrchr(text, '=');
    if (!colon || !equals || equals <= colon + 1)
        return nt_fail(error, NT_ERROR_INVALID,
                       "expected KIND:NAME=PERCENT, such as comm:gzip=50%% or syscall:fsync=20%%");
    *target = (struct nt_target){0};
    size_t length = (size_t)(colon - text);
    while (
        target->kind < NT_TARGET_KIND_COUNT &&
        (strncmp(kind_names[target->kind], text, length) != 0 || kind_names[target->kind][length]))
        target->kind++;
    if (target->kind == NT_TARGET_KIND_COUNT)
        return nt_fail(error, NT_ERROR_INVALID,
                       "the kind must be comm, thread, pid, tid, syscall, region or device");
    if (equals - colon > NT_TARGET_NAME_SIZE)
        return nt_fail(error, NT_ERROR_INVALID, "the name is over %d bytes long",
                       NT_TARGET_NAME_SIZE - 1);
    memcpy(target->name, colon + 1, (size_t)(equals - colon - 1));
    if (target->kind == NT_TARGET_PID || target->kind == NT_TARGET_TID) {
        uint64_t id = 0;
        if (!nt_parse_u64(target->name, &id, error) || id == 0 || id > UINT32_MAX)
            return nt_fail(error, NT_ERROR_INVALID, "a %s is a number above 0",
                           kind_names[target->kind]);
        target->id = (uint32_t)id;
    }
    return nt_parse_percent(equals + 1, &target->speedup, error);
}
