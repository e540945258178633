/*
 * crossings MODE [NUMBER]: enters the kernel in ways and numbers that a test knows.
 *   count N     four threads, named count-1 to count-4, call getppid N, 2N, 3N and 4N times
 *   alone N     calls getppid N times, with no other thread
 *   count32 N   getppid N times through the 32-bit table, and getpgrp N times through the other
 *   storm MS    a thread on every CPU calls getppid for so long; prints the calls
 *   faults N    touches N new pages
 *   signals N   sends itself SIGUSR1 N times, and then dies of an illegal instruction
 *   seccomp N   calls getppid N times under a filter that refuses it
 *   exec N      a second thread runs `crossings count N` in place of the process
 * Exits with 77 where the kernel or the processor lacks what a mode needs.
 */
#include "base/clock.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNAVAILABLE 77

static char **words;
static uint64_t number;
static atomic_ulong storm_calls;

static void call_getppid(uint64_t times)
{
    while (times-- > 0)
        syscall(SYS_getppid);
}

static int alone(void)
{
    call_getppid(number);
    return 0;
}

static void *count_in_thread(void *argument)
{
    char name[16];
    (void)snprintf(name, sizeof name, "count-%u", (unsigned)(uintptr_t)argument);
    prctl(PR_SET_NAME, name);
    call_getppid(number * (uintptr_t)argument);
    return NULL;
}

static int count(void)
{
    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, count_in_thread, (void *)(i + 1));
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static void give_up(int signal)
{
    (void)signal;
    _exit(UNAVAILABLE);
}

static int count32(void)
{
    (void)signal(SIGSEGV, give_up);
    for (uint64_t i = 0; i < number; i++) {
#ifdef __x86_64__
        long result = 64; /* which is semget in the 64-bit table */
        __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
        syscall(SYS_getpgrp);
#else
        give_up(0);
#endif
    }
    return 0;
}

static void *storm_on_cpu(void *argument)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((uintptr_t)argument, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    for (uint64_t end_ns = nt_monotonic_ns() + number * NT_MILLISECOND;
         nt_monotonic_ns() < end_ns;) {
        call_getppid(100);
        storm_calls += 100;
    }
    return NULL;
}

static int storm(void)
{
    pthread_t threads[CPU_SETSIZE];
    size_t started = 0;
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (uintptr_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus))
            pthread_create(&threads[started++], NULL, storm_on_cpu, (void *)cpu);
    }
    while (started > 0)
        pthread_join(threads[--started], NULL);
    printf("%lu\n", (unsigned long)storm_calls);
    return 0;
}

static int faults(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, number * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    madvise((void *)memory, number * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < number; i++)
        memory[i * page] = 1;
    return 0;
}

static void do_nothing(int signal)
{
    (void)signal;
}

static int signals(void)
{
    (void)signal(SIGUSR1, do_nothing);
    for (uint64_t i = 0; i < number; i++)
        (void)raise(SIGUSR1);
    prctl(PR_SET_DUMPABLE, 0);
#ifdef __x86_64__
    __builtin_trap();
#else
    __asm__ volatile("udf #0");
    return 1;
#endif
}

static int seccomp(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        return UNAVAILABLE;
    call_getppid(number);
    return 0;
}

static void *exec_in_thread(void *argument)
{
    execl(words[0], words[0], "count", words[2], (char *)NULL);
    _exit(1);
    return argument;
}

static int exec(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exec_in_thread, NULL);
    pthread_join(thread, NULL);
    return 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } modes[] = {{"count", count},     {"count32", count32}, {"storm", storm}, {"faults", faults},
                 {"signals", signals}, {"seccomp", seccomp}, {"exec", exec},   {"alone", alone}};
    words = argv;
    for (size_t i = 0; argc == 3 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            number = strtoull(argv[2], NULL, 10);
            int status = modes[i].run();
            /* A sanitizer's last checks would make syscalls of their own. */
            (void)fflush(stdout);
            _exit(status);
        }
    }
    fputs("usage: crossings MODE NUMBER\n", stderr);
    return 2;
}
