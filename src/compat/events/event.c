#include "compat/events/event.h"

#include <ctype.h>
#include <inttypes.h>

#include "engine/perf/probe.h"
#include "run/modes/sampling.h"

#define SEE_LIST "`ophelp` lists the events and their masks"
#define L2_STATES 0x0f
#define L2_INVALID_STATE 0x01
#define L2_ALL_MISSES 0xf1
#define L2_ALL_REQUESTS 0xff

static bool parse_number(const char *text, uint64_t most, uint64_t *ret)
{
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, 0);
	return isdigit((unsigned char)*text) && !*end && !errno && *ret <= most;
}

static struct error *parse_count(struct op_spec *spec, const char *text)
{
	const struct op_event *event = spec->event;
	if (event->kind == OP_EVENT_TIMER) {
		if (!text || parse_number(text, SAMPLING_MOST_HZ, &spec->count))
			return NULL;
		return error_create(EINVAL, "it is in samples a second, up to 100000",
				    "Invalid count for event %s", event->name);
	}
	if (!text || !parse_number(text, INT64_MAX, &spec->count))
		return error_create(EINVAL, "write NAME:COUNT, with the events for each sample",
				    "Invalid count for event %s", event->name);
	if (spec->count < event->min_count)
		return error_create(ERANGE, NULL,
				    "Count %" PRIu64 " for event %s is below the minimum %u",
				    spec->count, event->name, event->min_count);
	return NULL;
}

static struct error *parse_mask(struct op_spec *spec, const char *text)
{
	const struct op_event *event = spec->event;
	spec->has_mask = true;
	for (const struct op_mask *mask = event->masks; mask && mask->description; mask++) {
		if (mask->name && !strcasecmp(mask->name, text)) {
			spec->mask = mask->value;
			return NULL;
		}
	}
	uint64_t value;
	if (!parse_number(text, UINT32_MAX, &value))
		return error_create(EINVAL, SEE_LIST, "Invalid unit mask %s for event %s", text,
				    event->name);
	if (!event->masks && (!value || value == event->default_mask))
		return NULL;
	if (!event->masks || value > UINT8_MAX || !(value & L2_STATES))
		return error_create(EINVAL, SEE_LIST,
				    "Invalid unit mask 0x%" PRIx64 " for event %s", value,
				    event->name);
	spec->mask = value;
	return NULL;
}

static bool parse_flag(const char *text, bool *ret)
{
	uint64_t value = 1;
	bool is_valid = !text || parse_number(text, 1, &value);
	*ret = value;
	return is_valid;
}

static struct error *parse_modes(struct op_spec *spec, char *fields)
{
	spec->has_modes = fields;
	const char *kernel = strsep(&fields, ":");
	if (!parse_flag(kernel, &spec->kernel) || !parse_flag(fields, &spec->user))
		return error_create(EINVAL, "the last two fields, KERNEL and USER, are 0 or 1",
				    "Invalid modes for event %s", spec->event->name);
	if (!spec->kernel && !spec->user)
		return error_create(EINVAL, "set KERNEL or USER to 1",
				    "Event %s would count nothing", spec->event->name);
	return NULL;
}

struct error *op_spec_parse(const char *text, enum op_syntax syntax, struct op_spec *ret)
{
	if (string_equal(text, "default"))
		text = syntax == OP_WITH_COUNT ? OP_DEFAULT_EVENT : op_events[0].name;
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = copy, *name = strsep(&rest, ":");
	struct op_spec spec = { op_event_find(name) };
	if (!spec.event)
		return error_create(ENOENT, SEE_LIST, "Cannot find event %s", name);
	spec.mask = spec.event->default_mask;
	if (syntax == OP_WITH_COUNT)
		TRY(parse_count(&spec, strsep(&rest, ":")));
	if (rest)
		TRY(parse_mask(&spec, strsep(&rest, ":")));
	TRY(parse_modes(&spec, rest));
	*ret = spec;
	return NULL;
}

struct error *op_specs_parse(const struct op_setup *setup, enum op_syntax syntax,
			     struct op_spec ret[OP_MOST_EVENTS], size_t *ret_count)
{
	*ret_count = MAX(setup->event_count, 1);
	for (size_t i = 0; i < *ret_count; i++)
		TRY(op_spec_parse(setup->event_count ? setup->events[i] : "default", syntax,
				  &ret[i]));
	return NULL;
}

char *op_spec_format(const struct op_spec *spec)
{
	if (spec->event->kind == OP_EVENT_TIMER && !spec->count && spec->kernel && spec->user)
		return xstrdup(spec->event->name);
	return xasprintf("%s:%" PRIu64 ":%#x:%d:%d", spec->event->name, spec->count, spec->mask,
			 spec->kernel, spec->user);
}

// A mask means something else on each model, so only those for misses and for all requests reach
// the L2 event of a CPU that we know. The rest are read as Core 2's.
static const char *l2_event(uint32_t mask, const struct op_cpu *cpu)
{
	if (cpu->l2_miss_mask && mask == L2_ALL_REQUESTS)
		return "rff24";
	if (cpu->l2_miss_mask && (mask == L2_ALL_MISSES || mask == cpu->l2_miss_mask))
		return cpu->l2_miss_mask == OP_NEHALEM_L2_MISS ? "raa24" : "r3f24";
	return (mask & L2_STATES) == L2_INVALID_STATE ? "cache-misses" : "cache-references";
}

struct error *op_spec_add_native(const struct op_spec *spec, const struct op_cpu *cpu,
				 struct event_specs *natives)
{
	const struct op_event *event = spec->event;
	const char *name = event->kind == OP_EVENT_L2 ? l2_event(spec->mask, cpu) : event->native;
	AUTO_FREE char *text = xasprintf("%s%s", name,
					 !spec->kernel ? ":u" :
					 !spec->user   ? ":k" :
							 "");
	AUTO(pmus_free) struct pmus pmus = pmus_read(PMU_FOLDER);
	size_t before = natives->count;
	TRY(event_specs_add(natives, &pmus, text));
	if (natives->count == before)
		return error_create(EEXIST, NULL, "All events must be distinct.");
	return NULL;
}

struct error *op_event_refusal(const struct op_event *event, struct error *refusal)
{
	AUTO(error_cleanup) struct error *cause = refusal;
	bool is_absent = cause->code == ENOENT || cause->code == ENODEV || cause->code == ETIME;
	return error_create(cause->code,
			    is_absent ? "`ophelp` shows which events work here" : cause->remedy,
			    "%s %s", event->name, cause->cause);
}

struct error *op_native_probe(const struct op_event *event, const struct event_spec *native,
			      bool sampling)
{
	AUTO(error_cleanup) struct error *denial = probe_access();
	if (denial)
		return error_create(denial->code, denial->remedy, "%s is out of reach, as %s",
				    event->name, denial->cause);
	uint64_t count = 0;
	struct error *refusal = probe_event(native, sampling, &count);
	// Some virtual machines have counters that open, run and stay at 0.
	if (!refusal && !count && event_spec_is_cycles(native))
		refusal = error_create(ETIME, NULL, "opens but never counts");
	return refusal ? op_event_refusal(event, refusal) : NULL;
}

struct error *op_event_probe(const struct op_event *event, bool sampling)
{
	if (event->kind == OP_EVENT_TIMER) // even without perf events, there is the ptrace timer
		return NULL;
	struct op_spec spec = { event, .mask = event->default_mask, .kernel = true, .user = true };
	AUTO(event_specs_free) struct event_specs natives = { 0 };
	TRY(op_spec_add_native(&spec, &(struct op_cpu){ 0 }, &natives));
	return op_native_probe(event, natives.items, sampling);
}
