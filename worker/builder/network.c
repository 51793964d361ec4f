#include "worker/builder/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

#include "common/base64.h"
#include "protocol/errors.h"
#include "protocol/link.h"
#include "protocol/proxy.h"
#include "worker/builder/mounts.h"

#define LOOPBACK_INDEX 1
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2

static bool
add_address(int netlink, int family, const void *address)
{
	size_t len = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	struct {
		struct nlmsghdr header;
		struct ifaddrmsg interface;
		struct rtattr attribute;
		struct in6_addr address;
	} request = {
	    .header = {.nlmsg_len = NLMSG_LENGTH(sizeof(struct ifaddrmsg) + RTA_LENGTH(len)),
	               .nlmsg_type = RTM_NEWADDR,
	               .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK},
	    .interface = {family, 8 * len, IFA_F_NODAD, RT_SCOPE_HOST, LOOPBACK_INDEX},
	    .attribute = {RTA_LENGTH(len), IFA_LOCAL},
	};
	struct {
		struct nlmsghdr header;
		struct nlmsgerr outcome;
	} reply;

	memcpy(&request.address, address, len);
	if (send(netlink, &request, request.header.nlmsg_len, 0) < 0 ||
	    recv(netlink, &reply, sizeof(reply), 0) != sizeof(reply))
		return false;
	errno = -reply.outcome.error;
	return errno == 0 || errno == EEXIST;
}

/*
 * With only 127.0.0.1, the C library takes IPv4 for unconfigured, and resolves no name for some
 * callers. A host's own address may be refused, as with IPv6 off, and then needs the variables.
 */
static bool
add_addresses(const struct strlist *hosts, struct buf *why)
{
	int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	bool ok = (netlink >= 0 &&
	           add_address(netlink, AF_INET, &(struct in_addr){htonl(PROXY_NAMES_START)})) ||
	          fail(why, "cannot give the loopback an address: %m");

	for (size_t i = 0; ok && i < hosts->count; i++) {
		struct endpoint rule;
		struct in6_addr address;

		if (!host_rule_parse(hosts->items[i], &rule) || starts_with(rule.host, "127."))
			continue;
		int family = strchr(rule.host, ':') ? AF_INET6 : AF_INET;

		if (inet_pton(family, rule.host, &address) == 1)
			(void)add_address(netlink, family, &address);
	}
	fd_close(&netlink);
	return ok;
}

bool
network_listen(const struct strlist *hosts, int link, struct buf *why)
{
	static struct proxy_listener listeners[PROXY_MAX_LISTENERS];
	size_t count = proxy_listeners(hosts, listeners);
	struct link_message message = {.type = LINK_LISTENERS};
	struct fd_parcel parcel = {0};

	if (!add_addresses(hosts, why))
		return false;
	for (size_t i = 0; i < count; i++) {
		int fd = proxy_listener_open(&listeners[i]);

		if (fd < 0 && !listeners[i].is_optional)
			return fail(why, "cannot listen for the proxy: %m");
		if (fd >= 0) {
			message.listeners.kinds[parcel.count] = listeners[i].kind;
			parcel.fds[parcel.count++] = fd;
		}
		if (parcel.count == FD_MAX_PASSED || (i + 1 == count && parcel.count > 0)) {
			message.listeners.count = parcel.count;
			if (!link_pass_parcel(link, &message, &parcel))
				return fail(why,
				            "cannot pass on the proxy's listeners: %m" SEE_RUNBOOK(
				                "out-of-resources"));
			fd_parcel_close(&parcel);
		}
	}
	return true;
}

static bool
write_text(const char *path, const char *text, struct buf *why)
{
	return mounts_replace(path, text, strlen(text), why);
}

/* The host's own entries would lead past the proxy's name server, to addresses with no route. */
static bool
write_hosts(const struct strlist *hosts, struct buf *why)
{
	char own[HOST_SIZE] = "";
	struct buf text = {0};

	if (gethostname(own, sizeof(own) - 1) < 0 || proxy_listed_address(hosts, own))
		own[0] = '\0';
	buf_printf(&text, "127.0.0.1 localhost %s\n::1 ip6-localhost ip6-loopback\n", own);

	bool ok = write_text("/etc/hosts", buf_string(&text), why);

	buf_free(&text);
	return ok;
}

static void
add_counted(struct buf *out, const char *data, size_t len, size_t count_bytes)
{
	buf_add_big_endian(out, len, count_bytes);
	buf_add(out, data, len);
}

/* Java reads no PEM. Given no password, it does not read the digest that would end the file. */
static bool
write_java_store(const char *certificates, struct buf *why)
{
	struct buf entries = {0}, store = {0}, der = {0}, alias = {0};
	unsigned count = 0;

	for (const char *at = certificates; (at = strstr(at, PEM_BEGIN));) {
		at += strlen(PEM_BEGIN);
		buf_clear(&der);
		if (!base64_decode(&der, at, strcspn(at, "-"), BASE64_ANY_PADDING))
			continue;
		buf_clear(&alias);
		buf_printf(&alias, "%u", count++);
		buf_add_big_endian(&entries, JKS_TRUSTED_CERTIFICATE, sizeof(uint32_t));
		add_counted(&entries, alias.data, alias.len, sizeof(uint16_t));
		buf_add_big_endian(&entries, 0, sizeof(uint64_t)); /* the date */
		add_counted(&entries, "X.509", strlen("X.509"), sizeof(uint16_t));
		add_counted(&entries, der.data, der.len, sizeof(uint32_t));
	}
	buf_add_big_endian(&store, JKS_MAGIC, sizeof(uint32_t));
	buf_add_big_endian(&store, JKS_VERSION, sizeof(uint32_t));
	buf_add_big_endian(&store, count, sizeof(uint32_t));
	buf_add(&store, entries.data, entries.len);

	bool ok = mounts_replace(SANDBOX_JAVA_CERTIFICATES, store.data, store.len, why);

	buf_free(&entries);
	buf_free(&store);
	buf_free(&der);
	buf_free(&alias);
	return ok;
}

bool
network_write_files(const struct launch *launch, struct buf *why)
{
	const char *certificates = launch->certificates;

	return write_text("/etc/resolv.conf", "nameserver " PROXY_NAME_SERVER "\n", why) &&
	       write_text("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n",
	                  why) &&
	       write_hosts(&launch->hosts, why) &&
	       (!certificates ||
	        (write_text("/etc/ssl/certs/" CERTIFICATES_NAME, certificates, why) &&
	         write_java_store(certificates, why)));
}
