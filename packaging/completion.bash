# Bash completion for ductile and ductile-mpiexec. It asks --help for the commands and options, so it knows them all.
# shellcheck shell=bash

_ductile_offer() {
    local word
    for word; do
        if [[ $word == "$cur"* ]]; then COMPREPLY+=("$word"); fi
    done
}

# Offers the names in these folders of $DUCTILE_HOME.
_ductile_offer_names() {
    local home=${DUCTILE_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/ductile} folder path
    for folder; do
        for path in "$home/$folder"/*; do
            if [[ -e $path ]]; then _ductile_offer "${path##*/}"; fi
        done
    done
}

# Offers what may stand where the help has this word.
_ductile_offer_value() {
    local choices
    case $1 in
        'JOB|POOL') _ductile_offer_names jobs pools ;;
        JOB) _ductile_offer_names jobs ;;
        POOL) _ductile_offer_names pools ;;
        FILE* | PATH) _filedir ;;
        DIR*) _filedir -d ;;
        [a-z]*'|'*) IFS='|' read -ra choices <<<"$1" && _ductile_offer "${choices[@]}" ;;
    esac
}

# Reads the help of "${command[@]}" into `subcommands`, `operands`, and `values`: what each option takes, if anything.
_ductile_read_help() {
    local line in_commands='' names name value
    local option='^  (-[^ ,]+(, ?-[^ ,]+)*)( ([^ ]+))?'
    subcommands=() operands=() values=()
    while IFS= read -r line; do
        if [[ $line =~ $option ]]; then
            value=${BASH_REMATCH[4]}
            IFS=', ' read -ra names <<<"${BASH_REMATCH[1]}"
            for name in "${names[@]}"; do values[$name]=$value; done
        elif [[ $in_commands && $line =~ ^\ \ ([a-z-]+) ]]; then
            subcommands+=("${BASH_REMATCH[1]}")
        elif [[ $line =~ ^Usage:[\ a-z-]*(\[[A-Z]*(OPTIONS|FLAGS)\])?(.*) ]]; then
            value=${BASH_REMATCH[3]}
            read -ra operands <<<"${value//[\[\]]/}"
        fi
        case $line in Commands:) in_commands=1 ;; '') in_commands='' ;; esac
    done < <("${command[@]}" --help 2>/dev/null)
}

_ductile() {
    local cur prev words cword
    _init_completion -n =: || return
    local command=("${words[0]}") subcommands operands at=1 given=0
    local -A values
    __expand_tilde_by_ref 'command[0]'

    _ductile_read_help
    while ((${#subcommands[@]})); do
        if ((at == cword)); then
            _ductile_offer "${subcommands[@]}" --help
            if ((at == 1)); then _ductile_offer --version; fi
            return
        fi
        [[ " ${subcommands[*]} " == *" ${words[at]} "* ]] || return
        command+=("${words[at++]}")
        _ductile_read_help
    done

    for (( ; at < cword; ++at)); do
        case ${words[at]} in
            :) given=0 ;;
            -*) if [[ ${values[${words[at]}]-} ]]; then ((++at)); fi ;;
            *) ((++given)) ;;
        esac
    done

    if [[ ${operands[0]-} == PROGRAM ]] && ((given > 0)); then
        _filedir
    elif ((at > cword)); then
        if [[ $prev == --pool ]]; then _ductile_offer_value POOL; else _ductile_offer_value "${values[$prev]}"; fi
    elif [[ $cur == -* ]]; then
        _ductile_offer "${!values[@]}"
    elif [[ ${operands[0]-} == PROGRAM ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -c -- "$cur")
    elif [[ ${command[*]:1} == 'pool stop' ]]; then
        _ductile_offer_value POOL
    else
        _ductile_offer_value "${operands[given]-}"
    fi
}

complete -F _ductile ductile ductile-mpiexec
