/* Base64, as in RFC 4648. Not libsodium's: `cellar` would load that library at every start. */
#pragma once

#include "common/buf.h"

void base64_encode(struct buf *out, const char *data, size_t len);

/* Either way, line breaks are skipped, and any other character outside the alphabet is a fault. */
enum base64_padding {
	BASE64_ANY_PADDING,  /* for what libraries display, which may have none */
	BASE64_EXACT_PADDING /* the text must end as base64_encode() would end it */
};

bool base64_decode(struct buf *out, const char *text, size_t len, enum base64_padding padding);
