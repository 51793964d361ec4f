#include "client/run/flags.h"

#define USE_KERNEL "choose the language with --kernel"
#define USE_LOG "give --log-output, and redirect standard error"
#define NO_START_TIMEOUT "the supervisor limits a kernel's start, so leave it out"

const struct flag_advice run_flag_advice[] = {
    {"--autosave-cell-every", "a running cell's output is saved every 30 s, so leave it out"},
    {"--engine", "choose where cells run with --kernel"},
    {"--help-notebook", "the parameters are in the notebook's cell that is tagged \"parameters\""},
    {"--language", USE_KERNEL},
    {"-l", USE_KERNEL},
    {"--log-level", "only warnings and errors are logged, and with --log-output the cells' output"},
    {"--no-request-save-on-cell-execute",
     "to save only once, give - as the output and redirect it"},
    {"--report-mode", "hide the code afterwards, with `jupyter nbconvert --no-input`"},
    {"--start-timeout", NO_START_TIMEOUT},
    {"--start_timeout", NO_START_TIMEOUT},
    {"--stderr-file", USE_LOG},
    {"--stdout-file", USE_LOG},
    {NULL, NULL},
};
