// Which tasks are to be measured.
#pragma once

#include "target/launch.h"
#include "target/proc.h"

enum scope_kind {
	SCOPE_COMMAND, // from its exec on
	SCOPE_PROCESSES, // `ids`, each with all its threads
	SCOPE_THREADS, // `ids`
	SCOPE_CGROUP, // with the groups below it
	SCOPE_MACHINE, // all that our PID namespace can see
};

struct scope {
	enum scope_kind kind;
	// Borrowed; it has yet to exec. With any other kind it may be NULL, and otherwise only says
	// how long to measure.
	struct launch *launch;
	struct id_list ids;
	const char *cgroup; // borrowed; a directory of a cgroup file system
	struct id_list cpus; // if there are any: only while a task runs on one of these
	bool no_inherit; // leave out the threads and children that the tasks start
};
