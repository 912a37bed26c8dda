# bash completion for sonde. The build fills in its tables from --help.

# Sets the caller's options, operands, values and runs_target for a command, or for none yet.
_sonde_describe() {
	case $1 in
	# @TABLES@
	esac
}

# usage: _sonde_offer WORD KIND [CHOICE...]
_sonde_offer() {
	local word=$1 kind=$2
	shift 2
	case $kind in
	choice) mapfile -t COMPREPLY < <(compgen -W "$*" -- "$word") ;;
	file) compopt -o default ;;
	folder) compopt -o dirnames ;;
	pid) mapfile -t COMPREPLY < <(cd /proc && compgen -d -X '*[!0-9]*' -- "$word") ;;
	esac
}

# Completes the target, which starts at word $1. Its own rules need bash-completion.
_sonde_hand_over() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
	else
		compopt -o default
	fi
}

_sonde() {
	local command=${1##*/} word=$2 first=1 options='' operands='' runs_target=''
	local -A values=()
	if [[ $command == sonde ]]; then
		command=
		((COMP_CWORD == 1)) || command=${COMP_WORDS[1]} first=2
	fi
	_sonde_describe "$command"

	# bash also splits words at = and :, so only the line shows where an argument really starts.
	local i each rest=$COMP_LINE awaited='' option=''
	for ((i = 0; i <= COMP_CWORD; i++)); do
		each=${COMP_WORDS[i]}
		if ((i >= first)) && [[ $rest == [[:space:]]* ]]; then
			[[ $option ]] && awaited=${values[$option]-} || awaited=
			option=
			[[ $awaited || $each != -?* ]] || option=$each
			if [[ $option == -- && $runs_target ]] && ((i < COMP_CWORD)); then
				_sonde_hand_over $((i + 1))
				return
			elif [[ ! $awaited && $each != -* && $operands == target* ]]; then
				_sonde_hand_over "$i"
				return
			fi
		elif [[ $each == = && $option ]]; then
			awaited=${values[$option]-other} option=
		fi
		rest=${rest#*"$each"}
	done

	# shellcheck disable=SC2086 # these are lists of words
	if [[ $awaited ]]; then
		_sonde_offer "$word" $awaited
	elif [[ $word == -* ]]; then
		_sonde_offer "$word" choice $options
	else
		_sonde_offer "$word" $operands
	fi
}

complete -F _sonde sonde @TOOLS@
