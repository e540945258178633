/* Names and stacks, taken from this very process. */
#include "support/test.h"

#include "base/io.h"
#include "symbols/stacks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

/* An id that no process can have, so that nothing is read from /proc. */
#define ABSENT_PID 0x7ffffff0U

static struct nt_error error;
static struct nt_raw_stack taken;
static uint8_t stack_bytes[65536];
extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier) */

__attribute__((noinline, no_sanitize("address"))) static void take_stack(int unused)
{
    (void)unused;
    static ucontext_t context;
    getcontext(&context);
    const mcontext_t *machine = &context.uc_mcontext;
#ifdef __aarch64__
    taken.user = (struct nt_registers){machine->pc, machine->sp, machine->regs[29], 0};
#else
    taken.user =
        (struct nt_registers){(uint64_t)machine->gregs[REG_RIP], (uint64_t)machine->gregs[REG_RSP],
                              (uint64_t)machine->gregs[REG_RBP], 0};
#endif
    uint64_t size = NT_MIN((uintptr_t)__libc_stack_end - taken.user.sp, sizeof stack_bytes);
    for (size_t i = 0; i < size; i++)
        stack_bytes[i] = ((volatile uint8_t *)taken.user.sp)[i];
    taken.copy = (struct nt_stack_copy){stack_bytes, taken.user.sp, size};
    taken.pid = (uint32_t)getpid();
}

__attribute__((noinline)) static void outer_function(bool by_signal)
{
    volatile char variable[by_signal + 16];
    if (by_signal)
        raise(SIGUSR1);
    else
        take_stack(0);
    variable[0] = 0;
    (void)variable[0];
}

static void open_stacks(struct nt_stacks *stacks)
{
    *stacks = (struct nt_stacks){0};
    assert_ok(stacks->names = nt_names_new(&error));
}

static void close_stacks(struct nt_stacks *stacks)
{
    nt_names_free(stacks->names);
    nt_stacks_free(stacks);
}

/* Each name, followed by ";". */
static const char *describe(struct nt_stacks *stacks, const struct nt_raw_stack *raw)
{
    static char text[4096];
    uint32_t key;
    assert_ok(nt_stacks_intern(stacks, raw, &key, &error));
    const struct nt_name *stack = nt_names_get(stacks->names, NT_NAMES_STACK, key);
    size_t length = 0;
    for (struct nt_bytes keys = nt_bytes_over(stack->text, stack->size); nt_bytes_left(&keys);) {
        const char *name = nt_names_get(stacks->names, NT_NAMES_SYMBOL, nt_bytes_u32(&keys))->text;
        length += (size_t)snprintf(text + length, sizeof text - length, "%s;", name);
    }
    return text;
}

TEST(a_stack_is_followed_to_its_start_or_says_that_it_is_cut)
{
    struct nt_stacks stacks;
    open_stacks(&stacks);
    outer_function(false);
    const char *text = describe(&stacks, &taken);
    assert_ptr_equal(strstr(text, "take_stack;outer_function;a_stack_is_followed"), text);
    assert_non_null(strstr(text, ";_start;"));
    assert_null(strstr(text, "[truncated]"));
    taken.copy.size = 0;
    assert_string_equal(describe(&stacks, &taken), "take_stack;[truncated];");
    taken.copy.bytes = NULL;
    assert_string_equal(describe(&stacks, &taken), "take_stack;");
    close_stacks(&stacks);
}

#ifdef __x86_64__
TEST(a_stack_is_followed_through_a_signal)
{
    struct nt_stacks stacks;
    open_stacks(&stacks);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = take_stack}, NULL);
    outer_function(true);
    assert_non_null(strstr(describe(&stacks, &taken), "raise;outer_function;a_stack_is_followed"));
    close_stacks(&stacks);
}
#endif

TEST(a_child_keeps_the_mappings_until_exec)
{
    struct nt_stacks stacks;
    open_stacks(&stacks);
    struct nt_raw_stack raw = {.pid = ABSENT_PID, .user.pc = (uintptr_t)take_stack};
    assert_true(nt_processes_fork(&stacks.processes, (uint32_t)getpid(), ABSENT_PID));
    nt_processes_exit(&stacks.processes, ABSENT_PID, 10);
    nt_processes_sweep(&stacks.processes, 10);
    assert_string_equal(describe(&stacks, &raw), "take_stack;");

    /* A mapping in the middle of another leaves both of its ends in place. */
    struct nt_mapping middle = {raw.user.pc - 2, raw.user.pc - 1, 0, NULL};
    assert_true(
        nt_processes_map(&stacks.processes, ABSENT_PID, middle, "/no/libx.so (deleted)", 1));
    assert_string_equal(describe(&stacks, &raw), "take_stack;");
    raw.user.pc -= 2;
    assert_string_equal(describe(&stacks, &raw), "[libx.so];");

    assert_true(nt_processes_exec(&stacks.processes, ABSENT_PID));
    assert_string_equal(describe(&stacks, &raw), "[unknown];");
    close_stacks(&stacks);
}

TEST(the_latest_line_of_a_perf_map_wins)
{
    struct nt_symbol_table table = {0};
    assert_ok(nt_symbol_table_load_perf_map(
        &table, "1000 20 old\nnonsense\n0x1000 10 JS:*new one\n2000 10 unfinished", &error));
    assert_string_equal(nt_symbol_name(&table, nt_symbol_table_find(&table, 0x100f)),
                        "JS:*new one");
    assert_null(nt_symbol_table_find(&table, 0xfff));
    assert_null(nt_symbol_table_find(&table, 0x2000));
    nt_symbol_table_free(&table);
}

TEST(names_are_demangled)
{
    static const char *const cases[][2] = {
        {"_ZN5store5Table6lookupEPKci", "store::Table::lookup"},
        {"_ZNK1AclEv", "A::operator()"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
    };
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        char *plain = nt_demangle(cases[i][0]);
        assert_non_null(plain);
        assert_string_equal(plain, cases[i][1]);
        free(plain);
    }
    assert_null(nt_demangle("main"));
}

TEST(a_damaged_binary_is_harmless)
{
    struct nt_buffer file = {0};
    assert_ok(nt_read_file("/bin/true", 64U << 20, &file, &error));
    uint64_t seed = 3;
    int usable = 0;
    for (int round = 0; round < 100; round++) {
        int fd = open(test_path("damaged"), O_RDWR | O_CREAT | O_TRUNC, 0600);
        assert_ok(nt_write_all(fd, file.data, file.size >> (round % 10 == 0), &error));
        for (int i = 0; i < 200; i++)
            assert_ok(nt_pwrite_all(fd, &seed, 2, test_random(&seed) % file.size, &error));
        struct nt_binary *binary = nt_binary_new(fd, "damaged");
        assert_true(nt_binary_load(binary, ""));
        for (uint64_t offset = 0; offset < NT_MIN(file.size, 1U << 16); offset += 97) {
            nt_binary_symbol(binary, offset);
            assert_non_null(nt_binary_rule(binary, offset));
        }
        usable += binary->segments.count > 0;
        nt_binary_free(binary);
    }
    assert_true(usable > 0);
    nt_buffer_free(&file);
}

/* libelf leaks a string table that it finds damaged. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_is_followed_to_its_start_or_says_that_it_is_cut),
#ifdef __x86_64__
        cmocka_unit_test(a_stack_is_followed_through_a_signal),
#endif
        cmocka_unit_test(a_child_keeps_the_mappings_until_exec),
        cmocka_unit_test(the_latest_line_of_a_perf_map_wins),
        cmocka_unit_test(names_are_demangled),
        cmocka_unit_test(a_damaged_binary_is_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
