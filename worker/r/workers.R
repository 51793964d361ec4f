# The processes of the `parallel` package, which no copy can use. A cluster's connections end, and
# the package ignores the jobs that another process forked.

lost_connections <- list()

# Call in the source, since a copy cannot list the jobs.
forked_jobs <- function() {
    if (isNamespaceLoaded("parallel"))
        vapply(parallel:::children(), function(child) child$pid, 0L)
}

# A cluster's workers connect to the kernel, and R names such a connection "<-HOST:PORT".
cluster_connections <- function() {
    connections <- if (isNamespaceLoaded("parallel")) lapply(getAllConnections(), getConnection)
    is_accepted <- function(connection)
        inherits(connection, "sockconn") && startsWith(summary(connection)$description, "<-")
    lapply(Filter(is_accepted, connections), attr, "conn_id")
}

report_lost_workers <- function(jobs) {
    if (length(jobs))
        .C(native$guard, "processes", paste0(
            "mccollect() cannot get the results of the mcparallel() jobs from before the copy ",
            "(pid ", toString(jobs, width = 80L), "), and gives NULL; run them again"))

    connections <- cluster_connections()
    is_new <- function(connection) !any(vapply(lost_connections, identical, NA, connection))
    if (any(vapply(connections, is_new, NA)))
        .C(native$guard, "processes", paste(
            "a cluster has lost its workers and their variables; call makeCluster() again,",
            "or plan() for futures"))
    lost_connections <<- connections
}
