// sonde branches -i FILE: prints a saved trace of branches.
#pragma once

#include <argp.h>

extern const struct argp branches_print_argp;

// Takes the arguments from the command's name on, and returns the exit status.
int branches_print_main(int argc, char **argv);
