# The tables of syscall names, from the kernel's headers. One whose header is absent, as x86's are
# on an arm64 machine without linux-libc-dev-amd64-cross, is left empty.
function(nanotrail_syscall_table table header)
    find_file(NANOTRAIL_SYSCALLS_${table} ${header} NO_CMAKE_FIND_ROOT_PATH
              PATHS /usr/include/x86_64-linux-gnu /usr/x86_64-linux-gnu/include
                    /usr/arm-linux-gnueabihf/include)
    set(path ${NANOTRAIL_SYSCALLS_${table}})
    set(prologue "#define __NR_SYSCALL_BASE 0\n")
    set(rows "")
    if(path)
        foreach(wanted IN LISTS ARGN)
            string(APPEND prologue "#define __ARCH_WANT_${wanted}\n")
        endforeach()
        string(APPEND prologue "#include \"${path}\"\n")
        file(STRINGS ${path} names REGEX "^#define __NR_")
        list(TRANSFORM names REPLACE "^#define __NR_([a-z0-9_]+).*" "\\1")
        list(REMOVE_DUPLICATES names)
        list(REMOVE_ITEM names syscalls arch_specific_syscall)
        foreach(name IN LISTS names)
            string(APPEND rows "#ifdef __NR_${name}\n[__NR_${name}] = \"${name}\",\n#endif\n")
        endforeach()
    endif()
    set(source ${NANOTRAIL_GENERATED_DIR}/syscalls_${table}.c)
    file(CONFIGURE OUTPUT ${source} CONTENT "#include \"format/syscalls.h\"\n${prologue}
const char *const nt_syscalls_${table}[NT_SYSCALL_LIMIT] = {[NT_SYSCALL_LIMIT - 1] = 0,\n${rows}};\n")
    target_sources(nanotrail_core PRIVATE ${source})
endfunction()

nanotrail_syscall_table(x86_64 asm/unistd_64.h)
nanotrail_syscall_table(i386 asm/unistd_32.h)
nanotrail_syscall_table(arm64 asm-generic/unistd.h RENAMEAT NEW_STAT SET_GET_RLIMIT SYS_CLONE3
                        MEMFD_SECRET)
nanotrail_syscall_table(arm asm/unistd-eabi.h)
