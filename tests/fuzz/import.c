/* Any text gives valid events in order of time, or an error. NT_FUZZ_FORMAT picks one importer. */
#include "support/imports.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Binary files would be handed to other programs. */
    if (size > 0 && memchr("P2\x17", data[0], 3))
        return 0;
    struct nt_import_result result;
    struct nt_error error = {0};
    if (!test_import_bytes(data, size, getenv("NT_FUZZ_FORMAT"), &result, &error) &&
        !*error.message)
        abort();
    return 0;
}
