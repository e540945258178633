/* Runs an operation with its first allocation or write failing, then its second, and so on. */
#ifndef NT_TESTS_SUPPORT_FAULTS_H
#define NT_TESTS_SUPPORT_FAULTS_H

#include "base/error.h"
#include "base/fault.h"

/*
 * Each run that fails must say why, and the run that the fault no longer reaches must succeed.
 * Leaks are left to the sanitizer. Returns the number of runs that failed.
 */
uint64_t test_each_fault(enum nt_fault_kind kind,
                         bool (*operation)(void *context, struct nt_error *error), void *context);

#endif
