# The little JSON that the worker writes. Base R has neither this nor base 64.

as_utf8 <- function(text) {
    iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")
}

json_strings <- function(text) {
    text <- gsub('(["\\\\])', "\\\\\\1", as_utf8(text))
    if (any(grepl("[\001-\037]", text, useBytes = TRUE)))
        for (code in 1:31)
            text <- gsub(intToUtf8(code), sprintf("\\u%04x", code), text, fixed = TRUE)
    sprintf('"%s"', text)
}

# The next two functions take values that are already encoded as JSON.
json_array <- function(items) {
    paste0("[", paste(items, collapse = ","), "]")
}

json_object <- function(...) {
    members <- c(...)
    paste0("{", paste0('"', names(members), '":', members, collapse = ","), "}")
}

BASE64_DIGITS <- charToRaw(paste(c(LETTERS, letters, 0:9, "+", "/"), collapse = ""))

base64 <- function(bytes) {
    padding <- -length(bytes) %% 3L
    words <- colSums(matrix(as.integer(c(bytes, raw(padding))), 3L) * c(65536L, 256L, 1L))
    sixes <- rep(as.integer(words), each = 4L) %/% c(262144L, 4096L, 64L, 1L) %% 64L
    digits <- BASE64_DIGITS[sixes + 1L]
    digits[length(digits) + 1L - seq_len(padding)] <- charToRaw("=")
    rawToChar(digits)
}
