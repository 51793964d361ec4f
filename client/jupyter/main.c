/* What `cellar jupyter` becomes, once it has checked the command line. */
#include <signal.h>
#include <string.h>

#include "client/commands.h"
#include "client/console.h"
#include "client/jupyter/install.h"
#include "client/jupyter/serve.h"
#include "client/signals.h"
#include "common/log.h"
#include "common/path.h"

int
main(int argc, char **argv)
{
	struct options options;
	struct buf why = {0};

	if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
		fatal("cannot start: %m");
	path_find_prefix(2);
	if (!options_parse(argc, argv, &options, &why) || options.operands.count == 0 ||
	    !check_jupyter(&options, options.operands.items, &why))
		fatal("this program is for `cellar jupyter` to start");

	char **words = options.operands.items;
	bool ok = strcmp(words[0], "install") == 0 ? install(&options) : serve(&options, words[1]);

	options_free(&options);
	signals_finish();
	return ok && !console_failed() ? STATUS_OK : STATUS_FAILED;
}
