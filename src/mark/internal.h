/* What the parts of the marker library share. It is linked statically too, hence the prefixes. */
#ifndef NT_MARK_INTERNAL_H
#define NT_MARK_INTERNAL_H

#include "format/mark_layout.h"

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* Values of nt_mark_active. */
enum {
    NT_MARK_OFF,
    NT_MARK_UNSTARTED,
    NT_MARK_ON
};

/* Set before nt_mark_active first becomes NT_MARK_ON, and then changed only in a forked child. */
struct nt_mark_memory {
    struct nt_mark_control *control;
    char *names;
    uint64_t *rings;
    uint32_t ring_words;
    size_t size;
};
extern struct nt_mark_memory nt_mark_memory;

/* How to fetch each argument of a format. */
enum nt_mark_fetch {
    NT_FETCH_END,
    NT_FETCH_INT,
    NT_FETCH_SHORT,
    NT_FETCH_CHAR,
    NT_FETCH_LONG,
    NT_FETCH_LONG_LONG,
    NT_FETCH_DOUBLE,
    NT_FETCH_LONG_DOUBLE,
    NT_FETCH_POINTER,
    NT_FETCH_ERRNO,
    NT_FETCH_STRING,         /* the next byte is the most to read of it */
    NT_FETCH_STRING_STAR,    /* the previous argument is */
    NT_FETCH_UNSIGNED = 0x80 /* added to the integers */
};

/* The name's number, or 0 if the table is full. Lock-free. */
uint16_t nt_mark_intern(const char *name);
const uint8_t *nt_mark_fetches(uint16_t name);
void nt_mark_forget_names(void);

/* Starts the watcher and waits for its first look for recorders. On failure markers stay off. */
bool nt_mark_watcher_start(void);
void nt_mark_watcher_stop(void);

#pragma GCC visibility pop

#endif
