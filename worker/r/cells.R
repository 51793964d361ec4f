# Runs a cell as the console would: one expression at a time, printing each visible value.

cell_counts <- c(cell = 0L, `silent cell` = 0L)

next_filename <- function(silent) {
    kind <- if (silent) "silent cell" else "cell"
    cell_counts[[kind]] <<- cell_counts[[kind]] + 1L
    sprintf("<%s %d>", kind, cell_counts[[kind]])
}

is_cell <- function(srcfile) {
    isTRUE(srcfile$is_cell)
}

# Returns the expressions, or the error.
parse_cell <- function(text, filename) {
    lines <- strsplit(gsub("\r\n", "\n", text, fixed = TRUE), "\n", fixed = TRUE)[[1L]]
    # What srcfilecopy() makes, without reading the clock and the working directory.
    srcfile <- list2env(parent = emptyenv(), list(
        filename = filename, lines = lines, Enc = "UTF-8", isFile = FALSE, fixedNewlines = TRUE,
        wd = ".", timestamp = .POSIXct(0), is_cell = TRUE))
    class(srcfile) <- c("srcfilecopy", "srcfile")
    kept <- options(keep.parse.data = FALSE)
    on.exit(options(kept))
    tryCatch(parse(text = c(lines, if (!length(lines)) ""), srcfile = srcfile, encoding = "UTF-8"),
             error = identity)
}

start_cell <- function(text) {
    if (!has_read_project)
        return(read_project(function() start_cell(text)))
    if (!.C(native$enter_cwd, ok = FALSE)$ok) {
        job$ending <- list("refused", 1L, 0L)
        return()
    }
    job$filename <- next_filename(job$silent)
    if (job$has_nul)
        return(fail(list(name = "parseError", message = "R code cannot contain a NUL character")))
    parsed <- parse_cell(text, job$filename)
    if (!is.expression(parsed))
        return(fail(parse_failure(parsed, text)))
    job$expressions <- parsed
    job$index <- 0L
    run_next_expression()
}

run_next_expression <- function(outcome = NULL) {
    show_finished_pages()
    if (job$index == length(job$expressions))
        return()
    job$index <- job$index + 1L
    # Braces carry the source reference, without which a compiled loop would lose its lines too.
    block <- call("{", job$expressions[[job$index]])
    attr(block, "srcref") <- list(running_srcref(), running_srcref())
    evaluate(block, globalenv(), print_value)
}

running_srcref <- function() {
    if (isTRUE(job$index > 0L)) attr(job$expressions, "srcref")[[job$index]]
}

print_value <- function(outcome) {
    is_last <- job$index == length(job$expressions)
    if (!job$silent)
        last_outcome <<- outcome
    if (!outcome$visible || (is_last && job$silent))
        return(run_next_expression())
    # As at the console, only objects and functions have their methods looked for.
    has_methods <- is.object(outcome$value) || is.function(outcome$value)
    printing <- if (isS4(outcome$value)) quote(methods::show(x))
                else if (has_methods) quote(base::print(x))
                else quote(base::print.default(x))
    then <- if (is_last && may_be_table(outcome$value)) add_table else run_next_expression
    evaluate(printing, list2env(list(x = outcome$value), parent = globalenv()), then,
             is_result = is_last)
}

add_table <- function(outcome) {
    # A data.table prints nothing after `:=`.
    if (!.C(native$has_result, answer = FALSE)$answer)
        return(run_next_expression())
    evaluate(quote(table_data(last_outcome$value)), environment(), function(made) {
        if (!is.null(made$value))
            put("result_data", made$value)
        run_next_expression()
    })
}
