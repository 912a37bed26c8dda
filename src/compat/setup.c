#include "compat/setup.h"

const char *const op_separation_keys[] = { "SEPARATE_LIB", "SEPARATE_KERNEL", "SEPARATE_THREAD",
					   "SEPARATE_CPU" };

static unsigned long number(const char *text)
{
	return text ? strtoul(text, NULL, 10) : 0;
}

static const char *unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}

struct op_setup op_setup_read(op_setting_getter *get, const void *context)
{
	struct op_setup setup = {
		.callgraph = number(get(context, OP_KEY_CALLGRAPH)),
		.vmlinux = unless_empty(get(context, OP_KEY_VMLINUX)),
		.images = unless_empty(get(context, OP_KEY_IMAGES)),
	};
	for (size_t bit = 0; bit < ARRAY_LEN(op_separation_keys); bit++)
		setup.separate |= !!number(get(context, op_separation_keys[bit])) << bit;
	size_t count = number(get(context, OP_KEY_EVENT_COUNT));
	for (size_t i = 0; i < MIN(count, OP_MOST_EVENTS); i++) {
		AUTO_FREE char *name = xasprintf(OP_KEY_EVENT "%zu", i);
		const char *event = unless_empty(get(context, name));
		if (event)
			setup.events[setup.event_count++] = event;
	}
	return setup;
}

void op_setup_write(const struct op_setup *setup, struct settings_file *settings)
{
	for (size_t i = 0; i < setup->event_count; i++) {
		AUTO_FREE char *name = xasprintf(OP_KEY_EVENT "%zu", i);
		settings_set(settings, name, setup->events[i]);
	}
	settings_set_number(settings, OP_KEY_EVENT_COUNT, setup->event_count);
	for (size_t bit = 0; bit < ARRAY_LEN(op_separation_keys); bit++)
		settings_set_number(settings, op_separation_keys[bit], setup->separate >> bit & 1);
	settings_set(settings, OP_KEY_VMLINUX, setup->vmlinux ?: "");
	settings_set(settings, OP_KEY_IMAGES, setup->images ?: "");
	settings_set_number(settings, OP_KEY_CALLGRAPH, setup->callgraph);
}

static const char *get_from_capture(const void *capture, const char *name)
{
	return capture_setting(capture, name);
}

struct op_setup op_setup_of(const struct capture *capture)
{
	if (!capture_setting(capture, OP_KEY_EVENT_COUNT))
		return (struct op_setup){ .separate = OP_SEPARATE_LIB | OP_SEPARATE_KERNEL };
	return op_setup_read(get_from_capture, capture);
}
