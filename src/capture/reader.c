#include "capture/reader.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/input_budget.h"
#include "base/inputs.h"
#include "capture/container.h"
#include "capture/footprint.h"
#include "capture/schema.h"

// Four times what sonde writes. Views take quadratic time in the length of an inline chain.
#define MAX_PLACES_PER_FRAME 256

struct capture_decoder {
	int fd; // owned
	struct container_input input;
	struct reader block; // what is left of it
	struct schema_state state;
	VECTOR(char *) strings;
	struct footprint footprint;
	uint64_t budget; // the memory limit that the bytes before this block give
	bool finished;
	off_t start; // where the capture starts in its file
	bool is_replay;
	uint32_t known[CAPTURE_KIND_LIMIT]; // for a replay: the first pass's counts
};

static bool finish(struct capture *capture, struct error *damage)
{
	bool has_end = capture->decoder->state.count[CAPTURE_END];
	if (!has_end && capture->was_growing && (!damage || damage->code == ENODATA) &&
	    capture->decoder->state.count[CAPTURE_META])
		error_destroy(TAKE(damage));
	else if (!damage && !has_end)
		damage = error_create(ENODATA, "let the recording finish, or record again",
				      "%s is cut short, or is still being written", capture->name);
	error_destroy(capture->damage); // that of the first pass, in a replay
	capture->damage = damage;
	capture_tables_settle(capture);
	capture->decoder->finished = true;
	return false;
}

static bool malformed(struct capture *capture)
{
	return finish(capture,
		      error_create(EBADMSG, "record again",
				   "%s has a malformed record in the block at byte %" PRIu64,
				   capture->name, capture->decoder->input.block_offset));
}

void capture_reject(struct capture *capture)
{
	malformed(capture);
}

static bool data_after_end(struct capture *capture)
{
	return finish(capture,
		      error_create(EBADMSG, "name captures one by one, without joining them",
				   "%s goes on after the end of its first capture", capture->name));
}

static bool is_within_limits(struct capture *capture)
{
	const struct capture_decoder *decoder = capture->decoder;
	if (unlikely(decoder->footprint.bytes > decoder->budget))
		return finish(capture, input_budget_error(capture->name, decoder->budget));
	if (unlikely(decoder->footprint.longest_chain > MAX_PLACES_PER_FRAME))
		return finish(capture,
			      error_create(EFBIG, "record again",
					   "%s has more than %d functions inlined at one address",
					   capture->name, MAX_PLACES_PER_FRAME - 1));
	return true;
}

void capture_charge_memory(struct capture *capture, uint64_t bytes)
{
	capture->decoder->footprint.bytes += bytes;
	is_within_limits(capture);
}

uint64_t capture_budget(const struct capture *capture)
{
	return capture->decoder ? capture->decoder->budget : UINT64_MAX;
}

struct error *capture_take_refusal(struct capture *capture)
{
	return capture->damage && capture->damage->code == EFBIG ? TAKE(capture->damage) : NULL;
}

// Adds a record of the first pass to the footprint. Most are samples, which usually take none.
static bool charge_record(struct capture *capture, const struct capture_record *record, size_t size)
{
	struct footprint *footprint = &capture->decoder->footprint;
	if (record->kind == CAPTURE_SAMPLE && !capture->keeps_timeline)
		return true;
	if (record->kind == CAPTURE_STRING)
		footprint_add_string(footprint, size);
	else
		footprint_add(footprint, record, capture->keeps_timeline);
	return is_within_limits(capture);
}

static bool fill_block(struct capture *capture)
{
	struct capture_decoder *decoder = capture->decoder;
	while (!decoder->block.left) {
		struct span block;
		struct error *err = container_next_block(&decoder->input, &block);
		if (err || !block.data)
			return finish(capture, err);
		decoder->block = reader_at(block, 0);
		decoder->budget = input_budget_for(decoder->input.block_offset);
	}
	return true;
}

// Decodes the next record other than a string, skipping kinds from later versions.
static bool decode_record(struct capture *capture, struct capture_record *ret)
{
	struct capture_decoder *decoder = capture->decoder;
	while (!decoder->finished && fill_block(capture)) {
		uint64_t kind = reader_uleb(&decoder->block);
		struct reader payload = reader_slice(&decoder->block, reader_uleb(&decoder->block));
		if (payload.overrun)
			return malformed(capture);
		// The ids of a second capture would be mistaken for those of the first.
		if (decoder->state.count[CAPTURE_END] ||
		    (kind == CAPTURE_META && decoder->state.count[CAPTURE_META]))
			return data_after_end(capture);
		if (!kind || kind >= CAPTURE_KIND_LIMIT)
			continue;
		if (decoder->is_replay && decoder->state.count[kind] == decoder->known[kind]) {
			decoder->finished = true;
			return false;
		}
		ret->kind = kind;
		if (kind == CAPTURE_STRING && !decoder->is_replay)
			vector_push(&decoder->strings,
				    xstrndup((const char *)payload.pos ?: "", payload.left));
		else if (!schema_decode(&decoder->state, decoder->strings.items,
					(struct span){ payload.pos, payload.left }, ret))
			return malformed(capture);
		if (!decoder->is_replay && !charge_record(capture, ret, payload.left))
			return false;
		decoder->state.count[kind]++;
		if (kind != CAPTURE_STRING)
			return true;
	}
	return false;
}

bool capture_next(struct capture *capture, struct capture_record *ret)
{
	while (decode_record(capture, ret)) {
		if (capture->decoder->is_replay || capture_absorb(capture, ret))
			return true;
	}
	return false;
}

bool capture_next_skipping_mappings(struct capture *capture, struct capture_record *ret)
{
	while (capture_next(capture, ret)) {
		if (ret->kind != CAPTURE_MAPPING)
			return true;
	}
	return false;
}

static struct capture *capture_create(int fd, const char *name)
{
	struct capture *capture = xcalloc(1, sizeof(*capture));
	capture->name = xstrdup(name);
	capture->decoder = xmalloc(sizeof(*capture->decoder));
	*capture->decoder = (struct capture_decoder){ .fd = fd, .state = SCHEMA_STATE_INIT };
	vector_resize(&capture->decoder->strings, 1);
	capture_tables_init(capture);
	return capture;
}

static const char *open_remedy(int code)
{
	if (code == ENOENT || code == ENOTDIR || code == ELOOP || code == ENAMETOOLONG)
		return "name an existing capture, or make one with `sonde record -- COMMAND`";
	return code == EACCES ? "captures are private: read it as its owner, or use chmod" : NULL;
}

// Takes `fd`, a file that holds the capture from its first byte.
static void switch_file(struct capture_decoder *decoder, int fd)
{
	close(decoder->fd);
	decoder->fd = fd;
	decoder->start = lseek(fd, 0, SEEK_SET);
}

static struct error *spool(struct capture *capture)
{
	int copy = file_spool(capture->decoder->fd, NULL, 0);
	if (copy < 0)
		return error_create(-copy,
				    "set TMPDIR to a folder with room, or save the capture first",
				    "cannot make a temporary copy of %s: %m", capture->name);
	switch_file(capture->decoder, copy);
	return NULL;
}

static capture_converter *converter;

void capture_convert_with(capture_converter *convert)
{
	converter = convert;
}

static struct error *read_header(struct capture *capture)
{
	struct capture_decoder *decoder = capture->decoder;
	struct container_input *input = &decoder->input;
	struct error *err =
		container_input_init(input, decoder->fd, capture->name, &capture->version);
	if (!err || err->code != EMEDIUMTYPE || !converter)
		return err;
	error_destroy(err);
	int converted;
	struct span start = { (uint8_t *)input->pending.data, input->pending.size };
	TRY(converter(decoder->fd, start, capture->name, &converted));
	switch_file(decoder, converted);
	container_input_deinit(input);
	return container_input_init(input, decoder->fd, capture->name, &capture->version);
}

static struct error *open_capture(const char *path, bool to_replay, struct capture **ret)
{
	bool is_stdin = string_equal(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
			    open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_create(errno, open_remedy(errno), "cannot open %s: %m", path);
	AUTO(capture_cleanup)
	struct capture *capture = capture_create(fd, is_stdin ? "standard input" : path);
	if (isatty(fd))
		return error_create(ENOTTY, "pipe a capture in, or name a file",
				    "%s is a terminal, not a capture", capture->name);
	inputs_add(fd);
	capture->was_growing = file_is_locked(fd);
	capture->decoder->start = lseek(fd, 0, SEEK_CUR);
	if (to_replay && capture->decoder->start < 0)
		TRY(spool(capture));
	TRY(read_header(capture));

	struct capture_record first;
	if (decode_record(capture, &first) && first.kind != CAPTURE_META)
		malformed(capture);
	if (capture->decoder->finished)
		return TAKE(capture->damage);
	capture_absorb(capture, &first);
	*ret = TAKE(capture);
	return NULL;
}

bool capture_is_at(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	if (fd < 0)
		return false;
	AUTO(container_input_deinit) struct container_input input;
	uint32_t version;
	AUTO(error_cleanup) struct error *err = container_input_init(&input, fd, path, &version);
	return !err || err->code == EMEDIUMTYPE || err->code == ENOTSUP || err->code == EBADMSG;
}

struct error *capture_open(const char *path, struct capture **ret)
{
	return open_capture(path, false, ret);
}

struct error *capture_open_to_replay(const char *path, struct capture **ret)
{
	return open_capture(path, true, ret);
}

int capture_descriptor(const struct capture *capture)
{
	return capture->decoder->fd;
}

struct error *capture_replay(struct capture *capture)
{
	struct capture_decoder *decoder = capture->decoder;
	container_input_deinit(&decoder->input);
	if (lseek(decoder->fd, decoder->start, SEEK_SET) < 0)
		return error_create(errno, NULL, "cannot read %s again: %m", capture->name);
	memcpy(decoder->known, decoder->state.count, sizeof(decoder->known));
	decoder->state = SCHEMA_STATE_INIT;
	decoder->block = (struct reader){ 0 };
	decoder->finished = false;
	decoder->is_replay = true;
	return container_input_init(&decoder->input, decoder->fd, capture->name, &capture->version);
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	struct capture_decoder *decoder = capture->decoder;
	container_input_deinit(&decoder->input);
	close(decoder->fd);
	vector_for_each(text, &decoder->strings)
		free(*text);
	vector_free(&decoder->strings);
	footprint_deinit(&decoder->footprint);
	free(decoder);
	capture_tables_deinit(capture);
	error_destroy(capture->damage);
	free(capture->name);
	free(capture);
}
