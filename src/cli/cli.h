// What all commands share: how they talk to the user, and how they exit.
#pragma once

#include "base/error.h"

#define DEFAULT_CAPTURE "sonde.data"
#define EXIT_USAGE 2

struct run;
struct run_hooks;

// Each command gets the arguments from its own name on, and returns the exit status.
int command_record(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_top(int argc, char **argv);
int command_stat(int argc, char **argv);
int command_events(int argc, char **argv);
int command_calls(int argc, char **argv);
int command_branches(int argc, char **argv);
int command_control(int argc, char **argv);
int command_daemon(int argc, char **argv);
int command_import(int argc, char **argv);
int command_report(int argc, char **argv);
int command_info(int argc, char **argv);
int command_view(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_archive(int argc, char **argv);
int command_sql(int argc, char **argv);
int command_export(int argc, char **argv);
int command_doctor(int argc, char **argv);

// What messages start with from now on, in place of "sonde: ". It is borrowed until the exit.
void cli_set_prefix(const char *prefix);
// Prints "sonde: " and one line on stderr. The text is escaped, so it may quote the target.
PRINTF(1) void cli_say(const char *format, ...);
// Prints an error with its remedy, and does not destroy it.
void cli_warn(const struct error *err);
// Prints and destroys an error. Returns the exit status: 0 for NULL, else 1.
int cli_finish(struct error *err);

// How a run talks to the user: through the functions above, and a status line.
extern const struct run_reporter cli_reporter;
// Does a run with that reporter. Returns the exit status: the command's, or 1 if that is 0 and
// sonde has failed.
int cli_run(struct run *run, const struct run_hooks *hooks);

// Whether `fd` is a terminal on which the user wants colour.
bool cli_wants_colour(int fd);
