# Warms R up, and forks a worker from it for each session. As much as possible is done here, where
# it costs a session no time and its memory stays shared.

load_native <- function() {
    library <- dyn.load(file.path(dirname(script), "native.so"))
    routines <- c("prepare", "serve_forks", "ready", "draw_seed", "next_job", "job_text",
                  "apply_environment", "enter_cwd", "open", "take_events", "put", "finish",
                  "has_result", "display", "copy", "system", "guard", "quit", "exit")
    list2env(sapply(routines, simplify = FALSE, function(name)
        getNativeSymbolInfo(paste0("cellar_", name), library)$address))
}

native <- load_native()

serve_forks <- function(preloads) {
    remove_tempdir()
    .C(native$prepare)
    prepare_environment()
    # With `echo`, browser() has a prompt.
    options(warn = 1L, echo = TRUE, pager = print_files, device = open_device)
    for (name in preloads)
        preload(name)
    let_system_be_interrupted()
    watch_pages()
    watch_conditions()
    warm_up()
    if (length(preloads))
        remove_tempdir()
    # Most collections skip old objects, so their pages stay shared.
    gc()

    paths <- sources()
    .C(native$serve_forks, paths, length(paths), STEP_LINE)
    reseed()
    .C(native$ready)
    invisible()
}

# A session would not see the template's tempdir, and a template never exits through R's clean-up.
remove_tempdir <- function() {
    unlink(tempdir(), recursive = TRUE)
}

preload <- function(name) {
    tempdir(check = TRUE)
    tryCatch(loadNamespace(name), error = function(error) {
        message("cannot preload ", name, ": ", conditionMessage(error))
        quit(status = 1L)
    })
}

print_files <- function(files, header, title, delete.file) {
    for (file in files)
        writeLines(gsub("_\b", "", readLines(file, warn = FALSE), fixed = TRUE))
    if (delete.file)
        unlink(files)
}

# R loads each of its own functions from disk at the first call.
warm_up <- function() {
    step <<- compiler::cmpfun(step)
    eapply(environment(step), function(value)
        if (is.function(value)) mget(all.names(body(value)), baseenv(), ifnotfound = list(NULL)))
    parse_cell("x <- 1", "<warm-up>")
    utils::capture.output(print.default(1))
}
