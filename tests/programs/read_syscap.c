// Prints a Sysprof capture as libsysprof-capture reads it: a line for each frame, with tabs between
// fields. A sample's addresses are printed as their names in the jitmap.
#include <assert.h>
#include <stdio.h>
#include <string.h>
#if __has_include(<sysprof-6/sysprof-capture.h>)
#include <sysprof-6/sysprof-capture.h>
#else
#include <sysprof-4/sysprof-capture.h>
#endif

static const char *names[1 << 16];

static const char **name_of(SysprofCaptureAddress address)
{
	assert(address - SYSPROF_CAPTURE_JITMAP_MARK < sizeof(names) / sizeof(*names));
	return &names[address - SYSPROF_CAPTURE_JITMAP_MARK];
}

static void learn_names(const SysprofCaptureJitmap *jitmap)
{
	SysprofCaptureJitmapIter iter;
	SysprofCaptureAddress address;
	sysprof_capture_jitmap_iter_init(&iter, jitmap);
	for (const char *name; sysprof_capture_jitmap_iter_next(&iter, &address, &name);)
		*name_of(address) = strdup(name);
}

static void print_sample(const SysprofCaptureSample *sample)
{
	SysprofAddressContext context;
	assert(sysprof_address_is_context_switch(sample->addrs[0], &context));
	assert(context == SYSPROF_ADDRESS_CONTEXT_USER);
	printf("sample\t%" PRId64 "\t%d", sample->frame.time, sample->tid);
	for (unsigned i = sample->n_addrs; --i;)
		printf("\t%s", *name_of(sample->addrs[i]));
	putchar('\n');
}

// A frame that the library refuses is NULL, and so a crash.
static void print_frame(SysprofCaptureReader *reader, SysprofCaptureFrameType type)
{
	if (type == SYSPROF_CAPTURE_FRAME_JITMAP) {
		learn_names(sysprof_capture_reader_read_jitmap(reader));
	} else if (type == SYSPROF_CAPTURE_FRAME_SAMPLE) {
		print_sample(sysprof_capture_reader_read_sample(reader));
	} else if (type == SYSPROF_CAPTURE_FRAME_PROCESS) {
		const SysprofCaptureProcess *process = sysprof_capture_reader_read_process(reader);
		printf("process\t%d\t%s\n", process->frame.pid, process->cmdline);
	} else if (type == SYSPROF_CAPTURE_FRAME_MARK) {
		const SysprofCaptureMark *mark = sysprof_capture_reader_read_mark(reader);
		printf("mark\t%" PRId64 "\t%" PRId64 "\t%s\n", mark->frame.time, mark->duration,
		       mark->name);
	} else {
		const SysprofCaptureLog *log = sysprof_capture_reader_read_log(reader);
		printf("log\t%s\t%s\n", log->domain, log->message);
	}
}

int main(int argc, char **argv)
{
	SysprofCaptureReader *reader = sysprof_capture_reader_new(argv[argc - 1]);
	assert(reader);
	printf("date\t%s\n", sysprof_capture_reader_get_time(reader));
	for (SysprofCaptureFrameType type; sysprof_capture_reader_peek_type(reader, &type);)
		print_frame(reader, type);
}
