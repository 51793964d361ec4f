# shellcheck shell=bash
# Starts a template for bash kernels: bash --noprofile --norc boot.sh [FILE_TO_SOURCE ...]

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 501)); then
	echo "Cellar needs bash 5.1 or later, but $BASH is $BASH_VERSION" >&2
	exit 1
fi
if ! enable -f "${0%/*}/kernel.so" cellar host; then
	echo "Cellar cannot load its builtin into $BASH, which is $BASH_VERSION" >&2
	exit 1
fi

# A cell has no terminal for a pager, a password prompt or an editor.
export TERM=dumb PAGER=cat GIT_PAGER=cat MANPAGER=cat SYSTEMD_PAGER=cat AWS_PAGER=
export GIT_TERMINAL_PROMPT=0 GCM_INTERACTIVE=never SSH_ASKPASS_REQUIRE=never GIT_EDITOR=true
export DEBIAN_FRONTEND=noninteractive PIP_NO_INPUT=1

shopt -s expand_aliases
cellar "$@"
