# shellcheck shell=bash
# For the fleet's test and benchmark. Source it after tests/lib.sh.

# Puts duckdb and Spark on the PATH. If they are not there, micromamba fetches them, once.
need_engines() {
    local tools=${XDG_CACHE_HOME:-$HOME/.cache}/nanotrail/fleet
    need java
    if command -v duckdb >/dev/null && command -v spark-sql >/dev/null; then
        return
    fi
    if [[ ! -x $tools/bin/duckdb || ! -x $tools/bin/spark-sql ]]; then
        command -v micromamba >/dev/null || skip "needs duckdb and spark-sql, or micromamba to fetch them"
        micromamba create -q -y -p "$tools" -c conda-forge duckdb-cli pyspark >/dev/null ||
            skip "micromamba could not fetch duckdb-cli and pyspark"
    fi
    SPARK_HOME=$(dirname "$(find "$tools/lib" -path '*/site-packages/pyspark/jars' -print -quit)")
    export SPARK_HOME PATH=$PATH:$tools/bin
}

# Starts a master and two workers on loopback, as jobs of the test, and sets `master`.
start_spark() {
    local port worker
    port=$(free_port)
    master=spark://127.0.0.1:$port
    export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1 SPARK_DAEMON_MEMORY=512m
    export SPARK_LOCAL_DIRS=$PWD/spark SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false
    spark-class org.apache.spark.deploy.master.Master --host 127.0.0.1 --port "$port" \
        --webui-port 0 >master.log 2>&1 &
    NT_PATIENCE=180 wait_until listening "$port"
    for worker in 1 2; do
        spark-class org.apache.spark.deploy.worker.Worker --host 127.0.0.1 --webui-port 0 \
            --cores 1 --memory 1g --work-dir "$PWD/worker-$worker" "$master" >"worker-$worker.log" 2>&1 &
    done
    for worker in 1 2; do
        NT_PATIENCE=180 wait_until grep -q 'Successfully registered' "worker-$worker.log"
    done
}

# on_spark FOLDER QUERY
on_spark() {
    "$NT_SOURCE/examples/fleet/query" spark "$@" --master "$master" --conf spark.ui.enabled=false \
        --conf spark.sql.shuffle.partitions=2 --conf spark.scheduler.minRegisteredResourcesRatio=1 \
        --total-executor-cores 2
}
