# fish completion for sonde. The build fills in its tables from --help.

function __sonde_wants_command
	set -l words (commandline -opc)
	not set -q words[2]; or test "$words[2..]" = help
end

# Prints the target's words before the cursor's. Fails if the cursor is not in the target.
function __sonde_target
	set -l words (commandline -opc)
	set -l start __sonde_target_$words[2]
	set -l valued __sonde_valued_$words[2]
	string match -qr '^\w+$' -- "$words[2]"; and set -q $start; or return
	set -e words[1..2]
	while set -q words[1]
		if test "$words[1]" = --
			string escape -- $words[2..]
			return 0
		else if contains -- $words[1] $$valued
			set -q words[2]; or return
			set -e words[1]
		else if test $$start = operand; and not string match -q -- '-*' $words[1]
			string escape -- $words
			return 0
		end
		set -e words[1]
	end
	test $$start = operand; and not string match -q -- '-*' (commandline -ct)
end

function __sonde_in --argument-names command
	set -l words (commandline -opc)
	test "$words[2]" = $command; and not __sonde_target >/dev/null
end

function __sonde_hand_over
	set -l words (__sonde_target) (commandline -ct)
	complete --do-complete "$words"
end

complete -c sonde -f
complete -c sonde -n '__sonde_target >/dev/null' -a '(__sonde_hand_over)'
complete -c sonde -n __sonde_wants_command -s h -l help -d 'List the commands'
complete -c sonde -n __sonde_wants_command -l version -d 'Show the version'
# @TABLES@
