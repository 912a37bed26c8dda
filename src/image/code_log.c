#include "image/code_log.h"

#include <search.h>

#define MAX_LOG_BYTES MIB(128)
// With malloc's overhead. There are at most two pieces for each entry.
#define BYTES_PER_PIECE 64
#define BYTES_PER_NAME 48

// One entry in the history of a piece. The layers form a tree, since the two halves of a piece
// that is split share their past. Layer 0 is the root, and has no entry.
struct code_layer {
	uint32_t entry, older, depth;
	// An older layer, chosen as in Myers's random-access stack, so that a search is
	// logarithmic.
	uint32_t jump;
};

// A range of addresses that all have the same history.
struct piece {
	uint64_t start, end;
	uint32_t layer;
};

static struct code_log emptied(const struct code_log *log)
{
	return (struct code_log){ log->before_trim, log->context, log->max_bytes,
				  .last_serial = log->last_serial };
}

void code_log_deinit(struct code_log *log)
{
	vector_free(&log->entries);
	vector_free(&log->layers);
	tdestroy(log->pieces, free);
	string_set_free(&log->names);
	*log = emptied(log);
}

// Pieces that overlap compare equal.
static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	return (a->start >= b->end) - (a->end <= b->start);
}

static struct piece *find_overlap(const struct code_log *log, uint64_t start, uint64_t end)
{
	struct piece **node = tfind(&(struct piece){ start, end }, &log->pieces, compare_pieces);
	return node ? *node : NULL;
}

static struct piece *piece_at(const struct code_log *log, uint64_t address)
{
	return address < UINT64_MAX ? find_overlap(log, address, address + 1) : NULL;
}

static struct piece *insert(struct code_log *log, struct piece piece)
{
	struct piece **node = must_allocate(
		tsearch(xmemdup(&piece, sizeof(piece)), &log->pieces, compare_pieces));
	return *node;
}

static void split_at(struct code_log *log, uint64_t address)
{
	struct piece *piece = piece_at(log, address);
	if (!piece || piece->start == address)
		return;
	struct piece rest = { address, piece->end, piece->layer };
	piece->end = address;
	insert(log, rest);
}

// The piece that starts at `start`. If there is a gap there, a new piece fills it, up to `end`.
static struct piece *piece_from(struct code_log *log, uint64_t start, uint64_t end)
{
	struct piece *piece = piece_at(log, start);
	if (piece)
		return piece;
	while ((piece = find_overlap(log, start, end)))
		end = piece->start;
	return insert(log, (struct piece){ start, end });
}

static void push_layer(struct code_log *log, struct piece *piece, uint32_t entry)
{
	const struct code_layer *older = vector_slot(&log->layers, piece->layer);
	const struct code_layer *jump = &log->layers.items[older->jump];
	bool is_merged =
		older->depth - jump->depth == jump->depth - log->layers.items[jump->jump].depth;
	vector_push(&log->layers, (struct code_layer){ entry, piece->layer, older->depth + 1,
						       is_merged ? jump->jump : piece->layer });
	piece->layer = log->layers.count - 1;
}

static uint32_t push_entry(struct code_log *log, struct code_entry entry)
{
	size_t names = log->names.strings.count;
	entry.name = entry.name ? string_set_intern(&log->names, entry.name) : NULL;
	if (entry.name && log->names.strings.count > names)
		log->name_bytes += BYTES_PER_NAME + strlen(entry.name);
	vector_push(&log->entries, entry);
	return log->entries.count - 1;
}

void code_log_add(struct code_log *log, struct code_entry entry)
{
	uint64_t end = entry.start + entry.size;
	if (end <= entry.start)
		return;
	entry.serial = ++log->last_serial ?: ++log->last_serial;
	uint32_t index = push_entry(log, entry);
	split_at(log, entry.start);
	split_at(log, end);
	for (uint64_t at = entry.start; at < end;) {
		struct piece *piece = piece_from(log, at, end);
		push_layer(log, piece, index);
		at = piece->end;
	}
}

void code_log_vacate_all(struct code_log *log, struct code_entry times)
{
	times.size = UINT64_MAX;
	code_log_trim(log);
	code_log_add(log, times);
}

static const struct code_entry *entry_of(const struct code_log *log, uint32_t layer)
{
	return layer ? &log->entries.items[log->layers.items[layer].entry] : NULL;
}

static bool is_later(const struct code_log *log, uint32_t layer, uint64_t time_ns)
{
	return layer && entry_of(log, layer)->written_ns > time_ns;
}

struct code_span code_log_find(const struct code_log *log, uint64_t address, uint64_t time_ns)
{
	const struct piece *piece = piece_at(log, address);
	uint32_t before = piece ? piece->layer : 0, after = 0;
	while (is_later(log, before, time_ns)) {
		const struct code_layer *layer = &log->layers.items[before];
		after = before;
		before = is_later(log, layer->jump, time_ns) ? layer->jump : layer->older;
	}
	return (struct code_span){ entry_of(log, before), entry_of(log, after) };
}

static size_t log_bytes(const struct code_log *log)
{
	return log->entries.count * (sizeof(struct code_entry) + 2 * BYTES_PER_PIECE) +
	       log->layers.count * sizeof(struct code_layer) + log->name_bytes;
}

struct compaction {
	const struct code_log *from;
	struct code_log to;
	uint32_t *copies; // by an entry's index in `from`: 1 plus its index in `to`, or 0
	struct piece *last; // in `to`
};

// It gets the pieces by rising address.
static void copy_piece(const void *node, VISIT visit, void *context)
{
	struct compaction *c = context;
	const struct piece *piece = *(struct piece *const *)node;
	const struct code_entry *entry = entry_of(c->from, piece->layer);
	if ((visit != postorder && visit != leaf) || !entry->name)
		return;
	if (c->last && c->last->end == piece->start &&
	    entry_of(&c->to, c->last->layer)->serial == entry->serial) {
		c->last->end = piece->end;
		return;
	}
	uint32_t *copy = &c->copies[entry - c->from->entries.items];
	*copy = *copy ?: 1 + push_entry(&c->to, *entry);
	c->last = insert(&c->to, (struct piece){ piece->start, piece->end });
	push_layer(&c->to, c->last, *copy - 1);
}

void code_log_trim(struct code_log *log)
{
	size_t max_bytes = log->max_bytes ?: MAX_LOG_BYTES;
	if (likely(log_bytes(log) < max_bytes))
		return;
	if (log->before_trim)
		log->before_trim(log->context);
	AUTO_FREE uint32_t *copies = xcalloc(log->entries.count + 1, sizeof(*copies));
	struct compaction c = { log, emptied(log), copies };
	twalk_r(log->pieces, copy_piece, &c);
	code_log_deinit(log);
	*log = c.to;
	if (log_bytes(log) > max_bytes / 4 * 3)
		code_log_deinit(log);
}
