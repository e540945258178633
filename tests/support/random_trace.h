/* A stored trace of valid events that make no sense. */
#ifndef NT_TESTS_SUPPORT_RANDOM_TRACE_H
#define NT_TESTS_SUPPORT_RANDOM_TRACE_H

#include "store/reader.h"

#define TEST_RANDOM_CPUS 3

/* Threads are 1 to 6. An odd seed adds state events, such as gaps. Close one before the next. */
struct nt_reader *test_random_trace(uint64_t seed, size_t count);

#endif
