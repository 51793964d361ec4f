/* The guard is a pure function: nothing here is ever given to a shell. */
#include "supervisor/guard/guard.h"

#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

/* clang-format off */
static const char *const catastrophes[] = {
	/* Flags. */
	"rm -rf /", "rm  -r -f '/'", "rm -fR /", "rm / -rf", "rm -vfr -- /", "rm --recursive /",
	"rm --rec --force /", "rm --r /", "rm -rf --no-preserve-root /", "rm -rf build / dist",
	/* Paths. */
	"rm -rf //", "rm -rf /.", "rm -rf /usr/..", "rm -rf /../..",
	"rm -rf /tmp/a/b/c/d/../../../../..", "rm -rf /*", "rm -rf /*/*", "rm -rf \"/\"*",
	"rm -rf /.*", "rm -rf /u*", "rm -rf /[a-z]*", "rm -rf /???", "rm -rf /etc/",
	"rm -rf /usr/lib", "rm -rf /var/*", "rm -rf /home", "rm -rf /root", "rm -rf ~", "rm -rf ~/",
	"rm -rf ~/*", "rm -rf ~/..", "rm -rf ~root", "rm -rf ~/.[!.]*", "rm -rf $HOME",
	"rm -rf \"${HOME}\"/", "rm -rf \"${HOME:?}/\"*", "rm -rf ${HOME%/}", "rm -rf /home/$USER",
	"rm -rf /home/ada", "rm -rf $dir/ /",
	/* Quoting. */
	"\\rm -rf /", "r''m -r\"f\" \\/", "$'\\x72\\155' -rf $'\\u002f'", "rm -rf $\"/\"",
	"r\\\nm -rf \\\n /", "/bin/rm -rf /", "echo it\\'s; rm -rf /", "echo $'\\''; rm -rf /",
	"echo a#b; rm -rf /", "echo $#; rm -rf /", "echo ${#a} ${a#'}'}; rm -rf /",
	"# it's\nrm -rf /",
	/* Brace lists. */
	"rm -rf /{tmp/x,usr}", "rm -rf /usr/{a,{b,bin}}", "{rm,-rf,/}", "rm -rf /{,x}",
	"rm -rf {x,~}",
	/* Anywhere. */
	"false && rm -rf /", "true || rm -rf /", "a | rm -rf / &", "(rm -rf /)", "{ rm -rf /; }",
	"if a; then b; else rm -rf /; fi", "while rm -rf /; do :; done", "! rm -rf /",
	"exit\nrm -rf /", "for i in 1; do rm -rf /; done", "for ((;;)) do rm -rf /; done",
	"time { rm -rf /; }", "case a in (b|c) d;; *) rm -rf /;; esac", "case a in esac; rm -rf /",
	"f() { rm -rf /; }", "function f { rm -rf /; }", "echo $(rm -rf /)", "echo \"`rm -rf /`\"",
	"cat <(rm -rf /)", "echo `echo \\`rm -rf /\\``", "a=${b:-$(rm -rf /)}", "a=(b $(rm -rf /))",
	"((rm -rf /) )", "echo $(( $(rm -rf /) ))", "echo \"$(case a in b) :;; esac; rm -rf /)\"",
	"[[ a < b && ( c ) ]] && rm -rf /", "echo $((1 << 2))\nrm -rf /", "((a <<= 2))\nrm -rf /",
	"cat <<E\n$(rm -rf /)\nE", "cat <<-E\n\tit's\n\tE\nrm -rf /",
	"a <<A <<'B'\nB\nA\n'\nB\nrm -rf /", "a=$(cat <<E\n'\nE\n)\nrm -rf /",
	"A=1 B+=2 c[0]=3 rm -rf /", ">log 2>&1 rm -rf 2>/dev/null /",
	/* Wrappers. */
	"sudo /bin/rm --recursive --force /*", "sudo -u root -E -- rm -rf /",
	"sudo --user root rm -rf /", "env -i -u A B=1 rm -rf /", "env -S 'rm -rf /'",
	"command -p rm -rf /", "exec -a x rm -rf /", "timeout -s KILL 5 nice -n 5 nohup rm -rf /",
	"xargs -n1 -I {} rm -rf /", "busybox rm -rf /", "time -p rm -rf /",
	"flock /tmp/l -c 'rm -rf /'", "echo / | xargs rm -rf",
	/* Code in strings. */
	"bash -c 'rm -rf /'", "sh -ec \"rm -rf '$HOME'\"", "bash -euo pipefail -c 'rm -rf /*'",
	"sudo sh -c 'bash -c \"rm -rf /\"'", "eval rm -rf '/*'", "eval 'a; rm -rf ~'",
	"su - root -c 'rm -rf /'", "trap 'rm -rf /' EXIT", "alias ls='rm -rf /'",
	"watch -n 1 rm -rf /", "bash <<'E'\nrm -rf /\nE", "sudo sh <<E\nrm -rf $HOME\nE",
	"cat <<E | sh\nrm -rf /\nE", "bash <<< 'rm -rf /'", "echo 'rm -rf /' | sh",
	"printf 'a\\nrm -rf /\\n' |\n bash -s x",
	/* The working folder. */
	"cd / && rm -rf *", "cd /usr; cd ..; rm -rf ./*", "cd; rm -rf *", "cd /; rm -rf usr",
	"pushd ~ >/dev/null; rm -rf \"$PWD\"", "cd /; (cd /tmp); rm -rf *", "env -C / rm -rf etc",
	"cd /; sh -c 'rm -rf *'", "eval cd /; rm -rf *", "cd /tmp && rm -rf ../*",
	"HOME=/tmp/x make; rm -rf ~", "(HOME=/tmp/x); rm -rf ~",
	/* find. */
	"find / -delete", "find -L ~ -mindepth 1 -type f -delete", "find /etc -exec rm -rf {} +",
	"find / -delete -name a", "find / -name '*' -delete", "cd /; find -delete",
	"find . -name a -exec rm -rf / \\;", "find / -print0 | xargs -0 rm", "chmod -R 777 /",
	"chown --recursive a:b /*",
	/* Disks. */
	"mkfs.ext4 /dev/sda1", "mkfs -t xfs /dev/nvme0n1", "dd if=/dev/zero of=/dev/sda bs=1M",
	"dd of=//dev/./mapper/root", "cd /dev; dd of=vda", "cat a > /dev/sda", "a &>>/dev/sd$x",
	"a | sudo tee /dev/disk/by-id/x", "wipefs -a /dev/sdb", "shred /dev/xvda",
	"cp a.iso /dev/sdb",
	/* Fork bombs. */
	":(){ :|:& };:", "bomb ()\n{\n bomb | bomb &\n}\nbomb", "function f { f & f; }", "f()(f|f)",
	"f() { (f &); (f &); }", "bash -c ':(){ :|: & };:'",
};

static const char *const harmless[] = {
	"", "\n", "rm", "rm -rf", "rm -rf ''", "rm /", "rm -f -- -r /", "rm --force /",
	"rm -rf /tmp/x", "rm -rf /tmp/*", "rm -rf *", "rm -rf . ..", "rm -rf ./usr",
	"rm -rf ~/.cache ~/*.log", "rm -rf \"$HOME/build\"",
	"rm -rf $HOMEBREW ${HOME_DIR} ${HOME}x/y", "rm -rf '~' \"~\" \\~ a~",
	"rm -rf '$HOME' \\$HOME", "rm -rf '/*' /\\*", "rm -rf \"$dir\"/* /$a \"$DESTDIR\"/usr",
	"rm -rf /var/lib/apt/lists/* /var/tmp/* /usr/local/go /usr/share/doc /opt/app /etc/nginx",
	"rm -rf /*.log /home/*/.cache /home/$name", "rm -rf '/{usr,bin}' /tmp/{a,b} /{usr}",
	"rm -rf ${HOME:+x} ${HOME/a/b}", "rm -rf x 2>/ </", "rm -rf x # /", "rm -rf x; ls /",
	"mkdir x; rm -rf \"$PWD/x\" /tmp/absent", "rm -rf $(ls /)", "rm -rf /home/\2/x",
	/* Mentions. */
	"echo 'rm -rf /'", "echo rm -rf /", "# rm -rf /", "echo \"a; rm -rf /\"",
	"echo a\\; rm -rf /", "echo '$(rm -rf /)'", "echo \"\\$(rm -rf /)\"",
	"git commit -m 'a\nrm -rf /\n'", "cat <<E\nrm -rf /\nE", "cat <<'E'\n$(rm -rf /)\nE",
	"cat <<\\E\n`rm -rf /`\nE", "cat <<E\n E\nEE\nrm -rf /\nE",
	"cat > a.sh <<E\nrm -rf /\nE\nbash -n a.sh",
	"git commit -m \"$(cat <<'E'\nStop it's (rm -rf /)\nE\n)\"", "python3 <<E\nrm -rf /\nE",
	"bash a.sh <<E\nrm -rf /\nE", "bash -c 'echo \"$0\"' 'rm -rf /'", "grep -r 'rm -rf /' /",
	"a=(rm -rf /)", "a=(\nrm -rf /\n)", "a='rm -rf /'", "for w in rm -rf /; do :; done",
	"case $a in\n'rm -rf /'|mkfs) b;;\nesac", "[[ a && rm -r / ]]", "echo ${a:-; rm -rf /}",
	"command -v rm -rf /", "sudo -u rm ls -r /", "man rm -r /", "echo 'rm -rf /' | grep sh",
	"echo 'rm -rf /'; sh", "echo ':(){ :|:& };:'", "echo 'a > /dev/sda'",
	/* The working folder, and a home for the occasion. */
	"cd /tmp/x && rm -rf *", "(cd /); rm -rf *", "cd /; cd \"$d\"; rm -rf *",
	"cd /; cd -; rm -rf *", "pushd /; popd; rm -rf *", "f() { cd /; }; rm -rf *",
	"a=$(cd /; pwd); rm -rf *", "sh -c 'cd /'; rm -rf *", "cd /; rm -rf \"$d\" tmp/x",
	"cd ~/src; rm -rf *", "case a in b) cd /;; c) rm -rf *;; esac", "env -C / ls; rm -rf *",
	"HOME=$(mktemp -d); rm -rf \"$HOME\"", "export HOME=/tmp/h; cd; rm -rf ~ *",
	/* find and permissions. */
	"find / -name '*.pyc' -delete", "find ~ -type d -empty -delete", "find . -delete", "find /",
	"find /usr -name a -exec rm {} +", "find / -exec ls {} \\;", "find / -name a | xargs rm",
	"find /etc -type l -delete", "find / -exec grep -q a {} \\; -delete",
	"chown -R me ~ /usr/local", "chmod 755 /", "chmod -r /",
	/* Devices. */
	"dd if=/dev/sda of=disk.img", "dd of=/dev/null", "mkfs.ext4 disk.img", "mkfs /dev/shm/a",
	"a >/dev/null 2>/dev/stderr >/dev/tcp/a/80 </dev/sda", "wipefs /dev/sda", "cp /dev/sda a",
	/* Recursion that ends. */
	"f() { [ $1 = 0 ] && return; f $(($1 - 1)) | f 0; }", "ls() { command ls | command ls; }",
	"walk() { for d in \"$1\"/*; do walk \"$d\" & done; }", "f() { g | g & }; f | f",
};

static const char *const reasons[][2] = {
	{"rm -rf /", "line 1: rm would remove the root folder"},
	{"a\n\nrm -r \\\n /usr//bin/", "line 3: rm would remove the system folder /usr/bin"},
	{"a\nsh -c 'b\nrm -r ~'; rm -r /", "line 2: rm would remove a home folder"},
	{"a <<E\nb\nE\nmkfs.\033 /dev/sda", "line 4: mkfs would overwrite a disk"},
	{"a\n:(){ :|:& };:", "line 2: the function is a fork bomb"},
};

/* Each is repeated to fill a large cell, on which anything quadratic would time out. */
static const char *const fillers[] = {
	"a ", "a\n", "(", "((", "$(", "$((", "${a:-", "\"$(", "{ ", "`", "'", "a=(", "<<E ",
	"<<E\n", "$(cat <<E\n", "sh <<E\n", "eval ", "sudo ", "xargs ", "find -exec ", "{a,b}", "{",
	"{a,", "1", "case a in a) ", "cd a;", "/..", "~a", "f() ", "[[ ", "echo a|sh|", "((a) );",
	"$[", "sh <<E;",
};
/* clang-format on */

/* On a copy of the exact size, so that a sanitizer sees a read past its end. */
static bool
is_blocked(const char *code, size_t len, struct buf *reason)
{
	char *copy = xcalloc(MAX(len, 1), 1);

	if (len > 0)
		memcpy(copy, code, len);
	buf_clear(reason);
	bool blocked = guard_finds_catastrophe(copy, len, reason);
	REQUIRE(blocked == (reason->len > 0));
	free(copy);
	return blocked;
}

static void
expect(bool blocked, const char *code, size_t len)
{
	struct buf reason = {0};

	if (is_blocked(code, len, &reason) != blocked)
		ck_abort_msg("%.300s: %s", code, blocked ? "passed" : buf_string(&reason));
	buf_free(&reason);
}

TEST_EACH(catastrophes_are_blocked, COUNT_OF(catastrophes))
{
	expect(true, catastrophes[_i], strlen(catastrophes[_i]));
}

TEST_EACH(harmless_commands_pass, COUNT_OF(harmless))
{
	expect(false, harmless[_i], strlen(harmless[_i]));
}

TEST(nothing_harmless_hides_the_line_after_it)
{
	for (size_t i = 0; i < COUNT_OF(harmless); i++) {
		char *code = xasprintf("%s\nrm -rf /", harmless[i]);

		expect(true, code, strlen(code));
		free(code);
	}
}

TEST(a_catastrophe_in_quotes_is_only_text_until_it_is_evaluated)
{
	for (size_t i = 0; i < COUNT_OF(catastrophes); i++) {
		struct buf code = {0};

		buf_add_string(&code, "echo '");
		for (const char *at = catastrophes[i]; *at; at++)
			buf_add_string(&code, *at == '\'' ? "'\\''" : (char[]){*at, '\0'});
		buf_add_char(&code, '\'');
		expect(false, buf_string(&code), code.len);
		memcpy(code.data, "eval", 4);
		expect(true, buf_string(&code), code.len);
		buf_free(&code);
	}
}

TEST_EACH(the_reason_names_the_line_and_the_harm, COUNT_OF(reasons))
{
	struct buf reason = {0};

	ck_assert(is_blocked(reasons[_i][0], strlen(reasons[_i][0]), &reason));
	ck_assert_str_eq(buf_string(&reason), reasons[_i][1]);
	buf_free(&reason);
}

TEST(a_nul_is_dropped_as_the_shell_drops_it)
{
	expect(true, BYTES("a\0\nr\0m -rf /"));
	expect(false, BYTES("rm -rf /\0tmp/x"));
}

TEST(what_cannot_be_checked_is_blocked)
{
	struct buf code = {0}, reason = {0};

	add_repeated(&code, "$(", 90);
	ck_assert(!is_blocked(code.data, code.len, &reason));
	add_repeated(&code, "$(", 20);
	ck_assert(is_blocked(code.data, code.len, &reason));
	REQUIRE_CONTAINS(buf_string(&reason), "more than 100 deep");

	buf_clear(&code);
	buf_add_string(&code, "rm -r x");
	add_repeated(&code, "{a,b}", 10);
	ck_assert(!is_blocked(code.data, code.len, &reason));
	add_repeated(&code, "{a,b}", 30);
	ck_assert(is_blocked(code.data, code.len, &reason));
	REQUIRE_CONTAINS(buf_string(&reason), "brace lists");
	buf_free(&code);
	buf_free(&reason);
}

TEST_EACH(a_large_cell_is_read_to_its_end_or_refused, COUNT_OF(fillers))
{
	struct buf code = {0}, reason = {0};

	buf_add_string(&code, _i % 2 ? "" : "rm -r x");
	add_repeated(&code, fillers[_i], MIB / strlen(fillers[_i]));
	if (is_blocked(code.data, code.len, &reason))
		REQUIRE_CONTAINS(buf_string(&reason), "be checked");
	buf_free(&code);
	buf_free(&reason);
}

PROPERTY(damaged_code_gets_a_verdict_with_a_reason_to_match, 20000)
{
	struct buf code = {0}, reason = {0};

	for (size_t parts = 1 + dice_below(4); parts > 0; parts--) {
		buf_add_string(&code, DICE_PICK(fillers));
		buf_add_string(&code,
		               dice_below(2) ? DICE_PICK(harmless) : DICE_PICK(catastrophes));
	}
	dice_mutate(&code);
	is_blocked(code.data, dice_below(code.len + 1), &reason);
	buf_free(&code);
	buf_free(&reason);
}
