#!/bin/bash
# The memory codec on four workloads: its size beside xz -6, and its speed beside zstd -3.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/tests/support/memory-guest.sh"
need qemu-x86_64 gcc gzip /usr/bin/python3
codec=$NT_BUILD/bench/memory_codec

cc1=$(gcc -print-prog-name=cc1)
compile=("$cc1" -quiet -fpreprocessed -O2 units.i -o units.s)
gcc -E -D_GNU_SOURCE -I"$NT_SOURCE/include" -I"$NT_SOURCE/src" "$NT_SOURCE/src/base/units.c" >units.i
cat /usr/include/*.h >headers
cat >words <<'END'
import collections, re
text = open("headers", errors="replace").read(500000)
counts = collections.Counter(word.lower() for word in re.findall(r"\w+", text))
print(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:10])
END
guest_kernel="quiet $guest_shortcuts"
guest_add "$cc1"
cp units.i root/
guest_prepare <<<"echo 'compile starts'; ${compile[*]} && echo 'compile ends'"

record() {
    nanotrail mem record -o "$1.ntr" "${@:2}" </dev/null >/dev/null 2>err || fail "$(<err)"
}

# console_cycle TEXT: when the guest printed it.
console_cycle() {
    nanotrail dump compile.ntr --stream console | grep -oP "time=\K\d+(?= text=.$1)"
}

record cc1 -- "${compile[@]}"
record gzip -- gzip -c headers
record python -- /usr/bin/python3 words
record compile --values stores -- "${guest[@]}"
record boot --cycles ",$(console_cycle 'compile starts')" -- "${guest[@]}"

for name in cc1 gzip python boot; do
    figure "$name: the whole file" "$(nanotrail info $name.ntr --json |
        jq "$(stat -c %s $name.ntr) * 8 / (.streams[] | select(.name == \"memory\").entries)")" bits
    "$codec" size $name.ntr 2 >sizes
    read -r default max xz <sizes
    figure "$name: xz -6" "$xz" bits
    figure "$name: default" "$default" "bits, $(calculate "int($xz / $default * 10) / 10")x smaller"
    figure "$name: max" "$max" "bits, $(calculate "int($xz / $max * 10) / 10")x smaller"
    for ((round = 0; round < ${NT_ROUNDS:-5}; round++)); do
        "$codec" speed $name.ntr 10
    done >speeds
    column=1
    for contender in encode decode zstd_encode zstd_decode; do
        cut -d' ' -f$((column++)) speeds >$contender.samples
    done
    ratio "$name: M entries/s encoded" encode zstd_encode
    ratio "$name: M entries/s decoded" decode zstd_decode
done

"$codec" codec compile.ntr 10 "$(console_cycle 'compile starts')" "$(console_cycle 'compile ends')" >sizes
read -r default max <sizes
figure "cc1 in the guest, with stores' values: default" "$default" bits
figure "cc1 in the guest, with stores' values: max" "$max" bits
