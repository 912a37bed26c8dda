#include "profile/diff/match_names.h"

#include "profile/languages.h"
#include <ctype.h>

#include "base/function_name.h"

#define SEVERAL UINT32_MAX

// A JIT's names may hold folders, line numbers, addresses and marks for the tier of compilation, as
// in "JS:*hot /app/hot.js:3:14" and "Hot$$Lambda$1/0x00007f10.run".
static void put_generated_name(struct buffer *out, const char *name)
{
	for (const char *at = name; *at;) {
		bool starts_word = at == name || strchr(" :", at[-1]);
		if (starts_word && *at == '/')
			at = memrchr(at, '/', strcspn(at, " ")) + 1;
		else if (starts_word && at > name && at[-1] == ':' && strchr("*~^+", *at))
			at++;
		else if (*at == ':' && isdigit((uint8_t)at[1]))
			at += 1 + strspn(at + 1, "0123456789");
		else if (starts_with(at, "/0x"))
			at += 3 + strspn(at + 3, "0123456789abcdef");
		else
			buffer_putc(out, *at++);
	}
}

// Java's generated classes have a serial number and an address in their names, as in
// "Shop$$Lambda$14/0x00007f10.apply".
static void put_java_name(struct buffer *out, const char *name)
{
	static const char lambda[] = "$$Lambda";
	for (const char *at = name; *at;) {
		if (starts_with(at, lambda)) {
			buffer_puts(out, lambda);
			at += strlen(lambda);
			at += strspn(at, "$0123456789");
		} else if (strchr("/.+", *at) && starts_with(at + 1, "0x")) {
			at += 3 + strspn(at + 3, "0123456789abcdef");
		} else {
			buffer_putc(out, *at++);
		}
	}
}

static void put_stable_name(struct buffer *out, const struct profile *profile, uint32_t function,
			    match_stem_finder *stem_length)
{
	const char *name = profile->functions.items[function].name;
	const char *language = profile->functions.items[function].language;
	const char *clone = strstr(name, " [clone ");
	if (profile->images.items[profile->functions.items[function].image].kind ==
	    CAPTURE_IMAGE_ANONYMOUS)
		put_generated_name(out, name);
	else if (language_find(language)->id == LANGUAGE_JAVA)
		put_java_name(out, name);
	else if (language || profile_is_stub(profile, function))
		buffer_puts(out, name);
	else
		buffer_put(out, name, clone ? (size_t)(clone - name) : stem_length(name));
}

static uint32_t *stable_names(const struct profile *profile, match_stem_finder *stem_length,
			      struct string_set *strings)
{
	AUTO_BUFFER struct buffer name = { 0 };
	uint32_t *names = xcalloc(profile->functions.count, sizeof(*names));
	for (size_t i = 1; i < profile->functions.count; i++) {
		if (!profile->functions.items[i].mangled)
			continue;
		name.size = 0;
		put_stable_name(&name, profile, i, stem_length);
		names[i] = string_set_add(strings, buffer_text(&name));
	}
	return names;
}

// A function's file, and its name without scopes and parameters.
static uint64_t bare_key(struct string_set *strings, const struct profile_function *function)
{
	AUTO_BUFFER struct buffer bare = { 0 };
	name_collapse(&bare, function->name, "<(", NULL);
	const char *colon = strrchr(buffer_text(&bare), ':');
	uint32_t file = string_set_add(strings, base_name(function->file));
	return key_pair(file, string_set_add(strings, colon ? colon + 1 : bare.data));
}

// GCC gives a static C++ function no mangled name where it is inlined, so "db::scan(int)" becomes
// "scan". This matches such a name to a full name on the other side, if only one in its file fits
// and neither side has both names. `sides` has, by name, a bit for each side that has it.
static void complete_names(const struct profile *const profiles[SIDES], enum side side,
			   const uint8_t *sides, struct string_set *strings, uint32_t *names[SIDES])
{
	AUTO(id_map_free) struct id_map full_names = { 0 };
	for (size_t i = 1; i < profiles[!side]->functions.count; i++) {
		const struct profile_function *f = &profiles[!side]->functions.items[i];
		uint32_t name = names[!side][i];
		if (!f->file || !name || f->name == f->mangled || sides[name] & 1 << side)
			continue;
		uint32_t *full = id_map_put(&full_names, bare_key(strings, f));
		*full = *full && *full != name ? SEVERAL : name;
	}
	for (size_t i = 1; i < profiles[side]->functions.count; i++) {
		const struct profile_function *f = &profiles[side]->functions.items[i];
		if (!f->file || f->language || f->start || f->name != f->mangled ||
		    sides[names[side][i]] != 1 << side)
			continue;
		const uint32_t *full = id_map_get(&full_names, bare_key(strings, f));
		if (full && *full != SEVERAL)
			names[side][i] = *full;
	}
}

void match_find_names(const struct profile *const profiles[SIDES], match_stem_finder *stem_length,
		      struct string_set *strings, uint32_t *ret[SIDES])
{
	for (enum side side = BEFORE; side < SIDES; side++)
		ret[side] = stable_names(profiles[side], stem_length, strings);
	AUTO_FREE uint8_t *sides = xcalloc(strings->strings.count + 1, sizeof(*sides));
	for (enum side side = BEFORE; side < SIDES; side++) {
		for (size_t i = 1; i < profiles[side]->functions.count; i++)
			sides[ret[side][i]] |= 1 << side;
	}
	for (enum side side = BEFORE; side < SIDES; side++)
		complete_names(profiles, side, sides, strings, ret);
}
