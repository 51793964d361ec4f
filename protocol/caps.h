/* The caps on output, in characters, and the cap on a frame, in bytes, that follows from them. */
#pragma once

#include <stddef.h>

#define PROTOCOL_VERSION 1

#define DEFAULT_MAX_OUTPUT 1000000
#define LARGEST_MAX_OUTPUT 100000000

/* Characters in an error's message, and bytes in a request's id. */
#define MAX_MESSAGE_CHARS 10000
#define MAX_ID_BYTES 256

/* The most that json_put_text() writes for one character: \u001f. */
#define MAX_BYTES_PER_CHAR 6

/* The longest frame, without its newline, where each text has at most `max_output` characters. */
size_t max_frame_bytes(size_t max_output);
