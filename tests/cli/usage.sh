#!/bin/bash
# Every verb has help and a manual page that names each of its options; misuse exits with 2.
source "$(dirname "$0")/../lib.sh"

expect_status 0 nanotrail --version
expect_match out '^nanotrail [0-9]+\.[0-9]+\.[0-9]+$'
expect_status 2 nanotrail
expect_match err '^Usage: nanotrail COMMAND'
expect_status 2 nanotrail reprot
expect_match err "did you mean 'report'"
expect_status 2 nanotrail report --jsno
expect_match err 'did you mean --json'
expect_match err "^Try 'nanotrail report --help'"
expect_status 2 nanotrail report --time 2s,1s
expect_status 1 nanotrail report
expect_match err 'there is no nanotrail.ntr here'
expect_status 1 bash -c 'nanotrail --help >/dev/full'
expect_match err 'No space left'

pages=$NT_SOURCE/docs/man
undocumented=''
for verb in $(nanotrail --complete ''); do
    expect_match "$pages/nanotrail.1.scd" "\*$verb\*"
    subverbs=('')
    expect_status 0 nanotrail help "$verb"
    if grep -q "^Usage: nanotrail $verb COMMAND" out; then
        mapfile -t subverbs < <(nanotrail --complete "$verb" '')
    fi
    for subverb in "${subverbs[@]}"; do
        expect_status 0 nanotrail "$verb" ${subverb:+"$subverb"} --help
        expect_match out "^Usage: nanotrail $verb"
        expect_status 2 nanotrail "$verb" ${subverb:+"$subverb"} --no-such-option
        for option in $(nanotrail --complete "$verb" ${subverb:+"$subverb"} --); do
            grep -qse "$option" "$pages/nanotrail-$verb.1.scd" "$pages/nanotrail.1.scd" ||
                undocumented+=" $verb:$option"
        done
    done
    [[ -e $pages/nanotrail-$verb.1.scd ]] || undocumented+=" $verb"
done
expect_equal "$undocumented" '' 'what the manual lacks'

source "$NT_SOURCE/packaging/completion.bash"
completions() {
    COMP_WORDS=(nanotrail "$@")
    COMP_CWORD=$#
    _nanotrail nanotrail
    echo "${COMPREPLY[*]}"
}
expect_equal "$(completions rep)" report
expect_equal "$(completions report --js)" --json
expect_equal "$(completions report --by = t)" thread
expect_equal "$(nanotrail --complete report '')" :files
expect_equal "$(nanotrail --complete record -- '')" :commands
