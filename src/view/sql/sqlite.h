// A profile as a SQLite database, with every table of schema.sql filled. SQLite cannot write to a
// pipe, so the database is built in a nameless file in $TMPDIR and then copied out.
#pragma once

#include "view/export/format.h"

MUST_USE profile_writer sqlite_write;
