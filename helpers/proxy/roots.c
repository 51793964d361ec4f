#include "helpers/proxy/roots.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <string.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "helpers/download/upstream.h"
#include "protocol/variables.h"

#define MAX_FILE_BYTES (16 * MIB)

/* OpenSSL knows only the place on the system that built it, and a backend's may be another. */
static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt",
                                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

static void
add_certificate(const unsigned char *der, long len, struct strlist *roots)
{
	BIO *pem = BIO_new(BIO_s_mem());
	char *text;

	if (!pem || !PEM_write_bio(pem, PEM_STRING_X509, "", der, len) ||
	    BIO_write(pem, "", 1) != 1)
		fatal("out of memory");
	BIO_get_mem_data(pem, &text);
	if (!strlist_contains(roots, text))
		strlist_add(roots, text);
	BIO_free(pem);
}

/* Returns whether the file could be read. */
static bool
add_file(int folder, const char *path, struct strlist *roots)
{
	int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct buf text = {0};
	struct stat status;
	bool ok = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	          file_read_fd(fd, MAX_FILE_BYTES, &text);
	BIO *pem = ok ? BIO_new_mem_buf(buf_string(&text), (int)text.len) : NULL;
	char *label, *headers;
	unsigned char *der;
	long len;

	while (pem && PEM_read_bio(pem, &label, &headers, &der, &len)) {
		if (strcmp(label, PEM_STRING_X509) == 0)
			add_certificate(der, len, roots);
		OPENSSL_free(label);
		OPENSSL_free(headers);
		OPENSSL_free(der);
	}
	BIO_free(pem);
	buf_free(&text);
	fd_close(&fd);
	return ok;
}

static void
add_file_or_folder(const char *path, struct strlist *roots)
{
	struct strlist names = {0};

	if (add_file(AT_FDCWD, path, roots))
		return;
	int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0 && file_list_and_close(openat(folder, ".", O_RDONLY | O_CLOEXEC), &names))
		for (size_t i = 0; i < names.count; i++)
			add_file(folder, names.items[i], roots);
	strlist_free(&names);
	fd_close(&folder);
}

void
roots_read(const struct strlist *variables, struct buf *out)
{
	struct strlist roots = {0}, paths = {0};

	for (const char *const *name = variable_names(VARIABLE_CERTIFICATE); *name; name++) {
		const char *path = variable_value(variables, *name);

		if (path && path[0] == '/' && !strlist_contains(&paths, path)) {
			strlist_add(&paths, path);
			add_file_or_folder(path, &roots);
		}
	}
	if (!variable_value(variables, "SSL_CERT_FILE"))
		for (size_t i = 0; i < COUNT_OF(system_bundles); i++)
			if (add_file(AT_FDCWD, system_bundles[i], &roots))
				break;
	strlist_join(&roots, "", out);
	strlist_free(&roots);
	strlist_free(&paths);
}
