# The QEMU plugin. The program finds it at ../lib/nanotrail, both here and once installed.
file(GLOB qemu_sources CONFIGURE_DEPENDS plugins/qemu/*.c)
add_library(nanotrail_qemu MODULE ${qemu_sources})
target_include_directories(nanotrail_qemu PRIVATE include src)
# QEMU carries no sanitizer's runtime.
target_compile_options(nanotrail_qemu PRIVATE -fno-sanitize=all -O2 -fno-plt)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # Without this, a prefetch for writing is compiled as one for reading.
    target_compile_options(nanotrail_qemu PRIVATE -mprfchw)
endif()
target_link_options(nanotrail_qemu PRIVATE -fno-sanitize=all)
target_link_libraries(nanotrail_qemu PRIVATE Threads::Threads)
set_target_properties(nanotrail_qemu PROPERTIES PREFIX "" OUTPUT_NAME nanotrail-qemu
                      C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nanotrail)
add_dependencies(nanotrail nanotrail_qemu)
install(TARGETS nanotrail_qemu LIBRARY DESTINATION lib/nanotrail)

if(NANOTRAIL_TESTS)
    # Static and plain, to run under QEMU and valgrind, and alone in a guest.
    add_executable(workload_sweep tests/memory/sweep.c)
    target_compile_options(workload_sweep PRIVATE -fno-sanitize=all -O2)
    target_link_options(workload_sweep PRIVATE -fno-sanitize=all -static -pthread)
    set_target_properties(workload_sweep PROPERTIES OUTPUT_NAME sweep
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
endif()
