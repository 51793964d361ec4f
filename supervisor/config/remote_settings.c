#include "supervisor/config/remote_settings.h"

#include <errno.h>
#include <unistd.h>

#include "common/fd.h"
#include "protocol/ini_file.h"
#include "protocol/json.h"

const char *
remote_settings_receive(struct buf *why)
{
	static char path[FD_PATH_SIZE];
	struct buf line = {0};
	char byte;

	while (line.len < INI_MAX_BYTES && TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) == 1 &&
	       byte != '\n')
		buf_add_char(&line, byte);

	struct json *frame = json_try(line.data, line.len);
	const struct json *text = json_get(frame, "settings");
	int file = fd_of_memory(json_string(text), json_length(text));

	if (!json_string(text))
		fail(why, "with --relay, the first line of input must hold the settings");
	else if (file < 0)
		fail(why, "cannot keep the settings: %m");
	json_free(frame);
	buf_free(&line);
	return why->len == 0 ? fd_path(path, file) : NULL;
}
