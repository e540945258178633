#include "symbols/stacks.h"

#include <endian.h>
#include <limits.h>
#include <stdio.h>

struct frames {
    uint32_t keys[NT_MAX_FRAMES];
    size_t count;
};

static bool push_name(struct nt_stacks *stacks, struct frames *frames, uint32_t base,
                      const char *name, struct nt_error *error)
{
    return nt_names_intern(stacks->names, NT_NAMES_SYMBOL, base, name, strlen(name),
                           &frames->keys[frames->count++], error);
}

/* The compiler's clones and parts of a function count as the function. */
static size_t length_without_suffix(const char *name)
{
    static const char *const suffixes[] = {".constprop.", ".isra.", ".part.", ".lto_priv.",
                                           ".llvm."};
    size_t length = strlen(name);
    if (length > 5 && strcmp(name + length - 5, ".cold") == 0)
        length -= 5;
    for (size_t i = 0; i < NT_COUNT(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);
        if (suffix && (size_t)(suffix - name) < length)
            length = (size_t)(suffix - name);
    }
    return length;
}

static bool push_symbol(struct nt_stacks *stacks, struct frames *frames, uint32_t base,
                        const struct nt_symbol_table *table, struct nt_symbol *symbol,
                        struct nt_error *error)
{
    if (symbol->key == 0) {
        const char *name = nt_symbol_name(table, symbol);
        char *plain = nt_demangle(name);
        name = plain ? plain : name;
        bool ok = nt_names_intern(stacks->names, NT_NAMES_SYMBOL, base, name,
                                  length_without_suffix(name), &symbol->key, error);
        free(plain);
        if (!ok)
            return false;
    }
    frames->keys[frames->count++] = symbol->key;
    return true;
}

static bool push_kernel(struct nt_stacks *stacks, struct frames *frames,
                        const struct nt_raw_stack *raw, struct nt_error *error)
{
    for (size_t i = 0; i < raw->kernel_count && i < NT_MAX_FRAMES / 2; i++) {
        /* A return address can be just past the end of the function that made the call. */
        struct nt_symbol *symbol = nt_symbol_table_find(&stacks->kernel, raw->kernel[i] - (i > 0));
        if (symbol ? !push_symbol(stacks, frames, NT_SYMBOL_KERNEL, &stacks->kernel, symbol, error)
                   : !push_name(stacks, frames, NT_SYMBOL_KERNEL, "[kernel]", error))
            return false;
    }
    return true;
}

static bool push_user(struct nt_stacks *stacks, struct frames *frames, struct nt_process *process,
                      const struct nt_mapping *mapping, uint64_t address, struct nt_error *error)
{
    struct nt_binary *binary = mapping ? mapping->binary : NULL;
    if (binary && !nt_process_load(process, binary))
        return nt_fail_memory(error);
    if (binary && binary->elf) {
        struct nt_symbol *symbol =
            nt_binary_symbol(binary, address - mapping->start + mapping->offset);
        if (symbol)
            return push_symbol(stacks, frames, 0, &binary->symbols, symbol, error);
    } else {
        if (!nt_process_load_generated(process))
            return nt_fail_memory(error);
        struct nt_symbol *symbol = nt_symbol_table_find(&process->generated, address);
        if (symbol)
            return push_symbol(stacks, frames, 0, &process->generated, symbol, error);
    }
    char name[NAME_MAX + 3];
    snprintf(name, sizeof name, "[%s]", binary ? basename(binary->path) : "unknown");
    return push_name(stacks, frames, 0, name, error);
}

static bool unwind(struct nt_stacks *stacks, struct frames *frames, const struct nt_raw_stack *raw,
                   struct nt_error *error)
{
    struct nt_process *process = nt_processes_get(&stacks->processes, raw->pid);
    if (!process)
        return nt_fail_memory(error);
    struct nt_registers registers = raw->user;
    bool returning = false;
    while (frames->count < NT_MAX_FRAMES - 1) {
        uint64_t address = registers.pc - returning;
        const struct nt_mapping *mapping = nt_process_mapping(process, address);
        if (!mapping && returning)
            break;
        if (!push_user(stacks, frames, process, mapping, address, error))
            return false;
        if (!raw->copy.bytes)
            return true;
        const struct nt_frame_rule *rule =
            mapping && mapping->binary
                ? nt_binary_rule(mapping->binary, address - mapping->start + mapping->offset)
                : &nt_frame_pointer_rule;
        enum nt_frame_step step = nt_frame_step(rule, &raw->copy, &registers);
        if (step == NT_FRAME_OUTERMOST)
            return true;
        if (step == NT_FRAME_LOST)
            break;
        returning = !rule->signal;
    }
    return push_name(stacks, frames, 0, "[truncated]", error);
}

bool nt_stacks_intern(struct nt_stacks *stacks, const struct nt_raw_stack *raw, uint32_t *key,
                      struct nt_error *error)
{
    struct frames frames;
    frames.count = 0;
    if (!push_kernel(stacks, &frames, raw, error) ||
        (raw->user.pc != 0 && !unwind(stacks, &frames, raw, error)) ||
        (frames.count == 0 && !push_name(stacks, &frames, 0, "[unknown]", error)))
        return false;
    for (size_t i = 0; i < frames.count; i++)
        frames.keys[i] = htole32(frames.keys[i]);
    return nt_names_intern(stacks->names, NT_NAMES_STACK, 0, frames.keys,
                           frames.count * sizeof *frames.keys, key, error);
}

void nt_stacks_free(struct nt_stacks *stacks)
{
    nt_symbol_table_free(&stacks->kernel);
    nt_processes_free(&stacks->processes);
}
