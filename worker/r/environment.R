# The state in which a session differs from its template: variables, libraries and random state.

prepare_environment <- function() {
    # R was started without the user's .Renviron, which has secrets, and which a cell could plant.
    site <- file.path(R.home("etc"), "Renviron.site")
    if (file.exists(site)) {
        readRenviron(site)
        named <- strsplit(Sys.getenv(c("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE")), ":", fixed = TRUE)
        .libPaths(c(unlist(named[1:2]), .libPaths()[.libPaths() != .Library], named[[3L]]))
    }
    # The launcher has set these so that every child would skip those files too.
    Sys.unsetenv(c("R_ENVIRON", "R_ENVIRON_USER", "R_PROFILE_USER"))

    if (!l10n_info()$`UTF-8`) {
        Sys.setlocale("LC_CTYPE", "C.UTF-8")
        # Otherwise R would use the C locale in only some parts of a message.
        Sys.setenv(LC_CTYPE = "C.UTF-8")
    }
}

# The folders whose change makes this template stale. Installing a package replaces its folder.
sources <- function() {
    unique(c(.libPaths(), R.home("etc"), find.package(loadedNamespaces(), quiet = TRUE)))
}

apply_environment <- function() {
    home <- Sys.getenv("HOME")
    .C(native$apply_environment)
    if (Sys.getenv("HOME") != home)
        install_into_home()
    # So that `Rscript` in a subprocess is the session's own.
    if (!startsWith(Sys.getenv("PATH"), paste0(R.home("bin"), ":")))
        Sys.setenv(PATH = paste0(R.home("bin"), ":", Sys.getenv("PATH")))
}

PERSONAL_LIBRARY <- file.path("R", paste0(R.version$platform, "-library"), getRversion()[, 1:2])

# install.packages() takes the first library, and a sandbox keeps the others read-only.
install_into_home <- function() {
    library <- file.path(Sys.getenv("HOME"), PERSONAL_LIBRARY)
    dir.create(library, showWarnings = FALSE, recursive = TRUE)
    .libPaths(c(library, .libPaths()))
    Sys.setenv(PATH = paste0(Sys.getenv("HOME"), "/.local/bin:", Sys.getenv("PATH")))
    Sys.setenv(R_LIBS_USER = paste0(library, ":", Sys.getenv("R_LIBS_USER")))
    # renv's cache is in this home too, and links to it would outlast it in the project's library.
    if (!nzchar(Sys.getenv("RENV_CONFIG_CACHE_SYMLINKS")))
        Sys.setenv(RENV_CONFIG_CACHE_SYMLINKS = "FALSE")
}

reseed <- function() {
    set.seed(.C(native$draw_seed, seed = 0L)$seed)
}

# system(3) ignores SIGINT while it waits, so a cell would carry on after its child's interrupt.
run_command <- function(command) {
    status <- .C(native$system, enc2native(command), status = 0L)$status
    if (status == 127L)
        warning("error in running command", call. = FALSE)
    # R checks for an interrupt only now and then, but always in Sys.sleep().
    Sys.sleep(0)
    invisible(status)
}

# Patches only the last step of system() and system2(), where they would call system(3).
let_system_be_interrupted <- function() {
    for (name in c("system", "system2")) {
        patched <- get(name, baseenv())
        end <- length(body(patched))
        last <- body(patched)[[end]]
        if (name_of(last) != ".Internal")
            next
        body(patched)[[end]] <-
            bquote(if (intern || timeout > 0) .(last) else .cellar$run_command(command))
        unlockBinding(name, baseenv())
        assign(name, patched, envir = baseenv())
        lockBinding(name, baseenv())
    }
}
