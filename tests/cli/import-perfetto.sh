#!/bin/bash
# Perfetto's protobuf: a written sample in each packing, and damage.
source "$(dirname "$0")/../lib.sh"
need protoc jq perl

encode() {
    protoc -I "$NT_SOURCE/src/import/perfetto" -I "$NT_SOURCE/tests/samples" --encode=Sample \
        perfetto.proto
}
events() { nanotrail import "$1" -o - 2>err | nanotrail dump - | grep -v '^name'; }

encode <"$NT_SOURCE/tests/samples/perfetto.txtpb" >plain
events plain >plain.txt
expect_equal "$(<plain.txt)" "$(<"$NT_SOURCE/tests/golden/perfetto.txt")" "the sample's events"

# A zlib stream of one stored block, as a packet's text.
perl -0777 -ne 'my ($a, $b) = (1, 0);
    for my $c (unpack "C*") { $a = ($a + $c) % 65521; $b = ($b + $a) % 65521 }
    my $z = "\x78\x01\x01" . pack("vv", length($_), 65535 - length($_)) . $_ . pack("nn", $b, $a);
    print "packet { compressed_packets: \"", (map { sprintf "\\%03o", $_ } unpack "C*", $z), "\" }"' \
    plain | encode >compressed
expect_equal "$(events compressed)" "$(<plain.txt)" "the events of compressed packets"
gzip -c plain >plain.gz
expect_equal "$(events plain.gz)" "$(<plain.txt)" "the events of a compressed file"

head -c -5 plain >cut.pftrace
events cut.pftrace >cut.txt
expect_match err 'cut short or damaged at byte'
expect_match cut.txt '^info partial'
expect_equal "$(grep -c ' switch ' cut.txt)" 4 "the switches before the cut"
