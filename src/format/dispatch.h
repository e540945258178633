/*
 * Lets a hot loop be compiled twice: plainly, and with the shifts and bit counts that x86 gained
 * in 2013, which save a codec a fifth of its instructions.
 */
#ifndef NT_FORMAT_DISPATCH_H
#define NT_FORMAT_DISPATCH_H

#define NT_NEVER_INLINE __attribute__((noinline))

#ifdef __x86_64__
#define NT_WITH_BMI2 __attribute__((noinline, target("bmi,bmi2,lzcnt")))
#define NT_HAS_BMI2() __builtin_cpu_supports("bmi2")
#else
#define NT_WITH_BMI2
#define NT_HAS_BMI2() 0
#endif

#endif
