#include "client/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "common/spawn.h"
#include "protocol/oneshot.h"

static bool
run(char *program, const char *operand, const char *request, struct buf *answer)
{
	int input = memfd_create("request", MFD_CLOEXEC), output[2] = {-1, -1};
	pid_t pid = -1;

	if (input >= 0 && fd_write_all(input, request, strlen(request)) &&
	    lseek(input, 0, SEEK_SET) == 0 && pipe2(output, O_CLOEXEC) == 0)
		pid = spawn(&(struct spawn){(char *[]){program, (char *)operand, NULL}, NULL,
		                            (int[]){input, output[1], STDERR_FILENO}, 3,
		                            .orphan_signal = SIGKILL});
	fd_close(&input);
	fd_close(&output[1]);
	bool ok = pid > 0 && file_read_fd(output[0], ONESHOT_MAX_BYTES, answer);

	fd_close(&output[0]);
	if ((pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)) < 0) || !ok)
		ok = complain("cannot run %s: %m", program);
	return ok;
}

struct json *
helper_ask(const char *program, const char *operand, const char *request)
{
	char *path = path_in_prefix(program);
	struct buf text = {0}, why = {0};
	struct json *answer = NULL;

	if (run(path, operand, request, &text) &&
	    !(answer = json_parse(buf_string(&text), text.len, &(struct json_rules){0}, &why)))
		complain("%s gave no answer: %s", path, buf_string(&why));
	buf_free(&text);
	buf_free(&why);
	free(path);
	return answer;
}
