#include "client/mcp/images.h"

#include <string.h>

static bool
has_at(const struct buf *bytes, size_t offset, const char *mark)
{
	return bytes->len >= offset + strlen(mark) &&
	       memcmp(bytes->data + offset, mark, strlen(mark)) == 0;
}

const char *
image_type(const struct buf *bytes)
{
	if (has_at(bytes, 0, "\x89PNG\r\n\x1a\n"))
		return "image/png";
	if (has_at(bytes, 0, "\xff\xd8\xff"))
		return "image/jpeg";
	if (has_at(bytes, 0, "GIF87a") || has_at(bytes, 0, "GIF89a"))
		return "image/gif";
	return has_at(bytes, 0, "RIFF") && has_at(bytes, 8, "WEBPVP8") ? "image/webp" : NULL;
}
