/* The model's range is left open at its end, and the scan is cut short from a step. */
#include "analysis/requests/scan.h"

#include "base/macros.h"
#include "base/error.h"

#include <string.h>
#include <xxhash.h>

#define STEP_NS 50000000

bool nt_request_is_chosen(const struct nt_request_choice *choice, const struct nt_request *request)
{
    if (request->thread && !request->thread->selected)
        return false;
    if (choice->server && (!request->thread || nt_request_server_key(request) != choice->server))
        return false;
    if (choice->region)
        return request->name && (!choice->region[0] || strcmp(request->name, choice->region) == 0);
    return !choice->port || request->port == choice->port;
}

uint64_t nt_request_server_key(const struct nt_request *request)
{
    const struct nt_host *host = request->thread ? request->thread->host : NULL;
    uint64_t of_host = host ? (uint64_t)host->number << 16 : 0;
    if (request->port)
        return of_host | request->port;
    const char *name = request->name ? request->name : request->thread->process->comm;
    return XXH3_64bits_withSeed(name, strlen(name), of_host | (request->name ? 1 : 2));
}

static bool is_wanted(const struct nt_request_scan *requests, const struct nt_request *request)
{
    uint64_t arrival_ns = nt_request_arrival_ns(request);
    return arrival_ns >= requests->from_ns && arrival_ns < requests->to_ns &&
           nt_request_is_chosen(&requests->choice, request) &&
           (!requests->filter.cpu_count || !request->thread ||
            nt_filter_cpu(&requests->filter, request->thread->cpu));
}

uint64_t nt_request_connection_key(const struct nt_request *request)
{
    return request->number << 32 | (uint32_t)request->peer_port << 16 | request->port;
}

static bool is_left_out(const struct nt_request_scan *requests, const struct nt_request *request)
{
    const struct nt_map *multiplexed = requests->choice.multiplexed;
    return request->multiplexed || (multiplexed && request->origin == NT_REQUEST_SOCKET &&
                                    nt_map_find(multiplexed, nt_request_connection_key(request)));
}

static void on_request(void *context, const struct nt_request *request)
{
    struct nt_request_scan *requests = context;
    if (!is_wanted(requests, request) || is_left_out(requests, request))
        return;
    if (requests->choice.grouping == NT_GROUP_BY_REGION) {
        const char *name = nt_region_log_name_request(&requests->regions, request);
        requests->group = name ? name : "";
        if (requests->choice.group && strcmp(requests->choice.group, requests->group) != 0)
            return;
    }
    requests->request(requests->context, request);
}

static void count_open(void *context, const struct nt_request *request)
{
    struct nt_request_scan *requests = context;
    requests->unanswered += is_wanted(requests, request) && !is_left_out(requests, request);
}

static void count_dropped(void *context, const struct nt_request *request)
{
    struct nt_request_scan *requests = context;
    struct nt_map *multiplexed = requests->choice.multiplexed;
    if (!is_wanted(requests, request))
        return;
    if (!is_left_out(requests, request))
        requests->dropped++;
    else if (multiplexed && !nt_map_put(multiplexed, nt_request_connection_key(request), 1))
        nt_model_fail_memory(requests->model);
}

void nt_request_scan_count_unanswered(struct nt_request_scan *requests)
{
    struct nt_observer open = {
        .context = requests, .request = count_open, .region = requests->choice.region};
    requests->unanswered = 0;
    nt_model_visit_open(requests->model, &open);
}

static bool step(void *context, uint64_t time_ns, bool *enough, struct nt_error *error)
{
    (void)error;
    struct nt_request_scan *requests = context;
    if (time_ns - NT_MIN(time_ns, requests->to_ns) < STEP_NS)
        return true;
    nt_request_scan_count_unanswered(requests);
    *enough =
        requests->unanswered == 0 && !nt_model_awaits_delivery(requests->model, requests->to_ns);
    return true;
}

bool nt_request_scan_open(struct nt_request_scan *requests, const struct nt_scan *scan,
                          struct nt_error *error)
{
    if (!nt_scan_range(scan, &requests->from_ns, &requests->to_ns, error))
        return false;
    if (requests->to_ns == nt_reader_facts(scan->reader)->end_ns)
        requests->to_ns = UINT64_MAX;
    if (scan->filter)
        requests->filter = *scan->filter;
    requests->filter.to_ns = 0;
    requests->scan = *scan;
    requests->scan.filter = &requests->filter;
    requests->model = nt_scan_model(&requests->scan, error);
    return requests->model != NULL;
}

bool nt_request_scan_observe(struct nt_request_scan *requests, struct nt_error *error)
{
    struct nt_observer observer = {.context = requests,
                                   .request = on_request,
                                   .dropped = count_dropped,
                                   .region = requests->choice.region};
    return nt_model_observe(requests->model, &observer, error);
}

bool nt_request_scan_run(struct nt_request_scan *requests, struct nt_error *error)
{
    struct nt_model *model = requests->model;
    if (!nt_request_scan_observe(requests, error) ||
        (requests->choice.grouping == NT_GROUP_BY_REGION &&
         !nt_region_log_start(&requests->regions, model, requests->from_ns, error)))
        return false;
    bool ok = nt_scan_run_steps(&requests->scan, model, STEP_NS,
                                requests->to_ns == UINT64_MAX ? NULL : step, requests, error);
    if (ok)
        nt_request_scan_count_unanswered(requests);
    nt_region_log_free(&requests->regions);
    return ok;
}
