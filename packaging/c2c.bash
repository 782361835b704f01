# Bash completion for c2c. Commands and options come from the program's own --help.
# shellcheck shell=bash

_c2c_offer() {
    mapfile -t COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "${current#"${2-}"}")
}

# The last item of a list with commas.
_c2c_offer_item() {
    _c2c_offer "$1" "${current%"${current##*,}"}"
}

# Completes the value of an option, given its line of the help.
_c2c_value() {
    case $1 in
    *' FILE'* | *' PATH'*) compopt -o default 2>/dev/null ;;
    *' DIR'*) compopt -o dirnames 2>/dev/null ;;
    *'--display '*) _c2c_offer 'tot lcl rmt peer' ;;
    *'--sampler '*) _c2c_offer 'auto pmu timer' ;;
    *'--coalesce '*) _c2c_offer_item 'pid tid iaddr dso' ;;
    *'--fail-on '*) _c2c_offer_item 'false-sharing true-sharing mixed unknown' ;;
    *'--fields '* | *'--sort '*) _c2c_offer_item "$("$program" report --fields list | awk '{ print $1 }')" ;;
    *'--format '*) _c2c_offer "$(grep -owE 'text|csv|jsonl?|html|pprof|folded|prometheus|patch|sarif' <<<"$2")" ;;
    esac
}

_c2c() {
    local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} help line index
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _c2c_offer "$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p') --help --version"
        return
    fi

    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        elif ((index + 1 == COMP_CWORD)) && [[ $current != */* ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
            compopt -o default 2>/dev/null
        fi
        return
    done

    # Bash splits --name=value at the sign.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $current == = ]] && current=
    help=$("$program" "$command" --help 2>/dev/null | sed '/^Examples:/,$d')
    if [[ $previous =~ ^-[-[:alnum:]]+$ ]] &&
        line=$(grep -m 1 -E "^  ($previous, --[a-z-]+|(-., | {4})$previous) [A-Z]" <<<"$help"); then
        _c2c_value "$(grep -oE -m 1 -- '--[a-z-]+ [^ ]+' <<<"$line" | head -n 1)" "$line"
    elif [[ $current == -* ]]; then
        _c2c_offer "$(sed -nE 's/^  (-., | {4})(--[a-z-]+).*/\2/p' <<<"$help") --help"
    else
        compopt -o default 2>/dev/null
    fi
}

complete -F _c2c c2c
