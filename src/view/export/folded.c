// Folded stacks, as flamegraph.pl reads them: `comm;outermost;...;leaf SAMPLES`, in a stable order.
// A trace has calls or their nanoseconds in place of samples.
#include <inttypes.h>

#include "base/escape.h"
#include "profile/sum/tree.h"
#include "view/export/common.h"
#include "view/export/writer.h"

// The words that lines are made of, numbered in alphabetical order from 0. Names with the same text
// get one number, so that no two lines are alike.
struct vocabulary {
	struct string_set set;
	struct word {
		const char *text;
		uint32_t length;
		uint32_t id; // in the set
	} * words;
	uint32_t *of_function, *of_task;
};

static uint32_t add_word(struct string_set *set, struct buffer *scratch, const char *name,
			 const char *suffix)
{
	scratch->size = 0;
	escape_text(scratch, *name ? name : "[unnamed]");
	buffer_puts(scratch, suffix);
	buffer_text(scratch);
	// The format has no way to quote its separator.
	for (char *at = scratch->data; (at = strchr(at, ';'));)
		*at = ':';
	return string_set_add(set, scratch->data);
}

static int compare_words(const void *left, const void *right)
{
	return strcmp(((const struct word *)left)->text, ((const struct word *)right)->text);
}

static void vocabulary_init(struct vocabulary *v, const struct profile *profile)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	v->of_function = xcalloc(profile->functions.count, sizeof(*v->of_function));
	v->of_task = xcalloc(profile->tasks.count, sizeof(*v->of_task));
	for (size_t i = 0; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		bool in_kernel =
			profile->images.items[function->image].kind == CAPTURE_IMAGE_KERNEL;
		v->of_function[i] =
			add_word(&v->set, &scratch, function->name, in_kernel ? "_[k]" : "");
	}
	for (size_t i = 0; i < profile->tasks.count; i++)
		v->of_task[i] = add_word(&v->set, &scratch, profile->tasks.items[i].comm, "");

	size_t count = v->set.strings.count;
	v->words = xcalloc(count, sizeof(*v->words));
	for (size_t i = 0; i < count; i++) {
		const char *text = string_set_text(&v->set, i + 1);
		v->words[i] = (struct word){ text, strlen(text), i + 1 };
	}
	qsort(v->words, count, sizeof(*v->words), compare_words);
	AUTO_FREE uint32_t *rank = xcalloc(count + 1, sizeof(*rank));
	for (size_t i = 0; i < count; i++)
		rank[v->words[i].id] = i;
	for (size_t i = 0; i < profile->functions.count; i++)
		v->of_function[i] = rank[v->of_function[i]];
	for (size_t i = 0; i < profile->tasks.count; i++)
		v->of_task[i] = rank[v->of_task[i]];
}

static void vocabulary_deinit(struct vocabulary *v)
{
	string_set_free(&v->set);
	free(v->words);
	free(v->of_function);
	free(v->of_task);
}

struct line {
	uint64_t rank; // of the comm, then of the node
	uint32_t comm, node;
	uint64_t count;
};

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct line *)left)->rank, ((const struct line *)right)->rank);
}

// One line per entry that has a count, sorted. The caller frees them.
static struct line *sorted_lines(const struct profile *profile, const struct vocabulary *v,
				 const struct tree *tree, size_t *ret_count)
{
	size_t count;
	AUTO_FREE uint32_t *order = tree_order(tree, true, 0, &count);
	AUTO_FREE uint32_t *rank = xcalloc(tree->nodes.count, sizeof(*rank));
	for (size_t i = 0; i < count; i++)
		rank[order[i]] = i;

	struct line *lines = xcalloc(profile->entries.count + 1, sizeof(*lines));
	*ret_count = 0;
	vector_for_each(entry, &profile->entries) {
		if (!entry->sum.samples)
			continue;
		uint32_t comm = v->of_task[entry->task], node = tree->node_of_stack[entry->stack];
		uint64_t amount = profile_amount(profile, entry->sum);
		lines[(*ret_count)++] =
			(struct line){ key_pair(comm, rank[node]), comm, node, amount };
	}
	qsort(lines, *ret_count, sizeof(*lines), compare_lines);
	return lines;
}

// The tree leads from a leaf outwards, so the frames are measured and then written backwards.
static void put_line(struct buffer *out, const struct vocabulary *v, const struct tree *tree,
		     const struct line *line)
{
	const struct tree_node *nodes = tree->nodes.items;
	buffer_puts(out, v->words[line->comm].text);
	size_t size = 0;
	for (uint32_t node = line->node; node; node = nodes[node].parent)
		size += 1 + v->words[nodes[node].item].length;
	char *at = buffer_reserve(out, size) + size;
	for (uint32_t node = line->node; node; node = nodes[node].parent) {
		const struct word *word = &v->words[nodes[node].item];
		at -= word->length;
		memcpy(at, word->text, word->length);
		*--at = ';';
	}
	out->size += size;
	buffer_printf(out, " %" PRIu64 "\n", line->count);
}

struct error *folded_write(struct output *out, const struct profile *weighted, struct buffer *notes)
{
	AUTO(resampled_free) struct resampled resampled = resample(weighted, true);
	const struct profile *profile = &resampled.profile;
	AUTO(vocabulary_deinit) struct vocabulary v = { 0 };
	vocabulary_init(&v, profile);
	AUTO(tree_free)
	struct tree tree = tree_of_calls(profile, (struct tree_shape){ .items = v.of_function });
	size_t count;
	AUTO_FREE struct line *lines = sorted_lines(profile, &v, &tree, &count);
	for (size_t i = 0; i < count && output_drain(out); i++) {
		if (i + 1 < count && lines[i + 1].rank == lines[i].rank)
			lines[i + 1].count += lines[i].count;
		else
			put_line(&out->text, &v, &tree, &lines[i]);
	}
	export_note_weights(notes, &resampled);
	return NULL;
}
