#compdef sonde @TOOLS@
# zsh completion for sonde. The build fills in its tables from --help.

local command=$service runs_target dashes
local -a summaries specs

if [[ $service == sonde ]]; then
	command=
	if ((CURRENT > 2)) && [[ $words[2] != help ]]; then
		command=$words[2]
		shift words
		((CURRENT--))
	fi
fi

case $command in
# @TABLES@
esac

dashes=$words[(i)--]
if [[ -z $command && $PREFIX == -* ]]; then
	compadd -- --help --version
elif [[ -z $command ]]; then
	_describe command summaries
elif [[ -n $runs_target ]] && ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
elif (($#specs)); then
	_arguments -s $specs
fi
