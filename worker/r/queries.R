# Answers the requests that ask about a session without running a cell.

MAX_MATCHES <- 1000L
MAX_DESCRIPTION_CHARS <- 100000L

start_query <- function(text) {
    query <- switch(job$kind,
                    inspect = quote(inspect()),
                    complete = quote(complete(text, job$cursor)),
                    describe = quote(describe(text, job$cursor)),
                    is_complete = quote(classify_completeness(text)))
    # Evaluated at the top level, where the query can be interrupted.
    evaluate(query, environment(), function(outcome) put("answer", outcome$value))
}

last_match <- function(pattern, text) {
    c(regmatches(text, regexpr(pattern, text, perl = TRUE)), "")[1L]
}

# R's own completion, as its console has it.
complete <- function(text, cursor) {
    line <- sub("(?s).*\n", "", substr(text, 1L, cursor), perl = TRUE)
    token <- ""
    matches <- tryCatch(error = function(error) NULL, suppressWarnings({
        utils:::.assignLinebuffer(line)
        utils:::.assignEnd(nchar(line))
        token <- utils:::.guessTokenFromLine()
        utils:::.completeToken()
        utils:::.retrieveCompletions()
    }))
    matches <- sort(unique(as.character(matches)), method = "radix")
    json_object(matches = json_array(json_strings(utils::head(matches, MAX_MATCHES))),
                start = cursor - nchar(token), end = cursor)
}

NAME_CHARS <- "[\\p{L}\\p{N}._:$]"

# The name at the cursor, and then that of the call which the cursor is in.
names_near <- function(text, cursor) {
    before <- substr(text, max(1L, cursor - 2000L), cursor)
    at_cursor <- paste0(last_match(paste0(NAME_CHARS, "*$"), before),
                        last_match("^[\\p{L}\\p{N}._]*", substr(text, cursor + 1L, cursor + 200L)))
    while (grepl("\\([^()]*\\)", before))
        before <- gsub("\\([^()]*\\)", " ", before)
    c(at_cursor, last_match(paste0(NAME_CHARS, "+(?=\\([^(]*$)"), before))
}

# A list that holds the value, or NULL. The name can have only `::` and `$`, so it calls nothing.
look_up <- function(name) {
    tryCatch(error = function(error) NULL, {
        expression <- str2lang(name)
        if (is.language(expression) && !grepl("(^|[^:]):($|[^:])", name))
            list(eval(expression, globalenv()))
    })
}

help_text <- function(name, value) {
    home <- if (is.primitive(value)) .BaseNamespaceEnv else topenv(environment(value))
    if (!isNamespace(home))
        return(NULL)
    pages <- do.call(utils::help, list(sub(".*:", "", name), getNamespaceName(home)[[1L]]))
    if (length(pages))
        c("", utils::capture.output(tools::Rd2txt(
            utils:::.getHelpFile(pages[1L]), options = list(underline_titles = FALSE))))
}

description <- function(name, value) {
    if (!is.function(value))
        return(c(paste0(name, ":"), utils::capture.output(utils::str(value))))
    source <- attr(value, "srcref")
    lines <- if (is.null(source)) signature_of(value) else as.character(source)
    c(paste(name, "<-", lines[1L]), lines[-1L], help_text(name, value))
}

describe <- function(text, cursor) {
    lines <- NULL
    for (name in names_near(text, cursor))
        if (is.null(lines) && length(found <- look_up(name)))
            lines <- description(name, found[[1L]])
    json_object(text = json_strings(shorten(paste(lines, collapse = "\n"), MAX_DESCRIPTION_CHARS)))
}

classify_completeness <- function(text) {
    parsed <- suppressWarnings(parse_cell(text, "<text>"))
    problem <- if (is.expression(parsed)) "" else sub("\n.*", "", conditionMessage(parsed))
    # Neither test depends on the language of R's messages. Only the end is at column 0.
    in_string <- grepl("INCOMPLETE_STRING", problem, fixed = TRUE)
    unfinished <- grepl("^<text>:[0-9]+:0:", problem)
    status <- if (is.expression(parsed)) "complete"
              else if (in_string || unfinished) "incomplete"
              else "invalid"
    indent <- ""
    if (unfinished && !in_string) {
        line <- sub("(?s).*\n", "", trimws(text, "right"), perl = TRUE)
        indent <- paste0(last_match("^[ \t]*", line), if (grepl("[[({]$", line)) "    ")
    }
    json_object(status = json_strings(status), indent = json_strings(indent))
}
