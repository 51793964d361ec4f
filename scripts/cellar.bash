# shellcheck shell=bash
# Bash completion for cellar(1). Commands and flags come from `cellar --help`, so that they are
# always those of the program that is being called.

# Offers those lines of standard input that begin with the word being completed.
_cellar_offer() {
	local line
	while IFS= read -r line; do
		[[ $line == "$current"* ]] && COMPREPLY+=("$line")
	done
}

# Takes a pattern for the files to offer, besides folders.
_cellar_paths() {
	local path
	compopt -o filenames 2>/dev/null
	while IFS= read -r path; do
		# shellcheck disable=SC2053 # It is meant as a pattern.
		[[ -d ${path/#\~\//$HOME/} || ${path,,} == $1 ]] && COMPREPLY+=("$path")
	done < <(compgen -f -- "$current")
}

# Takes the word that the help shows for a flag's value, or for an operand.
_cellar_value() {
	case $1 in
	DIR) _cellar_paths '' ;;
	PATH | FILE) _cellar_paths '*' ;;
	KERNEL) _cellar_offer < <(printf '%s\n' python bash r) ;;
	'NAME[=VALUE]' | NAME@HOST) _cellar_offer < <(compgen -e) ;;
	'HOST[:PORT]') _cellar_offer < <(printf '%s\n' pypi npm crates cran github) ;;
	SIGNAL) _cellar_offer < <(compgen -A signal SIG) ;;
	NAME | NAME...)
		_cellar_offer < <("$program" "${where[@]}" ls 2>/dev/null | awk 'NR > 1 { print $1 }')
		;;
	RUN | '[RUN]')
		_cellar_offer < <("$program" "${where[@]}" runs -- "${session:-${operands[0]}}" 2>/dev/null |
			awk 'NR > 1 { print $1 }')
		;;
	[a-z]*'|'*) _cellar_offer <<<"${1//|/$'\n'}" ;;
	esac
}

# Fills `values`: for each flag, the word that the help shows for its value, or nothing.
_cellar_read_flags() {
	local line row='^  ((-.), )?(--[a-z0-9-]+) ([^ ]*( VALUE)?)'
	values=()
	while IFS= read -r line; do
		[[ $line =~ $row ]] || continue
		values[${BASH_REMATCH[3]}]=${BASH_REMATCH[4]}
		[[ ${BASH_REMATCH[2]} ]] && values[${BASH_REMATCH[2]}]=${BASH_REMATCH[4]}
	done < <("$program" --help "$@" 2>/dev/null)
}

# Offers values for the command's next operand.
_cellar_operand() {
	local -a usage
	local index=${#operands[@]}
	read -ra usage < <("$program" --help -- "$command" 2>/dev/null)
	usage=("${usage[@]:4}")
	[[ ${usage[0]-} == NAME... ]] && index=0
	[[ ${usage[0]-} == NAME && $session ]] && index=$((index + 1))
	_cellar_value "${usage[index]-}"
}

_cellar() {
	local program=${1/#\~\//$HOME/} current=$2 command='' wanting='' flags_ended='' word
	local session=''
	local -a where=() operands=()
	local -A values
	COMPREPLY=()

	_cellar_read_flags
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		if [[ $wanting ]]; then
			# Bash cuts --flag=value into three words.
			[[ $word == = ]] && continue
			[[ $wanting == --home || $wanting == --socket ]] &&
				where+=("$wanting" "${word/#\~\//$HOME/}")
			[[ $wanting == -s || $wanting == --session ]] && session=$word
			# The first word of a pair leaves the second wanting.
			[[ ${values[$wanting]-} == *' VALUE' ]] && wanting=VALUE || wanting=
		elif [[ $word == -- ]]; then
			flags_ended=yes
		elif [[ $word == -?* && ! $flags_ended ]]; then
			[[ ${values[$word]-} ]] && wanting=$word
		elif [[ $command ]]; then
			operands+=("$word")
		else
			command=$word
		fi
	done

	if [[ $wanting ]]; then
		_cellar_value "${values[$wanting]-}"
	elif [[ $current == -* && ! $flags_ended ]]; then
		[[ $command ]] && _cellar_read_flags -- "$command"
		_cellar_offer < <(printf '%s\n' "${!values[@]}" | grep -e '^--')
	elif [[ ! $command ]]; then
		_cellar_offer < <("$program" --help | awk '/^  [a-z]/ { print $1 }')
	elif [[ $command == docs && ${operands[0]-} == add ]]; then
		_cellar_paths '*'
	elif [[ $command == run ]]; then
		_cellar_paths '*.@(ipynb|md|py|sh|bash|r)'
	else
		_cellar_operand
	fi
	return 0
}

complete -F _cellar cellar
