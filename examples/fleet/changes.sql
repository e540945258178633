-- What changed since yesterday? On each host, the operations whose mean latency at least doubled
-- or halved between the two latest days, with at least 20 calls on each. Slowdowns come first.
WITH days AS (
    SELECT date, row_number() OVER (ORDER BY date DESC) AS age
    FROM (SELECT DISTINCT date FROM traces) AS dates
),
means AS (
    SELECT host, kind, name, age, CAST(sum(count) AS BIGINT) AS calls,
           greatest(CAST(floor(sum(total_ns) / sum(count)) AS BIGINT), 1) AS mean_ns
    FROM histograms JOIN days USING (date)
    WHERE age <= 2
    GROUP BY host, kind, name, age
    HAVING sum(count) >= 20
)
SELECT host, kind, name, today.calls, yesterday.mean_ns AS yesterday_mean_ns,
       today.mean_ns AS today_mean_ns,
       (today.mean_ns - yesterday.mean_ns) * today.calls AS added_ns
FROM (SELECT * FROM means WHERE age = 1) AS today
JOIN (SELECT * FROM means WHERE age = 2) AS yesterday USING (host, kind, name)
WHERE today.mean_ns >= 2 * yesterday.mean_ns OR yesterday.mean_ns >= 2 * today.mean_ns
ORDER BY added_ns DESC, host, kind, name
LIMIT 20;
