/* The parameters that the flags of `cellar run` give. */
#pragma once

#include "client/options.h"
#include "protocol/json.h"

struct parameters {
	struct json *values; /* an object; NULL if no flag gives any */

	/* The names from -p NAME=VALUE, whose values are text until the notebook types them. */
	struct strlist untyped;
};

bool parameters_are_given(const struct options *options);

/* Checks the usage of -p and -r. */
bool parameters_check(const struct options *options, struct buf *why);

/*
 * As in papermill, later ones win in this order, wherever the flags stand: the paths, -b, -f, -y,
 * -p, -r. `output` may be NULL. Failures are reported here. Free the parameters either way.
 */
bool parameters_read(struct parameters *parameters, const struct options *options,
                     const char *input, const char *output);
void parameters_free(struct parameters *parameters);

/* Replaces each {NAME} with its value, and {{ and }} with one brace. For free(3), or NULL. */
char *parameters_fill_path(const struct parameters *parameters, const char *path);
