#!/bin/bash
# C++ names, a shared library whose symbols are in a separate file, and one that has none.
source "$(dirname "$0")/../lib.sh"
need_recorder
need g++ objcopy

cat >library.cc <<'END'
#include <time.h>
namespace store {
struct Table {
    __attribute__((visibility("hidden"), noinline)) static long scan(long until)
    {
        volatile long sum = 0;
        while (clock() < until) {
            for (int i = 0; i < 100000; i++)
                sum = sum + i;
        }
        return sum;
    }
};
long lookup(long until) { return Table::scan(until) + 1; }
}
END
echo 'namespace store { long lookup(long); } int main() { return !store::lookup(100000); }' >main.cc
g++ -O2 -shared -fPIC -o libstore.so library.cc
g++ -O2 -no-pie -o main main.cc -L. -lstore -Wl,-rpath,"$PWD"
objcopy --only-keep-debug libstore.so libstore.debug
objcopy --strip-all --add-gnu-debuglink=libstore.debug libstore.so

nanotrail record -F 999 -g -- ./main
nanotrail dump >events
expect_match events ' sample .*"store::Table::scan;store::lookup;main;'
nanotrail why --json >why.json
expect_json why.json '[.causes[] | select(.kind == "user")][0].functions[0] == "store::Table::scan"'

nanotrail record --probe ./libstore.so:store::Table::scan -- ./main
nanotrail report --json >report.json
expect_json report.json '.rows[] | select(.name == "store::Table::scan") | .count == 1'

rm libstore.debug
nanotrail record -F 999 -g -- ./main
nanotrail dump >events
expect_match events ' sample .*"\[libstore.so\];store::lookup;main;'
