#include "view/export/format.h"

#include <fnmatch.h>

#include "view/export/gmon.h"

// clang-format off
const struct export_format export_formats[] = {
	{ "folded", "A line per stack, for flamegraph.pl and inferno",
	  { "*.folded", "*.collapsed" }, 0, folded_write },
	{ "svg", "An interactive flame graph, for a browser",
	  { "*.svg" }, 0, svg_write },
	{ "html", "The page of `sonde view`",
	  { "*.html", "*.htm" }, FORMAT_PAGE },
	{ "pprof", "For go tool pprof",
	  { "*.pprof", "*.pb.gz", "*.pprof.gz" }, FORMAT_MAPPINGS | FORMAT_BINARY, pprof_write },
	{ "speedscope", "Each thread in time, for speedscope",
	  { "*.speedscope.json", "*.speedscope" }, FORMAT_TIMELINE, speedscope_write },
	{ "firefox", "Each thread in time, for the Firefox Profiler",
	  { "*.firefox.json", "*.gecko.json" }, FORMAT_TIMELINE, firefox_write },
	{ "perfetto", "A timeline of samples, system calls or exact calls",
	  { "*.pftrace", "*.perfetto-trace", "*.perfetto" }, FORMAT_TIMELINE | FORMAT_BINARY,
	  perfetto_write, .write_in_order = perfetto_write_calls },
	{ "callgrind", "Costs and calls by line and address, for KCachegrind",
	  { "callgrind.out*", "*.callgrind" }, FORMAT_PER_INSTRUCTION, callgrind_write },
	{ "gmon", "One program's histogram and calls, for gprof",
	  { "gmon.out*", "*.gmon" }, FORMAT_PER_INSTRUCTION | FORMAT_MACHINE_CODE | FORMAT_BINARY,
	  gmon_write },
	{ "sysprof", "For Sysprof",
	  { "*.syscap" }, FORMAT_TIMELINE | FORMAT_BINARY, sysprof_write },
	{ "perf-script", "The text of perf script, for the tools that read it",
	  { "*.perf-script" }, FORMAT_TIMELINE, perf_script_write },
	{ "sqlite", "A database, with views for the usual questions",
	  { "*.sqlite", "*.sqlite3", "*.db" }, FORMAT_TIMELINE | FORMAT_WAKERS | FORMAT_BINARY,
	  sqlite_write },
	{ "brstack", "Stacks of branches, for llvm-profgen and clang",
	  { "*.brstack" }, .write_branches = brstack_write },
	{ "bolt", "Counts of one file's branches, for perf2bolt --pa",
	  { "*.bolt" }, .write_branches = bolt_write },
};
// clang-format on

const size_t export_format_count = ARRAY_LEN(export_formats);

// An extension overrides a prefix, so callgrind.out.svg is an SVG file.
const struct export_format *export_format_of_path(const char *path)
{
	const struct export_format *found = NULL;
	array_for_each(format, export_formats) {
		array_for_each(glob, format->file_names) {
			if (*glob && (!found || **glob == '*') &&
			    fnmatch(*glob, base_name(path), FNM_CASEFOLD) == 0)
				found = format;
		}
	}
	return found;
}
