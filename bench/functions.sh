#!/bin/bash
# What -g and --probe cost the thread that they look at, and -g beside perf's stacks at each switch.
source "$(dirname "$0")/lib.sh"
need_recorder
need cc perf

cat >loop.c <<'END'
#include <stdio.h>
#include <time.h>
__attribute__((noinline)) void probed(void) { __asm__ volatile(""); }
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}
int main(int argc, char **argv)
{
    double start = now();
    for (int i = 0; i < 5000; i++)
        argc > 1 ? probed() : (void)nanosleep(&(struct timespec){0, 20000}, NULL);
    printf("%.0f\n", (now() - start) / 5000);
}
END
cc -O2 -o loop loop.c

plain() { nanotrail record -q -- ./loop; }
stacks() { nanotrail record -q -g -- ./loop; }
probe() { nanotrail record -q --probe ./loop:probed -- ./loop call; }
perf_stacks() { perf record -q -N -e cs -c 1 --call-graph dwarf -m 8M -- ./loop; }

rounds 5 plain stacks perf_stacks probe
ratio "a sleep's CPU time (ns) with -g, against without" stacks plain
ratio "the same, against perf --call-graph dwarf" stacks perf_stacks
figure "the trace with -g, against perf's" "$(stacks >/dev/null &&
    calculate "$(stat -c %s nanotrail.ntr) / $(stat -c %s perf.data)")" x
figure "a call of a probed function" "$(median probe)" ns
