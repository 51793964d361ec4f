# The HTML form of a data frame or a matrix, laid out as in IRkernel.

# The options repr.matrix.max.rows and repr.matrix.max.cols choose a size up to the second number.
TABLE_ROWS <- c(default = 60L, most = 1000L)
TABLE_COLUMNS <- c(default = 20L, most = 100L)
TABLE_CELL_WIDTH <- 200L

TYPE_LABELS <- c(numeric = "dbl", integer = "int", character = "chr", logical = "lgl",
                 complex = "cpl", factor = "fct", ordered = "ord", Date = "date", POSIXct = "dttm")

may_be_table <- function(value) {
    !isS4(value) && if (is.object(value)) inherits(value, "data.frame") else is.matrix(value)
}

# Returns result_data, or NULL. It calls the columns' methods, whose failure leaves the text alone.
table_data <- function(value) {
    level <- .Internal(enableJIT(0L))
    on.exit(.Internal(enableJIT(level)))
    tryCatch(error = function(error) NULL, suppressMessages(suppressWarnings(
        if (prints_as_table(value) && all(dim(value) > 0L))
            json_object(`text/html` = json_strings(html_table(value))))))
}

# A class with a print method of its own, such as anova, has more to say than its cells.
prints_as_table <- function(value) {
    for (name in oldClass(value)) {
        if (name %in% c("data.frame", "tbl_df", "data.table"))
            break
        if (!is.null(utils::getS3method("print", name, optional = TRUE, envir = globalenv())))
            return(FALSE)
    }
    TRUE
}

html_table <- function(value) {
    rows <- shown_indices(nrow(value), "repr.matrix.max.rows", TABLE_ROWS)
    columns <- shown_indices(ncol(value), "repr.matrix.max.cols", TABLE_COLUMNS)
    is_frame <- is.data.frame(value)
    labels <- if (is_frame) list(attr(value, "row.names"), names(value)) else dimnames(value)
    label <- function(axis, at) {
        html_text(if (is.null(labels[[axis]])) at else labels[[axis]][at])
    }
    with_gap <- function(texts, at, mark) {
        gap <- which(diff(c(at, attr(at, "count") + 1L)) > 1L)
        if (length(gap)) append(texts, mark, gap) else texts
    }

    cells <- lapply(columns, function(at) {
        texts <- if (is_frame) column_texts(.subset2(value, at), rows)
                 else column_texts(value[rows, at], seq_along(rows))
        element("td", with_gap(html_text(texts), rows, "&#8942;"))
    })
    cells <- with_gap(cells, columns, list(element("td", "&#8943;")))
    row_names <- element("th", with_gap(label(1L, rows), rows, "&#8942;"), ' scope="row"')
    heading <- function(texts) {
        texts <- c("", with_gap(texts, columns, "&#8943;"))
        element("tr", paste(element("th", texts, ' scope="col"'), collapse = ""))
    }
    types <- if (is_frame) heading(html_text(vapply(.subset(value, columns), type_label, "")))
    kind <- if (inherits(value, "tbl_df")) "tibble" else html_text(class(value)[1L])

    # The last two classes keep MathJax from reading dollar signs as formulas.
    paste(collapse = "\n", c(
        '<table class="dataframe tex2jax_ignore mathjax_ignore">',
        element("caption", sprintf("A %s: %d &times; %d", kind, nrow(value), ncol(value))),
        "<thead>", heading(label(2L, columns)), types, "</thead>",
        "<tbody>", element("tr", do.call(paste0, c(list(row_names), cells))), "</tbody>",
        "</table>"))
}

# All of 1:count, or its two ends.
shown_indices <- function(count, option, limits) {
    limit <- getOption(option)
    if (!is.numeric(limit) || !isTRUE(limit >= 1))
        limit <- limits[["default"]]
    limit <- as.integer(min(limit, limits[["most"]], count))
    last <- limit %/% 2L
    structure(c(seq_len(limit - last), count - last + seq_len(last)), count = count)
}

column_texts <- function(column, rows) {
    if (length(dim(column)) > 1L)
        return(rep(type_label(column), length(rows)))
    column <- dispatch(`[`, column, as.vector(rows))
    if (is.character(column))
        return(unclass(column))
    texts <- if (typeof(column) == "list" && !inherits(column, c("POSIXlt", "vctrs_rcrd")))
                 vapply(column, item_text, "")
             else dispatch(format, column, trim = TRUE, justify = "none")
    stopifnot(length(texts) == length(rows))
    texts
}

item_text <- function(item) {
    if (!is.atomic(item) || is.null(item))
        return(type_label(item))
    shown <- dispatch(`[`, item, seq_len(min(length(item), TABLE_CELL_WIDTH)))
    toString(dispatch(format, shown, trim = TRUE, justify = "none"))
}

# Calls a generic where it finds the methods that cells have defined.
dispatch <- function(generic, ...) generic(...)
environment(dispatch) <- globalenv()

type_label <- function(column) {
    name <- c(setdiff(class(column), "AsIs"), class(unclass(column)))[1L]
    sprintf("<%s>", if (name %in% names(TYPE_LABELS)) TYPE_LABELS[[name]] else name)
}

html_text <- function(text) {
    text <- as_utf8(as.character(text))
    text[is.na(text)] <- "NA"
    is_long <- nchar(text) > TABLE_CELL_WIDTH
    text[is_long] <- paste0(substr(text[is_long], 1L, TABLE_CELL_WIDTH), "...")
    text <- gsub("&", "&amp;", text, fixed = TRUE)
    gsub(">", "&gt;", gsub("<", "&lt;", text, fixed = TRUE), fixed = TRUE)
}

element <- function(tag, html, attributes = "") {
    paste0("<", tag, attributes, ">", html, "</", tag, ">")
}
