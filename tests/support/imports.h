/* Imports into a model, with no file, and aborts on an event that is invalid or out of order. */
#ifndef NT_TESTS_SUPPORT_IMPORTS_H
#define NT_TESTS_SUPPORT_IMPORTS_H

#include "import/import.h"

/* `format` is NULL to have it recognised. */
bool test_import_bytes(const void *data, size_t size, const char *format,
                       struct nt_import_result *result, struct nt_error *error);

#endif
