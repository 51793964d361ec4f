#include "client/hints/symptoms.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "common/alloc.h"
#include "common/strlist.h"

/* How far above its last line a Python traceback shows the call that failed. */
#define TRACEBACK_BYTES 600

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define WORD_CHARS CAPITALS "abcdefghijklmnopqrstuvwxyz_" DIGITS

#define NO_MODULE "no module named "

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A phrase that has been found, and the text around it. */
struct match {
	struct symptoms *found;
	enum symptom_kind kind;
	char *line;
	size_t at;   /* of the phrase, in the line */
	char *above; /* the text before the line, up to TRACEBACK_BYTES */
};

static bool
mentions(const char *text, const char *const *words)
{
	for (; *words; words++)
		if (strcasestr(text, *words))
			return true;
	return false;
}

static void
add(const struct match *match, const char *name, size_t len, enum file_use use)
{
	struct symptoms *found = match->found;

	for (struct symptom *old = found->items; old < found->items + found->count; old++) {
		if (old->kind == match->kind && strlen(old->name) == len &&
		    memcmp(old->name, name, len) == 0) {
			old->use = MAX(old->use, use);
			return;
		}
	}
	if (found->count < MAX_SYMPTOMS && len < PATH_MAX)
		found->items[found->count++] =
		    (struct symptom){match->kind, xstrndup(name, len), use};
}

static void
take_nothing(struct match *match)
{
	add(match, "", 0, USE_READ);
}

/* Adds each text in quotes, and returns whether there was one. An apostrophe opens none. */
static bool
add_quoted(const struct match *match, const char *line, enum file_use use)
{
	static const char *const pairs[][2] = {
	    {"'", "'"}, {"\"", "\""}, {"`", "`"}, {"\xe2\x80\x98", "\xe2\x80\x99"}};
	bool has_any = false;

	for (const char *at = line; *at; at++) {
		for (size_t i = 0; i < COUNT_OF(pairs); i++) {
			if (!starts_with(at, pairs[i][0]) ||
			    (at > line && strchr(WORD_CHARS, at[-1])))
				continue;
			const char *name = at + strlen(pairs[i][0]),
			           *end = strstr(name, pairs[i][1]);

			/* IPython puts backticks around the quotes. */
			if (!end || end == name || *name == '\'')
				continue;
			add(match, name, end - name, use);
			has_any = true;
			at = end;
			break;
		}
	}
	return has_any;
}

/* The part of the line between the last ": " and the phrase, as in "cat: NAME: cause". */
static const char *
find_subject(const struct match *match, size_t *len)
{
	const char *start = match->line, *end = match->line + match->at;

	while (end > start && strchr(": ", end[-1]))
		end--;
	for (const char *at = start; at + 1 < end; at++)
		if (starts_with(at, ": "))
			start = at + 2;
	*len = end - start;
	return start;
}

static void
add_path_words(const struct match *match, const char *line, enum file_use use)
{
	for (const char *word = line; *(word += strspn(word, " \t("));
	     word += strcspn(word, " \t")) {
		size_t len = strcspn(word, " \t");

		while (len > 0 && strchr(":,.)", word[len - 1]))
			len--;
		if (len > 1 && strchr("/.~", word[0]))
			add(match, word, len, use);
	}
}

/* Rust's programs name the file in one line, and the cause below a "Caused by:". */
static void
add_paths_above(const struct match *match, enum file_use use)
{
	struct strlist lines = {0};

	strlist_split(&lines, match->above, strlen(match->above), '\n');
	size_t count = lines.count;
	bool is_cause = mentions(match->line, WORDS("Caused by:", " cause: "));

	if (count > 0 && ends_with(lines.items[count - 1], "Caused by:")) {
		is_cause = true;
		count--;
	}
	if (count > 0 && is_cause && !add_quoted(match, lines.items[count - 1], use))
		add_path_words(match, lines.items[count - 1], use);
	strlist_free(&lines);
}

static bool
is_from_python(const struct match *match)
{
	return strstr(match->line, "Error: [Errno ");
}

/* A shell puts the name straight after its own, or after the line's number. */
static bool
is_from_shell(const struct match *match, const char *subject)
{
	size_t before = subject - match->line;

	return before > 3 &&
	       (isdigit((unsigned char)subject[-3]) || starts_with(subject - 4, "sh: "));
}

static enum file_use
guess_use(const struct match *match, const char *subject)
{
	if (match->kind == SYMPTOM_READ_ONLY ||
	    mentions(match->line, WORDS("create ", "mkdir", "touch", "writing", "write ", "save ",
	                                "cannot remove", "cannot move", "could not lock")))
		return USE_WRITE;
	if (is_from_python(match) &&
	    mentions(match->above,
	             WORDS("'w'", "\"w\"", "'wb'", "\"wb\"", ", 'a'", ",'a'", ", \"a\"", "write_",
	                   "mkdir(", "makedirs(", "save(", "savefig(")))
		return USE_WRITE;
	return is_from_shell(match, subject) ? USE_EITHER : USE_READ;
}

static bool
is_about_command(const struct match *match)
{
	return match->kind == SYMPTOM_NO_FILE && !strchr(strchr(match->line, ':') ?: "", '/') &&
	       (mentions(match->line,
	                 WORDS("env: ", "xargs: ", "make: ", "failed to run command")) ||
	        (is_from_python(match) && strstr(match->above, "_execute_child")));
}

static void
take_paths(struct match *match)
{
	size_t len;
	const char *subject = find_subject(match, &len);
	enum file_use use = guess_use(match, subject);

	if (is_about_command(match))
		match->kind = SYMPTOM_NO_COMMAND;
	/* Node names a link's target, which it does not touch, before the link. */
	const char *arrow = strstr(match->line, "symlink '") ? strstr(match->line, " -> ") : NULL;

	if (add_quoted(match, arrow ?: match->line, use))
		return;
	/* As in "cannot open ../a", the subject may be words that only end in a path. */
	if (len > 0 && !memmem(subject, len, " /", 2) && !memmem(subject, len, " .", 2))
		add(match, subject, len, use);
	if (match->kind == SYMPTOM_NO_COMMAND)
		return;
	add_path_words(match, match->line, use);
	add_paths_above(match, use);
}

static void
take_command(struct match *match)
{
	size_t len;
	const char *subject = find_subject(match, &len);

	if (!add_quoted(match, match->line, USE_READ) && len > 0 && is_from_shell(match, subject))
		add(match, subject, len, USE_READ);
}

/* Node: "spawn NAME ENOENT". */
static void
take_spawned(struct match *match)
{
	const char *end = match->line + match->at, *name = end;

	while (name > match->line && name[-1] != ' ')
		name--;
	if (end > name && mentions(match->line, WORDS("spawn ", "spawnSync ")))
		add(match, name, end - name, USE_READ);
}

/* SQLite does not name its file, but a traceback may show the call. */
static void
take_database(struct match *match)
{
	const char *call = strstr(match->above, "connect(");

	if (!call)
		return;
	char *line = xstrndup(call, strcspn(call, "\n"));

	add_quoted(match, line, USE_EITHER);
	free(line);
}

/* conda names the folder in a line of its own. */
static void
take_environment(struct match *match)
{
	if (strstr(match->above, "EnvironmentNotWritableError"))
		add_path_words(match, match->line, USE_WRITE);
}

/* As in "host:80", "port 80", "port=80" and "/dev/tcp/host/80". */
static void
take_ports(struct match *match)
{
	bool has_any = false;

	for (const char *at = match->line; *(at += strcspn(at, DIGITS));) {
		size_t len = strspn(at, DIGITS), before = at - match->line;

		if (len > 1 && len <= 5 && at[len] != '.' && before > 5 &&
		    (strchr(":/", at[-1]) || starts_with(at - 5, "port"))) {
			add(match, at, len, USE_READ);
			has_any = true;
		}
		at += len;
	}
	if (!has_any)
		take_nothing(match);
}

/* The top package, from "No module named 'a.b'" or "No module named a". */
static void
take_module(struct match *match)
{
	const char *name = match->line + match->at + strlen(NO_MODULE);

	name += *name == '\'';
	if (strspn(name, WORD_CHARS) > 0)
		add(match, name, strspn(name, WORD_CHARS), USE_READ);
}

static void
take_key(struct match *match)
{
	if (mentions(match->above, WORDS("environ", "<frozen os>", "/os.py")))
		add_quoted(match, match->line, USE_READ);
}

/* Log levels, and what Git mentions whenever it finds no repository. */
static bool
is_noise(const char *word, size_t len)
{
	for (const char *const *noise =
	         WORDS("ERR", "ERROR", "FATAL", "CRITICAL", "WARN", "WARNING", "INFO", "DEBUG",
	               "FAILED", "NOTE", "GIT_DISCOVERY_ACROSS_FILESYSTEM");
	     *noise; noise++)
		if (strlen(*noise) == len && memcmp(*noise, word, len) == 0)
			return true;
	return false;
}

/* Programs have no common wording, so any word in capitals may be the variable. */
static void
take_capitals(struct match *match)
{
	for (const char *word = match->line; *(word += strcspn(word, WORD_CHARS));) {
		size_t len = strspn(word, WORD_CHARS);

		if (len > 1 && strchr(CAPITALS, *word) &&
		    strspn(word, CAPITALS DIGITS "_") == len && !is_noise(word, len))
			add(match, word, len, USE_READ);
		word += len;
	}
}

/* The phrases are in lower case, and match any. */
static const struct wording {
	enum symptom_kind kind;
	void (*take)(struct match *);
	const char *const *phrases;
} wordings[] = {
    {SYMPTOM_NO_NETWORK, take_nothing,
     WORDS("network is unreachable", "enetunreach", "temporary failure in name resolution",
           "temporary failure resolving", "name or service not known", "could not resolve host",
           "couldn't resolve host", "could not resolve proxy", "couldn't resolve proxy",
           "unable to resolve host", "cannot resolve host", "eai_again", "getaddrinfo enotfound",
           "failed to lookup address", "dial tcp: lookup ", "unknownhostexception")},
    {SYMPTOM_NO_INDEX, take_nothing,
     WORDS("http 000 connection failed", "unable to access index for repository",
           "(from versions: none)", "npm error exit handler never called")},
    {SYMPTOM_REFUSED, take_ports,
     WORDS("connection refused", "econnrefused", "couldn't connect to server",
           "could not connect to server")},
    {SYMPTOM_PORT_TAKEN, take_ports, WORDS("address already in use")},
    {SYMPTOM_NO_GPU, take_nothing,
     WORDS("found no nvidia driver", "no cuda gpus are available", "no hip gpus are available",
           "no cuda-capable device", "communicate with the nvidia driver",
           "failed to initialize nvml", "can't initialize nvml", "couldn't find libnvidia-ml",
           "cuda driver version is insufficient", "cuda_error_no_device", "cuda is not available",
           "torch.cuda.is_available() is false", "libcuda.so.1: cannot open",
           "could not find cuda drivers", "nvidia-smi: command not found", "nvidia-smi: not found",
           "unable to open /dev/kfd")},
    {SYMPTOM_NO_ROOT, take_nothing,
     WORDS("e: list directory /var/lib/apt", "e: could not open lock file",
           "e: unable to locate package", "sudo: the \"no new privileges\" flag",
           "sudo: /etc/sudo.conf is owned by", "sudo: command not found")},
    {SYMPTOM_NO_PROFILE, take_nothing,
     WORDS("run 'conda init'", " nvm: command not found", " sdk: command not found")},
    {SYMPTOM_CROSS_DEVICE, take_nothing, WORDS("cross-device link", "exdev:")},
    {SYMPTOM_NO_MODULE, take_module, WORDS(NO_MODULE)},
    {SYMPTOM_NO_REPOSITORY, take_nothing, WORDS("fatal: not a git repository (or any")},
    {SYMPTOM_NO_COMMAND, take_command,
     WORDS("command not found", ": not found", "executable file not found")},
    {SYMPTOM_NO_COMMAND, take_spawned, WORDS(" enoent")},
    {SYMPTOM_NO_VARIABLE, take_key, WORDS("keyerror: ")},
    {SYMPTOM_NO_VARIABLE, take_capitals, WORDS("unbound variable")},
    {SYMPTOM_MAYBE_VARIABLE, take_capitals,
     WORDS(" not set", " is unset", "must be set", "environment variable", "env var")},
    {SYMPTOM_NO_FILE, take_paths,
     WORDS("no such file or directory", "does not exist", " not found.",
           "file not found: ", "directory nonexistent", "non-existent directory",
           "cannot find module ", "/': not a directory")},
    {SYMPTOM_NO_FILE, take_database, WORDS("unable to open database file")},
    {SYMPTOM_DENIED, take_paths,
     WORDS("permission denied", "can only add regular files", "unsupported file type")},
    {SYMPTOM_READ_ONLY, take_paths, WORDS("read-only file system", "device or resource busy")},
    {SYMPTOM_READ_ONLY, take_environment, WORDS("environment location: ")},
};

static bool
is_in_string(const char *line, size_t at)
{
	bool is_open = false;

	for (size_t i = 0; i < at; i++)
		is_open ^= line[i] == '"';
	return is_open;
}

/* Returns the offset of the line's end. */
static size_t
take_line(struct symptoms *found, const struct wording *wording, const char *text, size_t at,
          bool may_be_code)
{
	const char *newline = memrchr(text, '\n', at);
	size_t start = newline ? (size_t)(newline + 1 - text) : 0;
	size_t end = at + strcspn(text + at, "\n"), above = MIN(start, TRACEBACK_BYTES);
	struct match match = {found, wording->kind, xstrndup(text + start, end - start), at - start,
	                      xstrndup(text + start - above, above)};

	if (!may_be_code || !is_in_string(match.line, match.at))
		wording->take(&match);
	free(match.line);
	free(match.above);
	return end;
}

void
symptoms_find(struct symptoms *found, const char *text, bool may_be_code)
{
	char *lower = xstrdup(text);

	for (char *c = lower; *c; c++)
		if (*c >= 'A' && *c <= 'Z')
			*c += 'a' - 'A';
	for (const struct wording *row = wordings; row < wordings + COUNT_OF(wordings); row++)
		for (const char *const *phrase = row->phrases; *phrase; phrase++)
			for (const char *at = lower; (at = strstr(at, *phrase));)
				at = lower + take_line(found, row, text, at - lower, may_be_code);
	free(lower);
}

void
symptoms_free(struct symptoms *found)
{
	while (found->count > 0)
		free(found->items[--found->count].name);
}
