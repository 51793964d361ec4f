#include "worker/r/console.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/strlist.h"
#include "worker/interrupts.h"
#include "worker/jobs.h"

/* Of R's SA_TYPE. */
#define SA_NOSAVE 3
#define SA_SUICIDE 6

/*
 * If R's loop reads its line this often without reaching the worker's code, a cell has broken the
 * loop.
 */
#define MAX_READS_WITHOUT_STEP 20

typedef void clean_up_function(int save, int status, int run_last);

static struct {
	int (**read_console)(const char *prompt, unsigned char *out, int size, int is_command);
	void (**write_console)(const char *text, int len);
	FILE **output_file;
	clean_up_function **clean_up;
	void (*jump_to_top_level)(void);
	void (*check_interrupt)(void);
	volatile int *interrupt_pending;
	int *interrupts_suspended, *interactive;
	void **context;
} r;

static clean_up_function *really_clean_up;
static struct sigaction gate;
static const char *step_line;
static void *top_level;
static unsigned reads_without_step;
static struct console_events events;
static struct buf unread;
static bool is_open, client_answers, in_result, has_result, holds_newline;

static void *
find(const char *name)
{
	void *symbol = dlsym(RTLD_DEFAULT, name);

	if (!symbol)
		fatal("this R cannot be a kernel: it does not export %s", name);
	return symbol;
}

void
console_find(void)
{
	r.read_console = find("ptr_R_ReadConsole");
	r.write_console = find("ptr_R_WriteConsole");
	r.output_file = find("R_Outputfile");
	r.clean_up = find("ptr_R_CleanUp");
	r.jump_to_top_level = find("Rf_jump_to_toplevel");
	r.check_interrupt = find("R_CheckUserInterrupt");
	r.interrupt_pending = find("R_interrupts_pending");
	r.interrupts_suspended = find("R_interrupts_suspended");
	r.interactive = find("R_Interactive");
	r.context = find("R_GlobalContext");
}

/* R's own handler does the same, but then installs itself in place of the gate. */
static void
note_interrupt(int number UNUSED)
{
	*r.interrupt_pending = 1;
}

/*
 * After each sleep R reinstalls this handler with signal(3), and from then on `info` is not filled
 * in.
 */
static void
on_interrupt(int number, siginfo_t *info, void *context)
{
	struct sigaction now;
	bool has_info = sigaction(SIGINT, NULL, &now) == 0 && (now.sa_flags & SA_SIGINFO);

	gate.sa_sigaction(number, has_info ? info : &(siginfo_t){.si_code = SI_USER}, context);
}

static void
handle_interrupts(void)
{
	struct sigaction action = gate;

	action.sa_sigaction = on_interrupt;
	if (sigaction(SIGINT, &action, NULL) < 0)
		fatal("cannot handle SIGINT: %m");
}

void
console_open(bool can_ask, bool is_result)
{
	*r.interactive = client_answers = can_ask;
	in_result = is_result;
	has_result = holds_newline = false;
	is_open = true;
	*r.interrupts_suspended = false;
	interrupts_open();
}

static void
console_close(void)
{
	/*
	 * Otherwise a cell's setTimeLimit() would count the wait for a job, and break the worker.
	 */
	*r.interrupts_suspended = true;
	if (!is_open)
		return;
	interrupts_close();
	handle_interrupts();
	events.interrupted = *r.interrupt_pending;
	*r.interrupt_pending = 0;
	*r.interactive = is_open = client_answers = in_result = false;
}

struct console_events
console_take_events(void)
{
	struct console_events taken = events;

	events = (struct console_events){0};
	reads_without_step = 0;
	return taken;
}

bool
console_has_result(void)
{
	return has_result;
}

/* Fills `unread`, unless the input is at its end. An interrupt jumps out of here. */
static void
ask(const char *prompt)
{
	const char *line;
	size_t len;

	if (!client_answers || !jobs_is_worker())
		return;
	jobs_ask_input(prompt, strlen(prompt), false);
	do
		r.check_interrupt();
	while (!jobs_await_input(&line, &len));
	if (line) {
		buf_add(&unread, line, len);
		buf_add_char(&unread, '\n');
	}
}

static bool
is_top_level(bool is_command)
{
	/* The first reader is the loop. Later on, browser() reads commands too. */
	if (!top_level)
		top_level = *r.context;
	return is_command && *r.context == top_level;
}

static int
read_console(const char *prompt, unsigned char *out, int size, int is_command)
{
	if (is_top_level(is_command)) {
		if (!jobs_is_worker())
			_exit(1);
		if (++reads_without_step > MAX_READS_WITHOUT_STEP)
			fatal("a cell has broken R's top level");
		console_close();
		buf_clear(&unread);
		buf_add_string(&unread, step_line);
	} else if (unread.len == 0) {
		ask(prompt);
	}

	size_t len = MIN(unread.len, (size_t)size - 1);
	if (len == 0)
		return 0;
	memcpy(out, unread.data, len);
	out[len] = '\0';
	buf_consume(&unread, len);
	return 1;
}

static void
write_console(const char *text, int len)
{
	if (len <= 0)
		return;
	if (!in_result || !jobs_is_worker()) {
		/* This fails only if the cell has closed its own stdout. */
		(void)fd_write_all(STDOUT_FILENO, text, len);
		return;
	}
	has_result = true;
	/* A result lacks its last newline. */
	if (holds_newline)
		jobs_put(RECORD_RESULT, "\n", 1);
	holds_newline = text[len - 1] == '\n';
	jobs_put(RECORD_RESULT, text, len - holds_newline);
}

static void
clean_up(int save, int status, int run_last UNUSED)
{
	if (!jobs_is_worker() || save == SA_SUICIDE) {
		/* R would remove the temporary folder, which others may be using. */
		(void)fflush(NULL);
		_exit(status);
	}
	events.quit = true;
	events.status = status;
	r.jump_to_top_level();
}

void
console_install(const char *line)
{
	static const int crashes[] = {SIGSEGV, SIGILL, SIGBUS};

	/* R's handler for these offers a menu, or removes the temporary folder. */
	for (size_t i = 0; i < COUNT_OF(crashes); i++)
		if (signal(crashes[i], SIG_DFL) == SIG_ERR)
			fatal("cannot reset a signal: %m");
	if (signal(SIGINT, note_interrupt) == SIG_ERR || !interrupts_guard() ||
	    sigaction(SIGINT, NULL, &gate) < 0)
		fatal("cannot handle SIGINT: %m");
	handle_interrupts();

	step_line = xstrdup(line);
	really_clean_up = *r.clean_up;
	*r.clean_up = clean_up;
	*r.read_console = read_console;
	*r.write_console = write_console;
	*r.output_file = NULL;
}

void
console_quit(void)
{
	really_clean_up(SA_NOSAVE, 0, true);
}
