# Plots become displays. R opens the default device only when something draws, and ours writes each
# page to a file. A page is finished once the next has begun, or its device has closed.

devices <- list()

open_device <- function(width = getOption("repr.plot.width", 7),
                        height = getOption("repr.plot.height", 7),
                        res = getOption("repr.plot.res", 120), ...) {
    device <- new.env()
    stem <- tempfile("plot", tempdir(check = TRUE))
    device$pattern <- paste0(gsub("%", "%%", stem, fixed = TRUE), "-%d.png")
    device$label <- sprintf("<plot, %.0f x %.0f pixels>", width * res, height * res)
    device$page <- 1L
    grDevices::png(device$pattern, width, height, units = "in", res = res, ...)
    device$number <- grDevices::dev.cur()
    devices <<- c(devices, device)
    invisible()
}

# So that the plots of a loop come one by one, among its other output.
watch_pages <- function() {
    for (hook in c("plot.new", "persp", "grid.newpage"))
        setHook(hook, show_finished_pages)
}

# A cell may have closed the device, and opened another with the same number.
is_open <- function(device) {
    device$number <= length(.Devices) &&
        identical(attr(.Devices[[device$number]], "filepath"), device$pattern)
}

show_finished_pages <- function() {
    for (device in devices) {
        page_file <- function(ahead) sprintf(device$pattern, device$page + ahead)
        while (file.exists(page_file(if (is_open(device)) 1L else 0L))) {
            file <- page_file(0L)
            device$page <- device$page + 1L
            show_png(file, device$label)
        }
    }
}

close_devices <- function() {
    if (!length(devices))
        return()
    on.exit(devices <<- list())
    for (device in devices)
        if (is_open(device))
            grDevices::dev.off(device$number)
    show_finished_pages()
}

show_png <- function(file, label) {
    image <- base64(readBin(file, raw(), file.size(file)))
    unlink(file)
    .C(native$display, sprintf('{"data":{"image/png":"%s","text/plain":%s},"metadata":{}}',
                               image, json_strings(label)))
}
