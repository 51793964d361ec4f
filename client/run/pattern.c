#include "client/run/pattern.h"

#include "common/log.h"

bool
pattern_matches(struct pattern *pattern, const char *text)
{
	if (!pattern->is_compiled &&
	    regcomp(&pattern->regex, pattern->source, REG_EXTENDED | REG_NOSUB) != 0)
		fatal("cannot compile the pattern %s", pattern->source);
	pattern->is_compiled = true;
	return regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}
