#!/bin/bash
# The installed marker library builds through pkg-config, as C and C++, shared and static, and needs
# nothing but libc.
source "$(dirname "$0")/../lib.sh"
need cmake cc g++ pkg-config readelf

DESTDIR=$PWD/root cmake --install "$NT_BUILD" >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$PWD/root" -name nanotrail-mark.pc)")
export PKG_CONFIG_PATH NANOTRAIL_MARK_DIR=$PWD/marks
libdir=$(pkg-config --variable=libdir nanotrail-mark)
read -ra shared < <(pkg-config --cflags --libs nanotrail-mark)
read -ra static < <(pkg-config --static --cflags --libs nanotrail-mark)
example=$NT_SOURCE/examples/markers.c

cc -std=c99 -Wall -Wextra -pedantic -Werror -o c "$example" "${shared[@]}"
g++ -std=c++11 -Wall -Wextra -pedantic -Werror -o c++ -x c++ "$example" -x none "${shared[@]}"
cc -static -o static "$example" "${static[@]}"
for program in c c++ static; do
    expect_match <(LD_LIBRARY_PATH=$libdir "./$program") '^100 requests'
done
expect_equal "$(readelf -d "$libdir/libnanotrail-mark.so" | grep NEEDED | grep -vc 'libc\.so\|ld-linux')" \
    0 "the number of other libraries needed"
