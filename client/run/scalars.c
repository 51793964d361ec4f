#include "client/run/scalars.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "client/run/pattern.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

#define BLANKS " \t\n\v\f\r"
#define PADDED(number) "^[" BLANKS "]*[-+]?(" number ")[" BLANKS "]*$"
#define DIGITS "[0-9](_?[0-9])*"

/* Python writes a float without an exponent from 1e-4, and below 1e16. */
#define LEAST_PLAIN_EXPONENT (-4)
#define MOST_PLAIN_EXPONENT 15

static struct pattern python_integer = {.source = PADDED(DIGITS)};
static struct pattern python_float = {
    .source = PADDED("(" DIGITS "(\\.(" DIGITS ")?)?|\\." DIGITS ")([eE][-+]?" DIGITS ")?"
                     "|[iI][nN][fF]([iI][nN][iI][tT][yY])?|[nN][aA][nN]")};

static struct pattern yaml_null = {.source = "^(~|null|Null|NULL)?$"};
static struct pattern yaml_true = {.source = "^(yes|Yes|YES|true|True|TRUE|on|On|ON)$"};
static struct pattern yaml_false = {.source = "^(no|No|NO|false|False|FALSE|off|Off|OFF)$"};
static struct pattern yaml_decimal = {
    .source = "^([-+]?(0|[1-9][0-9_]*)|([-+]?[0-9][0-9_]*\\.[0-9_]*|\\.[0-9][0-9_]*)"
              "([eE][-+][0-9]+)?)$"};
static struct pattern yaml_not_finite = {.source = "^([-+]?\\.(inf|Inf|INF)|\\.(nan|NaN|NAN))$"};
static struct pattern yaml_other_base = {.source = "^[-+]?0(b[01_]+|[0-7_]+|x[0-9a-fA-F_]+)$"};
static struct pattern yaml_base_60 = {
    .source = "^[-+]?([1-9][0-9_]*(:[0-5]?[0-9])+|[0-9][0-9_]*(:[0-5]?[0-9])+\\.[0-9_]*)$"};

static char *
without(const char *word, const char *characters)
{
	struct buf kept = {0};

	for (; *word; word++)
		if (!strchr(characters, *word))
			buf_add_char(&kept, *word);
	return buf_take(&kept);
}

static void
put_word(struct buf *out, const char *json)
{
	json_put_raw(out, NULL, json, strlen(json));
}

/* Writes the fewest digits that read back as the same number. */
static void
put_float(struct buf *out, double number)
{
	char text[64];
	int decimals = -1;

	if (!isfinite(number)) {
		put_word(out, isnan(number) ? "NaN" : number < 0 ? "-1e999" : "1e999");
		return;
	}
	do
		snprintf(text, sizeof(text), "%.*e", ++decimals, number);
	while (decimals < DBL_DECIMAL_DIG - 1 && strtod(text, NULL) != number);

	int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);

	if (exponent >= LEAST_PLAIN_EXPONENT && exponent <= MOST_PLAIN_EXPONENT)
		snprintf(text, sizeof(text), "%.*f", MAX(decimals - exponent, 1), number);
	put_word(out, text);
}

/* Keeps the digits, so that there may be any number of them. */
static void
put_integer(struct buf *out, const char *word)
{
	const char *digits = word + strspn(word, "+-0");
	char *text = xasprintf("%s%s", *word == '-' && *digits ? "-" : "", *digits ? digits : "0");

	put_word(out, text);
	free(text);
}

bool
scalar_put_number(struct buf *out, const char *word)
{
	if (!pattern_matches(&python_float, word))
		return false;
	char *plain = without(word, "_" BLANKS);

	if (pattern_matches(&python_integer, word))
		put_integer(out, plain);
	else
		put_float(out, strtod(plain, NULL));
	free(plain);
	return true;
}

void
scalar_put_argument(struct buf *out, const char *word)
{
	if (strcmp(word, "True") == 0 || strcmp(word, "False") == 0)
		json_put_bool(out, NULL, *word == 'T');
	else if (strcmp(word, "None") == 0)
		json_put_null(out, NULL);
	else if (!scalar_put_number(out, word))
		json_put_string(out, NULL, word);
}

/* These two take a number without sign and underscores, and fail if it has too many bits. */
static bool
read_other_base(const char *digits, uint64_t *value)
{
	bool is_binary = digits[1] == 'b';

	errno = 0;
	*value = strtoull(digits + (is_binary ? 2 : 0), NULL, is_binary ? 2 : 0);
	return errno == 0;
}

static bool
read_base_60(const char *digits, uint64_t *value)
{
	char *end;

	errno = 0;
	for (*value = strtoull(digits, &end, 10); *end == ':';)
		if (__builtin_mul_overflow(*value, 60, value) ||
		    __builtin_add_overflow(*value, strtoull(end + 1, &end, 10), value))
			return false;
	return errno == 0;
}

static bool
put_rebased(struct buf *out, const char *word, struct buf *why)
{
	char *digits = without(word, "_+-");
	uint64_t value;
	bool fits = (strchr(digits, ':') ? read_base_60 : read_other_base)(digits, &value);
	char *decimal =
	    xasprintf("%s%" PRIu64 "%s", *word == '-' ? "-" : "", value, strchr(digits, '.') ?: "");
	bool ok = fits ? scalar_put_number(out, decimal)
	               : fail(why, "%s has over 64 bits; write it in decimal, or quote it", word);

	free(decimal);
	free(digits);
	return ok;
}

bool
scalar_put_yaml(struct buf *out, const char *word, struct buf *why)
{
	bool is_decimal = pattern_matches(&yaml_decimal, word);

	if (is_decimal || pattern_matches(&yaml_not_finite, word)) {
		char *plain = without(word, is_decimal ? "_" : ".");

		scalar_put_number(out, plain);
		free(plain);
	} else if (pattern_matches(&yaml_other_base, word) ||
	           pattern_matches(&yaml_base_60, word)) {
		return put_rebased(out, word, why);
	} else if (pattern_matches(&yaml_null, word)) {
		json_put_null(out, NULL);
	} else if (pattern_matches(&yaml_true, word) || pattern_matches(&yaml_false, word)) {
		json_put_bool(out, NULL, pattern_matches(&yaml_true, word));
	} else {
		json_put_string(out, NULL, word);
	}
	return true;
}
