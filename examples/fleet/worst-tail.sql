-- Which hosts have the worst tail on the latest day, and for what cause?
-- Each host's p99 is set against the median of the p99s of all hosts with that service.
WITH latest AS (
    SELECT max(date) AS date FROM traces
),
tails AS (
    SELECT host, service, count(*) AS requests,
           CAST(percentile_disc(0.99) WITHIN GROUP (ORDER BY duration_ns) AS BIGINT) AS p99_ns
    FROM requests JOIN latest USING (date)
    GROUP BY host, service
),
usual AS (
    SELECT service,
           CAST(percentile_disc(0.5) WITHIN GROUP (ORDER BY p99_ns) AS BIGINT) AS fleet_p99_ns
    FROM tails
    GROUP BY service
),
-- A cause's excess is a mean over one trace's tail, so it is weighted by the size of that tail.
blame AS (
    SELECT host, service, kind, name, comm,
           row_number() OVER (PARTITION BY host, service
                              ORDER BY sum(excess_ns * tail_requests) DESC, kind, name,
                                       coalesce(comm, '')) AS place
    FROM causes JOIN latest USING (date)
    GROUP BY host, service, kind, name, comm
),
losses AS (
    SELECT host, CAST(sum(lost_events) AS BIGINT) AS lost_events
    FROM traces JOIN latest USING (date)
    GROUP BY host
)
SELECT host, service, requests, p99_ns, fleet_p99_ns,
       coalesce(kind, '') AS cause_kind, coalesce(name, '') AS cause_name,
       coalesce(comm, '') AS cause_comm, lost_events
FROM tails
JOIN usual USING (service)
JOIN losses USING (host)
LEFT JOIN (SELECT * FROM blame WHERE place = 1) AS first_causes USING (host, service)
ORDER BY p99_ns / greatest(fleet_p99_ns, 1) DESC, host, service
LIMIT 20;
