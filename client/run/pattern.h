/* An extended regular expression in static storage, which is compiled at its first use. */
#pragma once

#include <regex.h>
#include <stdbool.h>

struct pattern {
	const char *source;
	bool is_compiled;
	regex_t regex;
};

bool pattern_matches(struct pattern *pattern, const char *text);
