#include "supervisor/config/backend_keys.h"

#include "common/macros.h"

const char *const backend_types[] = {"local",      "ssh",     "docker", "singularity", "slurm",
                                     "kubernetes", "daytona", "modal",  "command",     NULL};

static const char *const modal_modes[] = {"direct", "managed", "auto", NULL};

/* clang-format off */
const struct backend_key backend_keys[] = {
	{"ssh", "host", BACKEND_TEXT, .required = true},
	{"ssh", "ssh_config", .kind = BACKEND_PATH},

	{"docker", "image", BACKEND_TEXT, .required = true},
	{"docker", "command", .kind = BACKEND_PROGRAM},
	{"docker", "arguments", .kind = BACKEND_LIST},

	{"singularity", "image", BACKEND_TEXT, .required = true},
	{"singularity", "command", .kind = BACKEND_PROGRAM},
	{"singularity", "arguments", .kind = BACKEND_LIST},

	{"slurm", "arguments", .kind = BACKEND_LIST},

	{"kubernetes", "image", BACKEND_TEXT, .required = true},
	{"kubernetes", "command", .kind = BACKEND_PROGRAM},
	{"kubernetes", "kubeconfig", .kind = BACKEND_PATH},
	{"kubernetes", "context", .kind = BACKEND_TEXT},
	{"kubernetes", "namespace", .kind = BACKEND_TEXT},
	{"kubernetes", "resources", .kind = BACKEND_LIST},

	{"daytona", "image", .kind = BACKEND_TEXT},

	{"modal", "image", .kind = BACKEND_TEXT},
	{"modal", "mode", BACKEND_TEXT, .choices = modal_modes},
	{"modal", "node", .kind = BACKEND_PROGRAM},
	{"modal", "sdk", .kind = BACKEND_PATH},
	{"modal", "gateway", .kind = BACKEND_TEXT},

	{"command", "command", BACKEND_PROGRAM, .required = true},
	{"command", "*", .kind = BACKEND_TEXT},
};
/* clang-format on */

const size_t backend_key_count = COUNT_OF(backend_keys);
