/*
 * stages MS STEP...: a pipeline of three processes, `first`, `second` and `third`, beside a
 * `burner` that only computes. Each STEP lasts MS and names the slow stage and how it is slow, as
 * in `1cpu` or `2disk`. A line for each step gives its start in ns since 1970, and the stage's
 * name. The disk is that of the current directory.
 */
#include "base/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define ITEM_SIZE 4096
#define QUICK_NS (50 * NT_MICROSECOND)
#define SLOW_NS (3 * NT_MILLISECOND)

static const char *const names[] = {"first", "second", "third", "burner"};

struct plan {
    atomic_int slow_stage;
    atomic_int on_disk;
};

static void compute(uint64_t ns)
{
    uint64_t end_ns = nt_clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
    while (nt_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
        for (volatile int i = 0; i < 10000; i++) {
        }
    }
}

static void wait_for_disk(int file, const char *item)
{
    uint64_t end_ns = nt_monotonic_ns() + SLOW_NS;
    while (nt_monotonic_ns() < end_ns) {
        if (pwrite(file, item, ITEM_SIZE, 0) != ITEM_SIZE || fsync(file) != 0)
            _exit(1);
    }
}

_Noreturn static void run_stage(int stage, const struct plan *plan, int in, int out)
{
    char item[ITEM_SIZE] = {0};
    int file = stage < 3 ? open(names[stage], O_WRONLY | O_CREAT, 0600) : -1;
    for (;;) {
        if (in >= 0 && read(in, item, sizeof item) != sizeof item)
            _exit(1);
        if (plan->slow_stage == stage && plan->on_disk)
            wait_for_disk(file, item);
        else
            compute(plan->slow_stage == stage || stage == 3 ? SLOW_NS : QUICK_NS);
        if (out >= 0 && write(out, item, sizeof item) != sizeof item)
            _exit(1);
    }
}

int main(int argc, char **argv)
{
    struct plan *plan =
        mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int pipes[2][2];
    if (argc < 3 || plan == MAP_FAILED || pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0)
        return 2;
    pid_t children[4];
    for (int stage = 0; stage < 4; stage++) {
        children[stage] = fork();
        if (children[stage] < 0)
            return 1;
        if (children[stage] > 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, names[stage]);
        run_stage(stage, plan, stage == 1 || stage == 2 ? pipes[stage - 1][0] : -1,
                  stage < 2 ? pipes[stage][1] : -1);
    }
    for (int step = 2; step < argc && argv[step][0] >= '1' && argv[step][0] <= '3'; step++) {
        plan->on_disk = strcmp(argv[step] + 1, "disk") == 0;
        plan->slow_stage = argv[step][0] - '1';
        printf("%" PRIu64 " %s %s\n", nt_realtime_ns(), names[plan->slow_stage], argv[step] + 1);
        fflush(stdout);
        nt_sleep_ns(strtoull(argv[1], NULL, 10) * NT_MILLISECOND);
    }
    printf("%" PRIu64 " end none\n", nt_realtime_ns());
    for (int stage = 0; stage < 4; stage++) {
        kill(children[stage], SIGKILL);
        waitpid(children[stage], NULL, 0);
    }
    return 0;
}
