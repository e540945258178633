/*
 * The part of QEMU's plugin interface that nanotrail uses. Distributions ship no header for it.
 * This is version 1 of the interface (QEMU 6.0 to 8.2), and the recorder refuses later ones.
 * Everything that depends on the version is in this file.
 */
#ifndef NT_PLUGIN_QEMU_API_H
#define NT_PLUGIN_QEMU_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API_VERSION 1
#define API_NO_REGISTERS 0
#define API_READS_AND_WRITES 3
#define API_INLINE_ADD 0

struct api_block;
struct api_instruction;
struct api_location;

struct api_machine {
    const char *target;
    int oldest_version;
    int version;
    bool whole_system;
};

typedef void api_access_callback(unsigned cpu, uint32_t kind, uint64_t address, void *tag);
typedef void api_syscall_callback(uint64_t id, unsigned cpu, int64_t number, uint64_t, uint64_t,
                                  uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

void qemu_plugin_register_vcpu_init_cb(uint64_t id, void (*call)(uint64_t id, unsigned cpu));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*call)(uint64_t id, struct api_block *block));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, api_syscall_callback *call);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
                                              void (*call)(uint64_t id, unsigned cpu,
                                                           int64_t number, int64_t result));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*call)(uint64_t id, void *tag), void *tag);

void qemu_plugin_register_vcpu_tb_exec_cb(struct api_block *block,
                                          void (*call)(unsigned cpu, void *tag), int registers,
                                          void *tag);
void qemu_plugin_register_vcpu_insn_exec_inline(struct api_instruction *instruction, int operation,
                                                void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_mem_cb(struct api_instruction *instruction,
                                      api_access_callback *call, int registers, int directions,
                                      void *tag);

size_t qemu_plugin_tb_n_insns(const struct api_block *block);
struct api_instruction *qemu_plugin_tb_get_insn(const struct api_block *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct api_instruction *instruction);
void *qemu_plugin_insn_haddr(const struct api_instruction *instruction);
size_t qemu_plugin_insn_size(const struct api_instruction *instruction);
const void *qemu_plugin_insn_data(const struct api_instruction *instruction);

unsigned qemu_plugin_mem_size_shift(uint32_t kind);
bool qemu_plugin_mem_is_store(uint32_t kind);
struct api_location *qemu_plugin_get_hwaddr(uint32_t kind, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct api_location *location);

/* Before 8.2, for RAM this is not the bus address but the offset among QEMU's blocks of RAM. */
uint64_t qemu_plugin_hwaddr_phys_addr(const struct api_location *location);

/* A callback's tag carries a number. */
static inline void *api_tag(uint64_t number)
{
    return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
