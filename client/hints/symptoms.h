/* Finds, in what programs print, the failures that a sandbox can cause. No I/O. */
#pragma once

#include "common/buf.h"

#define MAX_SYMPTOMS 64

enum symptom_kind {
	SYMPTOM_NO_NETWORK,
	SYMPTOM_NO_INDEX, /* how an installer fails without a network, and for other causes too */
	SYMPTOM_REFUSED,
	SYMPTOM_PORT_TAKEN,
	SYMPTOM_NO_GPU,
	SYMPTOM_NO_ROOT,
	SYMPTOM_NO_PROFILE, /* a tool that a shell's start-up files set up */
	SYMPTOM_CROSS_DEVICE,
	SYMPTOM_NO_MODULE,
	SYMPTOM_NO_COMMAND,
	SYMPTOM_NO_REPOSITORY,
	SYMPTOM_NO_VARIABLE,
	SYMPTOM_MAYBE_VARIABLE, /* a word in capitals, in a line about a variable */
	SYMPTOM_NO_FILE,
	SYMPTOM_DENIED,
	SYMPTOM_READ_ONLY,
};

/* What was being done with a file, as far as the words tell. A later one needs more access. */
enum file_use {
	USE_READ,
	USE_EITHER, /* a shell's redirection */
	USE_WRITE,
};

struct symptom {
	enum symptom_kind kind;
	char *name; /* what may be the port, module, command, variable or path; or "" */
	enum file_use use;
};

/* All zeros is empty. No two have one kind and name, and any past the limit are dropped. */
struct symptoms {
	struct symptom items[MAX_SYMPTOMS];
	size_t count;
};

/* With `may_be_code`, words inside double quotes are taken for source code, and skipped. */
void symptoms_find(struct symptoms *found, const char *text, bool may_be_code);
void symptoms_free(struct symptoms *found);
