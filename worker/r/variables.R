# Lists the global variables. It calls no method, and forces no promise or active binding.

MAX_VARIABLES <- 500L
PREVIEW_CHARS <- 100L
PREVIEW_ITEMS <- 20L

inspect <- function() {
    names <- utils::head(sort(ls(globalenv(), sorted = FALSE), method = "radix"), MAX_VARIABLES)
    # substitute() gives the code of a promise, but not in the global environment.
    bindings <- new.env(parent = emptyenv())
    .Internal(importIntoEnv(bindings, names, globalenv(), names))
    rows <- vapply(names, function(name) {
        about <- if (bindingIsActive(name, globalenv())) c("active binding", "")
                 else summarize(list(do.call(substitute, list(as.name(name), bindings))))
        about <- json_strings(c(name, about))
        json_object(name = about[1L], type = about[2L], preview = about[3L])
    }, "")
    json_object(variables = json_array(rows))
}

# The value comes in a list, since it may be the empty symbol, which no variable can hold.
summarize <- function(holder) {
    text <- if (is.language(holder[[1L]])) first_line_of(holder[[1L]]) else preview(holder[[1L]])
    c(class(holder[[1L]])[1L], shorten(text, PREVIEW_CHARS))
}

signature_of <- function(value) {
    lines <- if (is.null(args(value))) "function (...)" else utils::head(deparse(args(value)), -1L)
    paste(trimws(lines), collapse = " ")
}

preview <- function(value) {
    if (is.function(value))
        return(signature_of(value))
    if (is.null(value))
        return("NULL")
    if (!is.atomic(value) && !is.list(value))
        return(paste0("<", typeof(value), ">"))
    plain <- unclass(value)
    if ("data.frame" %in% oldClass(value))
        return(sprintf("%d rows, %d columns: %s", .row_names_info(value, 2L), length(plain),
                       toString(utils::head(names(plain), PREVIEW_ITEMS))))
    if (!is.null(dim(plain)))
        return(paste(paste(dim(plain), collapse = " x "), typeof(plain)))
    if (is.list(plain))
        return(paste0("list of ", length(plain), if (length(names(plain))) ": ",
                      toString(utils::head(names(plain), PREVIEW_ITEMS))))
    items <- as.vector(plain[seq_len(min(length(plain), PREVIEW_ITEMS))])
    levels <- attr(plain, "levels", exact = TRUE)
    items <- if (is.integer(items) && is.character(levels)) unclass(levels)[items]
             else if ("Date" %in% oldClass(value)) format.Date(.Date(items))
             else if (is.character(items))
                 encodeString(substr(as_utf8(items), 1L, PREVIEW_CHARS), quote = '"')
             else if (is.double(items)) sprintf("%.7g", items)
             else items
    if (!length(items))
        return(paste0(typeof(plain), "(0)"))
    paste(c(items, if (length(plain) > PREVIEW_ITEMS) "..."), collapse = " ")
}
