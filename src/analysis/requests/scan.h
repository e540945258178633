/* Finds the chosen requests that arrive in a scan's range, reading on until they have ended. */
#ifndef NT_ANALYSIS_REQUESTS_SCAN_H
#define NT_ANALYSIS_REQUESTS_SCAN_H

#include "analysis/requests/regions.h"
#include "analysis/requests/requests.h"

/* It points into itself, so do not copy it. */
struct nt_request_scan {
    /* Set by the caller. */
    struct nt_request_choice choice;
    void (*request)(void *context, const struct nt_request *request);
    void *context;

    struct nt_model *model; /* from `open` on; the caller may observe it, and frees it */
    const char *group;      /* during `request`: as in struct nt_server_row */
    uint64_t unanswered;
    uint64_t dropped;
    uint64_t from_ns;
    uint64_t to_ns;
    struct nt_scan scan;
    struct nt_filter filter;
    struct nt_region_log regions;
};

bool nt_request_scan_open(struct nt_request_scan *requests, const struct nt_scan *scan,
                          struct nt_error *error);
bool nt_request_scan_run(struct nt_request_scan *requests, struct nt_error *error);

/* In place of running, for a model that something else feeds to the trace's end. */
bool nt_request_scan_observe(struct nt_request_scan *requests, struct nt_error *error);
void nt_request_scan_count_unanswered(struct nt_request_scan *requests);

#endif
