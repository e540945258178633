/* How `hist` and `diff` print an operation. */
#ifndef NT_CLI_HISTOGRAM_H
#define NT_CLI_HISTOGRAM_H

#include "analysis/hist/hist.h"
#include "base/json.h"

/* Its members but for the kind and name, in an object that the caller has begun. */
void nt_histogram_json(struct nt_json *json, const struct nt_operation *operation);

/* Its kind and name, in bold, with no newline. */
void nt_histogram_title(FILE *out, const struct nt_operation *operation);

/* One or two histograms side by side, on one scale of shares. An operation may be NULL. */
void nt_histogram_draw(FILE *out, const struct nt_operation *const *operations, size_t count);

/* A line for each peak, saying where its time went, with an example. */
void nt_histogram_explain(FILE *out, const struct nt_operation *operation);

/* Suggests the `why` command for the example of the peak that took most time. */
void nt_histogram_hint(const struct nt_operation *operation, const char *path);

#endif
