#include "client/mcp/keys.h"

#include <ctype.h>
#include <string.h>

#include "common/utf8.h"

static const struct {
	const char *name, *bytes, *application_bytes;
} keys[] = {
    {"Enter", "\r", NULL},         {"Tab", "\t", NULL},          {"Escape", "\033", NULL},
    {"Esc", "\033", NULL},         {"Backspace", "\177", NULL},  {"Delete", "\033[3~", NULL},
    {"Space", " ", NULL},          {"Up", "\033[A", "\033OA"},   {"Down", "\033[B", "\033OB"},
    {"Right", "\033[C", "\033OC"}, {"Left", "\033[D", "\033OD"}, {"Home", "\033[H", "\033OH"},
    {"End", "\033[F", "\033OF"},   {"PageUp", "\033[5~", NULL},  {"PageDown", "\033[6~", NULL},
    {"F1", "\033OP", NULL},        {"F2", "\033OQ", NULL},       {"F3", "\033OR", NULL},
    {"F4", "\033OS", NULL},        {"F5", "\033[15~", NULL},     {"F6", "\033[17~", NULL},
    {"F7", "\033[18~", NULL},      {"F8", "\033[19~", NULL},     {"F9", "\033[20~", NULL},
    {"F10", "\033[21~", NULL},     {"F11", "\033[23~", NULL},    {"F12", "\033[24~", NULL},
};

/* The rest of a name that begins with this modifier, or NULL. */
static const char *
after_modifier(const char *name, const char *modifier)
{
	size_t len = strlen(modifier);

	return strncasecmp(name, modifier, len) == 0 && (name[len] == '-' || name[len] == '+')
	           ? name + len + 1
	           : NULL;
}

static bool
add_control(const char *name, struct buf *out)
{
	int upper = toupper((unsigned char)name[0]);

	if (upper < '@' || upper > '_' || name[1])
		return false;
	buf_add_char(out, (char)(upper - '@'));
	return true;
}

bool
key_add_bytes(const char *name, bool has_application_keys, struct buf *out)
{
	const char *rest;

	if ((rest = after_modifier(name, "Alt"))) {
		buf_add_char(out, '\033');
		name = rest;
	}
	if ((rest = after_modifier(name, "Ctrl")))
		return add_control(rest, out);
	if ((rest = after_modifier(name, "Shift"))) {
		buf_add_string(out, "\033[Z");
		return strcasecmp(rest, "Tab") == 0;
	}
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (strcasecmp(name, keys[i].name) != 0)
			continue;
		buf_add_string(out, (has_application_keys ? keys[i].application_bytes : NULL)
		                        ?: keys[i].bytes);
		return true;
	}
	buf_add_string(out, name);
	return utf8_count(name, strlen(name)) == 1;
}
