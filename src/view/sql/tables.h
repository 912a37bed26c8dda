// Fills the tables of schema.sql from a profile. Each is filled by itself, so that a query pays
// only for those that it reads.
#pragma once

#include "profile/profile.h"
#include "view/sql/database.h"

// A bit for each table.
typedef uint32_t table_set;
#define ALL_TABLES UINT32_MAX

// The set of just this table; empty for a name that is not in the schema.
table_set tables_named(const char *name);
// Whether the profile must be loaded with `keep_timeline`.
bool tables_need_timeline(table_set wanted);

// The tables must be empty.
MUST_USE struct error *tables_fill(sqlite3 *db, const struct profile *profile, table_set wanted);
