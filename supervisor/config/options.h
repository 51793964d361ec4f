/* The supervisor's command line: see supervisor(1). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mode {
	MODE_LISTEN = 1,
	MODE_STDIO,
	MODE_HOLD,
	MODE_CHECK_CONFIG
};

/* A flag that was not given is NULL or 0, or for `ready_fd` and `sandbox` -1. */
struct options {
	enum mode mode;
	const char *socket;
	const char *durable; /* the id of a durable supervisor */
	const char *relay;
	const char *home;
	bool is_guest; /* reads the home, but keeps no state there and takes no lock */
	const char *config;
	const char *python;
	const char *preload;
	int64_t max_output;
	int sandbox; /* an enum sandbox_mode */
	bool accept_break;
	double exit_idle;
	int ready_fd;
};

/* Exits for --help and --version, and with status 2 for bad usage. */
void options_parse(int argc, char **argv, struct options *options);
