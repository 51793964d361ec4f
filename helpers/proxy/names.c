#include "helpers/proxy/names.h"

#include <arpa/nameser.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "helpers/proxy/config.h"

/* The upper half of the names' range. The lower is for proxy_listed_address(). */
#define OTHERS_START 0x7fc00000U
#define OTHERS_COUNT 0x003fffffU
#define MAX_KNOWN 4096
#define TTL_SECONDS 60

#define FLAG_RESPONSE 0x8000
#define FLAG_WANTS_RECURSION 0x0100
#define FLAG_HAS_RECURSION 0x0080

static struct known_name {
	uint32_t address;
	char *name;
} known[MAX_KNOWN];

static const char *
known_name(uint32_t address)
{
	for (size_t i = 0; i < MAX_KNOWN && known[i].name; i++)
		if (known[i].address == address)
			return known[i].name;
	return NULL;
}

/* An address follows from its name, so a client's old address hardly ever comes to mean another. */
static uint32_t
address_of(const char *name)
{
	static size_t added;
	uint32_t address = proxy_listed_address(&proxy_config.hosts, name), hash = 2166136261U;
	const char *owner;

	if (strcmp(name, "localhost") == 0)
		return INADDR_LOOPBACK;
	if (address)
		return address;
	for (const char *c = name; *c; c++)
		hash = (hash ^ (unsigned char)*c) * 16777619U; /* FNV-1a */
	do
		address = OTHERS_START + hash++ % OTHERS_COUNT;
	while ((owner = known_name(address)) && strcmp(owner, name) != 0);
	if (!owner) {
		struct known_name *slot = &known[added++ % MAX_KNOWN];

		slot->address = address;
		replace_string(&slot->name, xstrdup(name));
	}
	return address;
}

bool
names_find(uint32_t address, char name[HOST_SIZE])
{
	uint32_t index = address - PROXY_NAMES_START - 1;
	const char *found = known_name(address);
	struct endpoint rule;

	if (index < proxy_config.hosts.count &&
	    host_rule_parse(proxy_config.hosts.items[index], &rule) && rule.host[0] != '*')
		found = rule.host;
	if (found)
		snprintf(name, HOST_SIZE, "%s", found);
	return found;
}

void
names_answer(const char *query, size_t len, struct buf *out)
{
	unsigned char name[NS_MAXCDNAME];
	char host[HOST_SIZE];
	ns_msg message;
	ns_rr question;
	int name_len;

	if (ns_initparse((const unsigned char *)query, (int)len, &message) < 0 ||
	    ns_msg_getflag(message, ns_f_qr) ||
	    ns_msg_getflag(message, ns_f_opcode) != ns_o_query ||
	    ns_parserr(&message, ns_s_qd, 0, &question) < 0 ||
	    (name_len = dn_comp(question.name, name, sizeof(name), NULL, NULL)) < 0)
		return;
	bool exists =
	    host_normalise(question.name, strlen(question.name), host) && !host_is_address(host);
	bool has_answer = exists && question.type == ns_t_a && question.rr_class == ns_c_in;

	buf_add_big_endian(out, ns_msg_id(message), 2);
	buf_add_big_endian(out,
	                   FLAG_RESPONSE | FLAG_HAS_RECURSION |
	                       (exists ? ns_r_noerror : ns_r_nxdomain) |
	                       (ns_msg_getflag(message, ns_f_rd) ? FLAG_WANTS_RECURSION : 0),
	                   2);
	for (ns_sect section = ns_s_qd; section < ns_s_max; section++)
		buf_add_big_endian(out, section == ns_s_qd || (section == ns_s_an && has_answer),
		                   2);
	buf_add(out, name, name_len);
	buf_add_big_endian(out, question.type, 2);
	buf_add_big_endian(out, question.rr_class, 2);
	if (!has_answer)
		return;
	/* This points to the question's name. */
	buf_add_big_endian(out, NS_CMPRSFLGS << 8 | NS_HFIXEDSZ, 2);
	buf_add_big_endian(out, ns_t_a, 2);
	buf_add_big_endian(out, ns_c_in, 2);
	buf_add_big_endian(out, TTL_SECONDS, 4);
	buf_add_big_endian(out, NS_INADDRSZ, 2);
	buf_add_big_endian(out, address_of(host), NS_INADDRSZ);
}
