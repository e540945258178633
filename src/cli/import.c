/* The options of importers. */
#include "cli/import.h"

#include "base/units.h"

#include <string.h>
#include <strings.h>

static bool parse_frequency(const char *text, void *field, struct nt_error *error)
{
    char number[32];
    size_t length = strlen(text);
    if (length > 2 && strcasecmp(text + length - 2, "hz") == 0)
        length -= 2;
    snprintf(number, sizeof number, "%.*s", (int)length, text);
    uint64_t *hertz = field;
    if (length >= sizeof number || !nt_parse_count(number, hertz, error) || *hertz < 1000)
        return nt_fail(error, NT_ERROR_INVALID, "expected a frequency, such as 2.4GHz");
    return true;
}

static const struct nt_option_parser frequency_parser = {parse_frequency};

const struct nt_option nt_import_option_table[] = {
    {"arch", 0, NT_OPTION_STRING, offsetof(struct nt_import_options, architecture), "NAME",
     "whose syscall numbers the trace has: x86_64, i386, arm64 or arm (default: as it shows)",
     NULL},
    {"frequency", 0, NT_OPTION_CUSTOM, offsetof(struct nt_import_options, frequency_hz), "HZ",
     "cycles a second in a Barrelfish dump (default 1GHz)", &frequency_parser},
    {"pleco", 0, NT_OPTION_PATH, offsetof(struct nt_import_options, pleco_path), "FILE",
     "Barrelfish's trace_defs.pleco, which names its events", NULL},
    {0},
};

void nt_cli_import_warn(void *context, const char *message)
{
    (void)context;
    nt_cli_warn("%s", message);
}
