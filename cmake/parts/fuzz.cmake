# tests/fuzz/NAME.c becomes fuzz_NAME. It is a program only when libFuzzer is asked for, by
# -DCMAKE_C_COMPILER=clang -DNANOTRAIL_SANITIZE=address,undefined,fuzzer-no-link.
if(NOT NANOTRAIL_TESTS)
    return()
endif()
if(NANOTRAIL_SANITIZE MATCHES "fuzzer-no-link")
    nanotrail_add_programs(tests/fuzz fuzz fuzz nanotrail_test_support -fsanitize=fuzzer)
else()
    file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
    add_library(fuzz_objects OBJECT ${fuzz_sources})
    target_link_libraries(fuzz_objects PRIVATE nanotrail_test_support)
endif()
