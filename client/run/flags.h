/* The flags that only `cellar run` takes, as parts of the table in client/options.c. */
#pragma once

#include "common/flags.h"

#define FLAG_ALIASES(...) .aliases = ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
#define RUN_FLAGS \
	FLAG_PARAMETER, \
	FLAG_RAW_PARAMETER, \
	FLAG_PARAMETERS_FILE, \
	FLAG_PARAMETERS_YAML, \
	FLAG_PARAMETERS_BASE64, \
	FLAG_INJECT_INPUT_PATH, \
	FLAG_INJECT_OUTPUT_PATH, \
	FLAG_INJECT_PATHS, \
	FLAG_CWD, \
	FLAG_LOG_OUTPUT, \
	FLAG_NO_PROGRESS_BAR, \
	FLAG_NO_TIMINGS, \
	FLAG_PREPARE_ONLY, \
	FLAG_EXECUTION_TIMEOUT, \
	FLAG_PAPERMILL_DEFAULT

#define RUN_FLAG_SET (2 * FLAG_BIT(FLAG_PAPERMILL_DEFAULT) - FLAG_BIT(FLAG_PARAMETER))

#define RUN_FLAG_RULES \
	[FLAG_PARAMETER] = {"--parameter", 'p', VALUE_PAIR, "NAME VALUE", \
	    .help = "set a notebook's parameter; also NAME=VALUE", .is_repeatable = true, \
	    FLAG_ALIASES("--parameters")}, \
	[FLAG_RAW_PARAMETER] = {"--parameters-raw", 'r', VALUE_PAIR, "NAME VALUE", \
	    .help = "set one to a text", .is_repeatable = true, \
	    FLAG_ALIASES("--parameters_raw")}, \
	[FLAG_PARAMETERS_FILE] = {"--parameters-file", 'f', VALUE_TEXT, "FILE", \
	    .help = "set those in a YAML or JSON file", .is_repeatable = true, \
	    FLAG_ALIASES("--parameters_file")}, \
	[FLAG_PARAMETERS_YAML] = {"--parameters-yaml", 'y', VALUE_TEXT, "YAML", \
	    .help = "set those in a YAML text", .is_repeatable = true, \
	    FLAG_ALIASES("--parameters_yaml")}, \
	[FLAG_PARAMETERS_BASE64] = {"--parameters-base64", 'b', VALUE_TEXT, "TEXT", \
	    .help = "the same, with the text in base64", .is_repeatable = true, \
	    FLAG_ALIASES("--parameters_base64")}, \
	[FLAG_INJECT_INPUT_PATH] = {"--inject-input-path", .help = "set PAPERMILL_INPUT_PATH"}, \
	[FLAG_INJECT_OUTPUT_PATH] = {"--inject-output-path", .help = "set PAPERMILL_OUTPUT_PATH"}, \
	[FLAG_INJECT_PATHS] = {"--inject-paths", .help = "set both"}, \
	[FLAG_CWD] = {"--cwd", 0, VALUE_TEXT, "DIR", .help = "where to start (the workspace)"}, \
	[FLAG_LOG_OUTPUT] = {"--log-output", .help = "copy saved output to standard error"}, \
	[FLAG_NO_PROGRESS_BAR] = {"--no-progress-bar", .help = "do not show which cell runs"}, \
	[FLAG_NO_TIMINGS] = {"--no-timings", .help = "add no metadata to the saved notebook"}, \
	[FLAG_PREPARE_ONLY] = {"--prepare-only", .help = "set the parameters, and run nothing"}, \
	[FLAG_EXECUTION_TIMEOUT] = {"--execution-timeout", 0, VALUE_SECONDS, "SECONDS", \
	    .most = MAX_SECONDS}, \
	/* These ask for what happens anyway. */ \
	[FLAG_PAPERMILL_DEFAULT] = {"--progress-bar", .is_repeatable = true, \
	    FLAG_ALIASES("--no-log-output", "--no-report-mode", "--prepare-execute", \
	                 "--request-save-on-cell-execute")}
/* clang-format on */

/* For papermill's other flags. */
extern const struct flag_advice run_flag_advice[];
