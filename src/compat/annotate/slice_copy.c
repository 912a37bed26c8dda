#include "compat/annotate/slice_copy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/subset.h"
#include "compat/report/sample_filter.h"

#define PARTIAL "(samples chosen by oparchive)"

struct copier {
	const struct selection *selection;
	struct sample_filter *filter;
	struct key_map earlier; // the samples of an earlier copy, and whether the slice has each
	bool earlier_is_partial, has_chosen, has_unchosen;
};

static void copier_deinit(struct copier *copier)
{
	sample_filter_destroy(copier->filter);
	key_map_free(&copier->earlier);
}

static struct key key_of(const struct capture *capture, const struct capture_sample *sample)
{
	return (struct key){ capture->meta.monotonic_ns + sample->time_ns, sample->weight,
			     key_pair(capture->tasks.items[sample->task].tid, sample->event) };
}

// Returns false if the file is not a capture.
static bool read_earlier(struct copier *copier, int fd)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO(capture_cleanup) struct capture *capture = NULL;
	error_destroy(capture_open(path, &capture));
	for (struct capture_record record; capture && capture_next(capture, &record);) {
		if (record.kind == CAPTURE_SAMPLE)
			key_map_put(&copier->earlier, key_of(capture, &record.sample));
	}
	copier->earlier_is_partial = capture && string_equal(capture->meta.command, PARTIAL);
	return capture;
}

static bool has_event(const struct copier *copier, const char *name)
{
	vector_for_each(event, &copier->selection->events) {
		if (string_equal(event->recorded_name, name))
			return true;
	}
	return false;
}

static bool keeps_sample(struct copier *copier, const struct capture *capture,
			 const struct capture_sample *sample)
{
	bool is_chosen = has_event(copier, capture->events.items[sample->event].name) &&
			 sample_filter_passes(copier->filter, capture, sample);
	uint32_t *is_found = key_map_get(&copier->earlier, key_of(capture, sample));
	if (is_found)
		*is_found = true;
	copier->has_chosen |= is_chosen;
	copier->has_unchosen |= is_found && !is_chosen;
	return is_chosen || is_found;
}

static bool keeps(void *copier, const struct capture *capture, struct capture_record *record)
{
	switch (record->kind) {
	case CAPTURE_SAMPLE:
		return keeps_sample(copier, capture, &record->sample);
	case CAPTURE_META:
		record->meta.command = PARTIAL;
		return true;
	case CAPTURE_EVENT:
		record->event.branch_filter = 0;
		return true;
	case CAPTURE_NOTE:
		record->note.text =
			"the notes of this recording are not in the archive, since they "
			"may name other programs";
		return true;
	case CAPTURE_SETTING:
		return !string_equal(record->setting.name, OP_KEY_IMAGES);
	case CAPTURE_LOSS:
	case CAPTURE_TALLY:
	case CAPTURE_UNSEEN:
	case CAPTURE_END:
		return true;
	default:
		return false;
	}
}

static bool has_all_earlier(const struct copier *copier)
{
	map_for_each(slot, &copier->earlier) {
		if (!map_value(&copier->earlier, slot))
			return false;
	}
	return true;
}

static struct error *write_subset(struct copier *copier, const char *path, struct buffer *ret)
{
	AUTO(capture_cleanup) struct capture *capture = NULL;
	TRY(capture_open_to_replay(path, &capture));
	AUTO_CLOSE int fd = memfd_create("slice", MFD_CLOEXEC);
	if (fd < 0)
		return error_create(errno, NULL, "cannot copy %s: %m", path);
	AUTO(capture_writer_cleanup)
	struct capture_writer *writer = capture_writer_create(fd, "the copy of a slice");
	TRY(capture_write_subset(capture, keeps, copier, writer));
	if (copier->has_chosen && lseek(fd, 0, SEEK_SET) == 0)
		file_read_fd(fd, ret);
	return NULL;
}

static bool chooses_samples(const struct selection *selection, const struct op_setup *setup)
{
	for (size_t tag = 0; tag < TAG_LIMIT; tag++) {
		if (selection->specification->terms[tag].count && tag != TAG_SESSION &&
		    tag != TAG_SESSION_EXCLUDE && tag != TAG_ARCHIVE)
			return true;
	}
	return selection->options->excludes_dependent || setup->images;
}

struct error *slice_copy_make(const struct selection *selection, size_t index, int earlier_fd,
			      struct slice_copy *ret)
{
	*ret = (struct slice_copy){ 0 };
	const struct selected_slice *slice = &selection->slices.items[index];
	AUTO(copier_deinit)
	struct copier copier = { selection, sample_filter_create(selection, &slice->setup) };
	bool has_earlier = earlier_fd >= 0 && read_earlier(&copier, earlier_fd);
	bool is_partial = chooses_samples(selection, &slice->setup);
	if (is_partial || copier.earlier_is_partial) {
		TRY(write_subset(&copier, slice->path, &ret->bytes));
		ret->includes_earlier = has_earlier && has_all_earlier(&copier);
		ret->has_unchosen = copier.has_unchosen;
	}

	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, slice->path, 0);
	if (!is_partial)
		ret->bytes.size = 0;
	int result = fd < 0 ? fd : is_partial ? 0 : file_read_fd(fd, &ret->bytes);
	struct stat st;
	if (result < 0 || fstat(fd, &st) < 0)
		return error_create(result < 0 ? -result : errno, NULL, "cannot read %s: %m",
				    slice->path);
	ret->modified_ns = timespec_ns(st.st_mtim);
	return NULL;
}
