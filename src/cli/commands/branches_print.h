// sonde branches -i FILE: prints a saved trace of branches.
#pragma once

#include "cli/options/options.h"

extern const struct option_set branches_print_option_set;

// Takes the arguments from the command's name on, and returns the exit status.
int branches_print_main(int argc, char **argv);
