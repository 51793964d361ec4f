#include "helpers/proxy/secrets.h"

#include <string.h>

#include "common/alloc.h"
#include "common/base64.h"

#define MIN_PLACEHOLDER_BYTES 16
#define BASIC "Basic "
#define BIT(index) ((secret_set)1 << (index))

_Static_assert(MAX_SECRETS <= 8 * sizeof(secret_set), "a set has a bit for each secret");

static struct secret {
	char *name, *value, *placeholder;
	struct strlist hosts;
} secrets[MAX_SECRETS];
static size_t secret_count;

bool
secrets_load(const struct json *array, struct buf *why)
{
	JSON_FOREACH (given, array) {
		const char *name = json_string(json_get(given, "name")) ?: "";
		const struct json *value = json_get(given, "value");
		const char *placeholder = json_string(json_get(given, "placeholder")) ?: "";

		if (secret_count == MAX_SECRETS)
			return fail(why, "there are more than %d secrets", MAX_SECRETS);
		if (!secret_check(name, json_string(value) ?: "", json_length(value), why))
			return false;
		if (strlen(placeholder) < MIN_PLACEHOLDER_BYTES)
			return fail(why, "the placeholder of %s is too short", name);
		secrets[secret_count] = (struct secret){xstrdup(name), xstrdup(json_string(value)),
		                                        .placeholder = xstrdup(placeholder)};
		json_read_strings(json_get(given, "hosts"), &secrets[secret_count++].hosts);
	}
	return true;
}

const char *
secrets_name(secret_set set)
{
	return secrets[__builtin_ctzll(set)].name;
}

secret_set
secrets_of(const struct endpoint *target, bool has_tls)
{
	struct endpoint rule;
	secret_set set = 0;

	for (size_t i = 0; i < secret_count; i++)
		for (size_t j = 0; j < secrets[i].hosts.count; j++)
			if (host_rule_parse(secrets[i].hosts.items[j], &rule) &&
			    host_rule_matches(&rule, target) &&
			    (has_tls || (rule.port != 0 && rule.port != HTTPS_PORT)))
				set |= BIT(i);
	return set;
}

secret_set
secrets_find(const char *text, size_t len)
{
	secret_set set = 0;

	for (size_t i = 0; len > 0 && i < secret_count; i++)
		if (memmem(text, len, secrets[i].placeholder, strlen(secrets[i].placeholder)))
			set |= BIT(i);
	return set;
}

/* The longest, in case one placeholder begins another. */
static const struct secret *
secret_at(secret_set set, const char *text, size_t len)
{
	const struct secret *found = NULL;
	size_t longest = 0;

	for (; set; set &= set - 1) {
		const struct secret *secret = &secrets[__builtin_ctzll(set)];
		size_t size = strlen(secret->placeholder);

		if (size > longest && size <= len && memcmp(text, secret->placeholder, size) == 0) {
			found = secret;
			longest = size;
		}
	}
	return found;
}

/* Returns whether it replaced any. */
static bool
replace_placeholders(secret_set usable, const char *text, size_t len, size_t limit, struct buf *out,
                     secret_set *left)
{
	secret_set present = secrets_find(text, len);
	bool has_replaced = false;

	for (size_t at = 0; at < len && out->len <= limit;) {
		const struct secret *secret = secret_at(present, text + at, len - at);

		if (secret && (usable & BIT(secret - secrets))) {
			buf_add_string(out, secret->value);
			at += strlen(secret->placeholder);
			has_replaced = true;
		} else {
			*left |= secret ? BIT(secret - secrets) : 0;
			buf_add_char(out, text[at++]);
		}
	}
	return has_replaced;
}

bool
secrets_fill(secret_set usable, const char *text, size_t limit, struct buf *out, secret_set *left)
{
	struct buf plain = {0}, filled = {0};
	size_t len = strlen(text), scheme = strlen(BASIC);

	if (strncasecmp(text, BASIC, scheme) == 0 &&
	    base64_decode(&plain, text + scheme, len - scheme, BASE64_ANY_PADDING) &&
	    replace_placeholders(usable, plain.data, plain.len, limit, &filled, left)) {
		buf_add(out, text, scheme);
		base64_encode(out, filled.data, filled.len);
	} else {
		replace_placeholders(usable, text, len, limit, out, left);
	}
	buf_free(&plain);
	buf_free(&filled);
	return out->len <= limit;
}

void
secrets_add_to_masker(secret_set set, struct masker *masker)
{
	for (size_t i = 0; i < secret_count; i++)
		if (set & BIT(i))
			masker_add(masker, secrets[i].value);
}
