# nanotrail_static, in static/bin: the program as one file. It takes the usual objects, but for the
# two formats whose libraries cannot be linked so. Those are compiled again without them, and come
# first.
set(static_names bpf dw elf zstd lzma bz2 z xxhash jansson microhttpd sqlite3 ncursesw tinfo)
if(PROTOBUF_FOUND)
    list(APPEND static_names protobuf-c)
endif()
set(static_libraries "")
foreach(name IN LISTS static_names)
    find_library(NANOTRAIL_STATIC_${name} lib${name}.a)
    if(NOT NANOTRAIL_STATIC_${name} OR NANOTRAIL_SANITIZE)
        return()
    endif()
    list(APPEND static_libraries ${NANOTRAIL_STATIC_${name}})
endforeach()

# GnuTLS has no complete static library, and is never called: the viewer is served without TLS.
execute_process(COMMAND ${CMAKE_NM} --undefined-only ${NANOTRAIL_STATIC_microhttpd}
                OUTPUT_VARIABLE undefined ERROR_QUIET)
string(REGEX MATCHALL "gnutls_[a-z0-9_]+" uncalled "${undefined}")
list(REMOVE_DUPLICATES uncalled)
list(FILTER uncalled EXCLUDE REGEX "^gnutls_global_")
list(TRANSFORM uncalled REPLACE "(.+)" "LINKER:--defsym=\\1=abort")

add_executable(nanotrail_static EXCLUDE_FROM_ALL src/cli/main.c src/import/ctf.c src/export/otf2.c
               packaging/static.c packaging/elfutils_trees.c)
add_dependencies(nanotrail_static nanotrail_cli nanotrail_core)
target_include_directories(nanotrail_static PRIVATE include src ${NANOTRAIL_GENERATED_DIR})
target_compile_definitions(nanotrail_static PRIVATE NT_VERSION="${PROJECT_VERSION}")
target_link_libraries(nanotrail_static PRIVATE $<TARGET_FILE:nanotrail_cli>
                      $<TARGET_FILE:nanotrail_core> ${static_libraries} stdc++ m)
target_link_options(nanotrail_static PRIVATE -static-pie -s -fuse-ld=bfd ${uncalled}
                    LINKER:--wrap=dlopen,--wrap=dlsym,--wrap=dlclose)
set_target_properties(nanotrail_static PROPERTIES OUTPUT_NAME nanotrail
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static/bin)
