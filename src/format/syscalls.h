/* The names of Linux's syscalls, from the kernel headers that the program was built with. */
#ifndef NT_FORMAT_SYSCALLS_H
#define NT_FORMAT_SYSCALLS_H

#include <stdint.h>

#define NT_SYSCALL_LIMIT 1024U /* no table has a number this high */

enum nt_syscall_table {
    NT_SYSCALLS_X86_64,
    NT_SYSCALLS_I386,
    NT_SYSCALLS_ARM64,
    NT_SYSCALLS_ARM, /* 32-bit, EABI */
};

/* NULL if the table has no such number. */
const char *nt_syscall_name(enum nt_syscall_table table, uint32_t number);

/* -1 if the table has no such name. */
int nt_syscall_number(enum nt_syscall_table table, const char *name);

#endif
