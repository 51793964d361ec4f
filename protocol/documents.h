/*
 * How a session gets its tree of documents. For each kernel, the supervisor starts
 *
 *	library-tree mount|write FOLDER MEGABYTES [LIBRARY FILTER]
 *
 * with the two sockets below. With `mount` the program serves the tree through FUSE if possible.
 * Otherwise the program writes the tree, up to that size, into the session's FOLDER, unless the
 * tree is there already. Without a LIBRARY the client supplies the documents.
 */
#pragma once

#define DOCUMENTS_PATH "/documents"
#define DOCUMENTS_VARIABLE "CELLAR_DOCUMENTS" /* tells cells where the tree is */
#define LIBRARY_IN_HOME "store/library.db"

#define MAX_URI_BYTES 4096 /* also the limit on a filter */

/* Both are SOCK_SEQPACKET. */
enum tree_fd {
	/*
	 * To the future kernel, which sends a byte once the session's folder exists. The answer is
	 * an enum error_code in a byte; then the error's message, or with ERROR_NONE a mount or
	 * nothing.
	 */
	TREE_SANDBOX_FD = 3,
	TREE_SUPERVISOR_FD, /* each message is an enum tree_report in a byte */
	TREE_FDS
};

enum tree_report {
	TREE_MOUNTED = 'm',     /* before the sandbox is answered */
	TREE_WORKER_CALL = 'e', /* with the socket of a WORKER_CALL_DOCUMENTS */
};
