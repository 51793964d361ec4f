#include "worker/shell/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/log.h"
#include "worker/interpose.h"
#include "worker/jobs.h"
#include "worker/piped_input.h"
#include "worker/shell/bash.h"

/*
 * Tells the session's /dev/null from one that a cell opens. F_SETSIG keeps it with the open file,
 * so it follows `3<&0`, and without O_ASYNC it has no effect.
 */
#define STDIN_MARK SIGURG

/* Subshells that the cell does not wait for. They must leave the channel to the worker. */
#define BACKGROUND (SUBSHELL_ASYNC | SUBSHELL_PROCSUB | SUBSHELL_COPROC)

#define NO_TIMEOUT (-1)
#define LONGEST_WAIT 3600.0 /* seconds, in one ppoll() */
#define UNWIND_FRAME "cellar read"

/* What the running `read` was given. */
struct question {
	const char *prompt;
	bool is_password;
	int fd;
	double timeout, deadline;
};

static const struct question plain_question = {.prompt = "", .timeout = NO_TIMEOUT};

static struct question question;
static struct buf unread;
static bool can_ask;
static bool may_await_pipe; /* only at a line's start, since bash reads a pipe byte by byte */

static bool
asks_client(int fd)
{
	return can_ask && !(subshell_environment & BACKGROUND) && fcntl(fd, F_GETSIG) == STDIN_MARK;
}

static double
seconds_left(void)
{
	if (question.timeout <= 0)
		return LONGEST_WAIT;
	/* Bash has started its own timer by now, so it will agree that the time is up. */
	if (question.deadline == 0)
		question.deadline = clock_now() + question.timeout;
	return MIN(question.deadline - clock_now(), LONGEST_WAIT);
}

/* Call with all signals blocked. Those outside `mask` are handled during the wait. */
static bool
poll_channel(int sigint, const sigset_t *mask)
{
	struct pollfd fds[] = {{jobs_channel(), .events = POLLIN}, {sigint, .events = POLLIN}};
	double left;

	while (!interrupt_state && !terminating_signal && first_pending_trap() < 0 &&
	       (left = seconds_left()) > 0) {
		struct timespec wait = {(time_t)left, (long)((left - (double)(time_t)left) * 1e9)};
		int ready = ppoll(fds, COUNT_OF(fds), &wait, mask);

		if (ready < 0 && errno != EINTR)
			fatal("cannot wait for input: %m");
		if (ready <= 0)
			continue;
		/* The cell may now end without waiting for this subshell. */
		if (fds[1].revents && !jobs_is_worker())
			can_ask = false;
		return !fds[1].revents;
	}
	return false;
}

/*
 * Sends the question, and waits for the channel. False if bash has a signal or a timeout to act on
 * first. SIGINT is watched through `sigint`, a signalfd, so that it counts where it is ignored too.
 */
static bool
send_question(int sigint)
{
	sigset_t all, usual, waiting;

	sigfillset(&all);
	if (sigprocmask(SIG_SETMASK, &all, &usual) < 0)
		fatal("cannot change the signal mask: %m");
	waiting = usual;
	sigaddset(&waiting, SIGINT);
	jobs_ask_input(question.prompt, strlen(question.prompt), question.is_password);

	bool is_readable = poll_channel(sigint, &waiting);

	if (sigprocmask(SIG_SETMASK, &usual, NULL) < 0)
		fatal("cannot change the signal mask: %m");
	return is_readable;
}

/* A subshell whose parent was killed may have outlived its cell, and must not take the next job. */
static bool
is_answer_next(void)
{
	struct record_header header;
	ssize_t got = recv(jobs_channel(), &header, sizeof(header), MSG_PEEK | MSG_DONTWAIT);

	return got == sizeof(header) && header.tag == RECORD_INPUT_LINE;
}

/* The watchdog's clock stands still while a question is open. */
static void
withdraw_question(void)
{
	struct input_header header = {.end_of_file = true};
	struct buf record = {0};

	record_begin(&record, RECORD_INPUT_REQUEST, sizeof(header));
	buf_add(&record, &header, sizeof(header));
	if (!fd_write_all(jobs_channel(), record.data, record.len))
		fatal("cannot reach the supervisor: %m");
	buf_free(&record);
}

/* Fills `unread`, unless the input is at its end. False with errno. */
static bool
ask(void)
{
	const char *line = NULL;
	size_t len = 0;
	sigset_t only_sigint;

	sigemptyset(&only_sigint);
	sigaddset(&only_sigint, SIGINT);
	int sigint = signalfd(-1, &only_sigint, SFD_CLOEXEC);

	if (sigint < 0)
		return false;
	bool is_answered = send_question(sigint);

	fd_close(&sigint);
	if (is_answered && !jobs_is_worker() && !is_answer_next()) {
		can_ask = false;
	} else if (!is_answered || !jobs_await_input(&line, &len)) {
		withdraw_question();
		errno = EINTR;
		return false;
	}
	if (line) {
		buf_add(&unread, line, len);
		buf_add_char(&unread, '\n');
	}
	return true;
}

static ssize_t
on_read(int fd, void *data, size_t size)
{
	bool awaits_pipe = may_await_pipe;

	may_await_pipe = false;
	if (awaits_pipe && !piped_input_await(fd))
		return -1;
	if (size == 0 || !asks_client(fd))
		return read(fd, data, size);
	if (unread.len == 0 && !ask())
		return -1;
	size = MIN(size, unread.len);
	memcpy(data, buf_string(&unread), size);
	buf_consume(&unread, size);
	return (ssize_t)size;
}

static double
parse_timeout(char *text)
{
	long seconds, microseconds;

	if (!text || !uconvert(text, &seconds, &microseconds, NULL))
		return NO_TIMEOUT;
	return (double)seconds + (double)microseconds / 1e6;
}

/* Not with bash's getopt, which would report each mistake a second time. */
static struct question
parse_options(const WORD_LIST *words)
{
	struct question parsed = plain_question;

	parsed.timeout = parse_timeout(get_string_value("TMOUT")) ?: NO_TIMEOUT;
	for (; words && words->word->word[0] == '-'; words = words->next) {
		char *letters = words->word->word + 1, *option = strpbrk(letters, "adinNptu");
		char *value = option && option[1] ? option + 1 : NULL;

		if (memchr(letters, 's', option ? (size_t)(option - letters) : strlen(letters)))
			parsed.is_password = true;
		if (!option)
			continue;
		if (!value && !(words = words->next))
			break;
		value = value ?: words->word->word;
		if (*option == 'p')
			parsed.prompt = value;
		else if (*option == 't')
			parsed.timeout = parse_timeout(value);
		else if (*option == 'u')
			parsed.fd = (int)strtol(value, NULL, 10);
	}
	return parsed;
}

static int
asking_read_builtin(WORD_LIST *words)
{
	struct question parsed = parse_options(words);

	/* `read -t 0` asks whether a line is waiting. */
	if (parsed.timeout == 0 && asks_client(parsed.fd))
		return EXECUTION_FAILURE;
	/* A trap may run one `read` inside another, or jump out of it. */
	begin_unwind_frame(UNWIND_FRAME);
	unwind_protect_var(question);
	question = parsed;
	may_await_pipe = !(subshell_environment & BACKGROUND);

	int status = read_builtin(words);

	run_unwind_frame(UNWIND_FRAME);
	/* What `read -n 1` leaves of a line is not for the next `read`. */
	buf_clear(&unread);
	return status;
}

void
input_install(void)
{
	interpose_program("read", NULL, on_read);
}

void
input_enter_session(void)
{
	if (fcntl(STDIN_FILENO, F_SETSIG, STDIN_MARK) < 0)
		fatal("cannot mark the standard input: %m");
}

void
input_allow(bool client_answers)
{
	/* Looked up each time, since `enable -f` moves the table, and may replace `read`. */
	struct builtin *entry = builtin_address_internal("read", true);

	if (entry && (entry->function == read_builtin || entry->function == asking_read_builtin))
		entry->function =
		    client_answers || piped_input_is_active() ? asking_read_builtin : read_builtin;
	can_ask = client_answers;
	may_await_pipe = false;
	question = plain_question;
	buf_free(&unread);
}

void
input_enter_subshell(void)
{
	/* These are still the parent's flags, which bash is about to replace. */
	if (subshell_environment & BACKGROUND)
		can_ask = false;
}
