/* Small macros used everywhere. NT_MIN and NT_MAX evaluate an argument twice. */
#ifndef NT_BASE_MACROS_H
#define NT_BASE_MACROS_H

#define NT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NT_ALWAYS_INLINE static inline __attribute__((always_inline))
#define NT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define NT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* -1, 0 or 1, for sorting. */
#define NT_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
