# shellcheck shell=bash
# A redis that stalls in three ways, for tests and benchmarks. Source it after tests/lib.sh.
need redis-server redis-benchmark redis-cli

# Defines now(), in microseconds. In Redis 8 a script's TIME stands still, but it has os.clock.
lua_now="local os = rawget(_G, 'os')
    local function now()
        if os then return os.clock() * 1e6 end
        local time = redis.call('time')
        return time[1] * 1e6 + time[2]
    end"

# start_redis [PREFIX...]: sets `port` and `server`.
# shellcheck disable=SC2120 # its arguments are optional
start_redis() {
    port=$(free_port)
    "$@" redis-server --bind 127.0.0.1 --port "$port" --save '' --enable-debug-command local \
        >redis.log &
    server=$!
    wait_until listening "$port"
}

# stall timer|stopped|user MS: the first word is the kind of cause that `why` should find.
stall() {
    local length
    printf -v length '%d.%03d' $(($2 / 1000)) $(($2 % 1000))
    case $1 in
    timer) redis-cli -p "$port" debug sleep "$length" >/dev/null ;;
    stopped)
        kill -STOP "$server"
        { sleep "$length" && kill -CONT "$server"; } &
        redis-cli -p "$port" ping >/dev/null
        wait $!
        ;;
    user) redis-cli -p "$port" eval "
        $lua_now
        local start = now()
        for i = 1, 20000 do
            for j = 1, 1e5 do end
            if now() - start > $2 * 1000 then break end
        end" 0 >/dev/null ;;
    esac
}

# blames SNAPSHOT KIND: whether the first cause is the server's, and of that kind.
blames() {
    # shellcheck disable=SC2016 # jq has variables of its own
    nanotrail why "$1" --json 2>/dev/null |
        jq -e --arg kind "$2" '.causes[0] | .kind == $kind and .comm == "redis-server"' >/dev/null
}
