// The columns of a report: one for each event, and for each CPU or thread that was recorded
// separately and is not merged. They borrow from their selections.
#pragma once

#include "compat/report/selection.h"

#define COLUMN_ALL UINT32_MAX // not separated

enum axis {
	AXIS_EVENT,
	AXIS_TID,
	AXIS_TGID, // only where threads are merged
	AXIS_CPU,
	AXIS_LIMIT,
};

struct op_column {
	uint32_t at[AXIS_LIMIT]; // the event is an index
	unsigned sides; // a bit for each profile of a difference that has samples here
};

// Set `merge`, and zero the rest.
struct op_columns {
	unsigned merge; // enum merge_axis
	struct op_column *items; // a VECTOR
	size_t count, capacity;
	bool vary[AXIS_LIMIT];
	VECTOR(struct op_label) events;
	struct id_map event_indexes; // by the address of a selected event
	struct key_map numbers; // an index plus one
};

// Finds the columns of one selection, or of the two of a difference, which must have the same
// columns.
MUST_USE struct error *columns_find(struct op_columns *columns, const struct selection *selections,
				    size_t count);
void columns_deinit(struct op_columns *columns);

uint32_t column_of(const struct op_columns *columns, const struct selected_event *event,
		   size_t entry);

// Text has room for only one axis along which the columns vary.
MUST_USE struct error *columns_check_one_axis(const struct op_columns *columns);

// The lines above a text report.
void columns_put_header(struct buffer *out, const struct op_columns *columns,
			const struct op_cpu *cpu);
// "TIMER:0", "cpu:3". The caller frees it.
char *column_title(const struct op_columns *columns, size_t column);
