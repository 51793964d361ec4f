#include "protocol/proxy.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

#include "common/fd.h"
#include "common/loopback.h"

#define SSH_PORT 22
#define DNS_PORT 53
#define EVERY_ADDRESS "0.0.0.0"
#define TCP_FLAGS_AT 13

const char *const proxy_listener_names[PROXY_LISTENER_KINDS] = {"http", "dns", "direct", "resets"};

uint32_t
proxy_listed_address(const struct strlist *rules, const char *name)
{
	struct endpoint rule;

	for (size_t i = 0; i < rules->count; i++)
		if (host_rule_parse(rules->items[i], &rule) && strcmp(rule.host, name) == 0)
			return PROXY_NAMES_START + 1 + (uint32_t)i;
	return 0;
}

/* Where a client in the sandbox finds the rule's host. */
static struct endpoint
place_of(const struct strlist *rules, const struct endpoint *rule)
{
	struct endpoint place = {"127.0.0.1", rule->port};
	struct in_addr address = {htonl(proxy_listed_address(rules, rule->host))};

	if (host_is_address(rule->host))
		return *rule;
	if (rule->host[0] == '*')
		return (struct endpoint){EVERY_ADDRESS, rule->port};
	if (strcmp(rule->host, "localhost") != 0)
		inet_ntop(AF_INET, &address, place.host, sizeof(place.host));
	return place;
}

static size_t
add_direct(struct proxy_listener *listeners, size_t count, struct endpoint at)
{
	for (size_t i = 0; i < count; i++) {
		const struct endpoint *other = &listeners[i].at;
		bool covers = strcmp(other->host, EVERY_ADDRESS) == 0 && !strchr(at.host, ':');

		if (listeners[i].kind != PROXY_DNS && other->port == at.port &&
		    (covers || strcmp(other->host, at.host) == 0))
			return count;
	}
	listeners[count] = (struct proxy_listener){PROXY_DIRECT, at, .is_optional = true};
	return count + 1;
}

size_t
proxy_listeners(const struct strlist *rules, struct proxy_listener listeners[PROXY_MAX_LISTENERS])
{
	static const uint16_t usual_ports[] = {SSH_PORT, HTTP_PORT, HTTPS_PORT};
	struct endpoint rule;
	size_t count = 0;

	listeners[count++] =
	    (struct proxy_listener){PROXY_HTTP, .at = {"127.0.0.1", PROXY_HTTP_PORT}};
	listeners[count++] =
	    (struct proxy_listener){PROXY_DNS, .at = {PROXY_NAME_SERVER, DNS_PORT}};
	listeners[count++] = (struct proxy_listener){PROXY_RESETS, .is_optional = true};
	for (size_t i = 0; i < COUNT_OF(usual_ports); i++)
		count =
		    add_direct(listeners, count, (struct endpoint){EVERY_ADDRESS, usual_ports[i]});
	/* Wildcards come first, since their listeners serve the other hosts of their ports. */
	for (int wildcards = 1; wildcards >= 0; wildcards--)
		for (size_t i = 0; i < MIN(rules->count, MAX_HOST_RULES); i++)
			if (host_rule_parse(rules->items[i], &rule) && rule.port &&
			    (rule.host[0] == '*') == wildcards)
				count = add_direct(listeners, count, place_of(rules, &rule));
	return count;
}

bool
proxy_has_local_port(const struct strlist *rules, uint16_t port)
{
	static struct proxy_listener listeners[PROXY_MAX_LISTENERS];
	static const char *const local[] = {EVERY_ADDRESS, "127.0.0.1", "::", "::1", NULL};
	size_t count = rules->count > 0 ? proxy_listeners(rules, listeners) : 0;

	for (size_t i = 0; i < count; i++)
		if (listeners[i].at.port == port && equals_any(listeners[i].at.host, local))
			return true;
	return false;
}

/* Passes only the answer to a SYN for a closed port of a name: RST and ACK, at sequence 0. */
static bool
watch_resets(int fd)
{
	struct sock_filter code[] = {
	    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct iphdr, saddr)),
	    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PROXY_NAMES_MASK),
	    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROXY_NAMES_START, 0, 6),
	    BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
	    BPF_STMT(BPF_LD | BPF_B | BPF_IND, TCP_FLAGS_AT),
	    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
	    BPF_STMT(BPF_LD | BPF_W | BPF_IND, offsetof(struct tcphdr, seq)),
	    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
	    BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
	    BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = {COUNT_OF(code), code};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) == 0;
}

static bool
bind_to(int fd, const struct endpoint *at)
{
	struct sockaddr_in ipv4 = {AF_INET, .sin_port = htons(at->port)};
	struct sockaddr_in6 ipv6 = {AF_INET6, .sin6_port = htons(at->port)};
	int on = 1;

	if (setsockopt(fd, SOL_IP, IP_FREEBIND, &on, sizeof(on)) < 0)
		return false;
	if (inet_pton(AF_INET6, at->host, &ipv6.sin6_addr) == 1)
		return bind(fd, (struct sockaddr *)&ipv6, sizeof(ipv6)) == 0;
	return inet_pton(AF_INET, at->host, &ipv4.sin_addr) == 1 &&
	       bind(fd, (struct sockaddr *)&ipv4, sizeof(ipv4)) == 0;
}

int
proxy_listener_open(const struct proxy_listener *listener)
{
	int type = listener->kind == PROXY_RESETS ? SOCK_RAW
	           : listener->kind == PROXY_DNS  ? SOCK_DGRAM
	                                          : SOCK_STREAM;
	int fd = socket(strchr(listener->at.host, ':') ? AF_INET6 : AF_INET,
	                type | SOCK_NONBLOCK | SOCK_CLOEXEC, type == SOCK_RAW ? IPPROTO_TCP : 0);

	if (fd < 0)
		return -1;
	if (!(type == SOCK_RAW ? watch_resets(fd) : bind_to(fd, &listener->at)) ||
	    (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
		fd_close(&fd);
	if (fd >= 0 && type == SOCK_STREAM)
		loopback_tune(fd);
	return fd;
}
