#compdef nanotrail
# Zsh completion. The program itself lists the candidates, from its option tables.
local -a candidates
candidates=(${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
case $candidates[1] in
:files) _files ;;
:commands) _command_names -e ;;
*) compadd -a candidates ;;
esac
