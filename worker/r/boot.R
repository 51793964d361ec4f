# Starts a template for R kernels: Rscript boot.R [PACKAGE_TO_PRELOAD ...]

if (getRversion() < "4.0.0")
    stop("Cellar needs R 4.0 or later, but this is ", getRversion(), call. = FALSE)

local(envir = new.env(parent = baseenv()), {
    # R's launcher writes a space as ~+~.
    script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1L])
    script <- gsub("~+~", " ", script, fixed = TRUE)
    for (name in c("template", "environment", "session", "cells", "failures", "plots", "json",
                   "queries", "variables", "workers", "project", "tables"))
        eval(parse(file.path(dirname(script), paste0(name, ".R")), keep.source = FALSE))

    # Hidden from ls() and rm(), but visible from the top level.
    assign(".cellar", environment(step), envir = .AutoloadEnv)
})

# R reads no further in this file: see console.h.
.cellar$serve_forks(commandArgs(trailingOnly = TRUE))
