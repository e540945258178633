# shellcheck shell=bash
# Bash completion. The program itself lists the candidates, from its option tables.
_nanotrail() {
    local typed=${COMP_WORDS[COMP_CWORD]}
    mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    case ${COMPREPLY[0]:-} in
    :files)
        COMPREPLY=()
        compopt -o default
        ;;
    :commands) mapfile -t COMPREPLY < <(compgen -c -- "$typed") ;;
    esac
}
complete -F _nanotrail nanotrail
