# The marker library, shared and static. It links nothing but libc.
file(GLOB mark_sources CONFIGURE_DEPENDS src/mark/*.c)
add_library(nanotrail_mark_static STATIC ${mark_sources})
add_library(nanotrail_mark SHARED ${mark_sources})
foreach(target nanotrail_mark nanotrail_mark_static)
    target_include_directories(${target} PUBLIC include PRIVATE src)
    target_link_libraries(${target} PRIVATE Threads::Threads)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME nanotrail-mark)
endforeach()
set_target_properties(nanotrail_mark PROPERTIES VERSION 1.0.0 SOVERSION 1
                      LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/mark/exports.map)
# Its thread and destructors must outlive a dlclose.
target_link_options(nanotrail_mark PRIVATE LINKER:-z,nodelete LINKER:-z,now
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/mark/exports.map)
install(TARGETS nanotrail_mark nanotrail_mark_static)

if(NANOTRAIL_TESTS)
    target_link_libraries(nanotrail_programs INTERFACE nanotrail_mark)
endif()
