#include "compat/control/settings.h"

#include <pwd.h>

#include "base/nearest.h"
#include "base/path.h"
#include "cli/cli.h"

#define MOST_TYPOS 2

static const char *const text_keys[] = { OP_SESSION_DIR, OP_CGROUP, OP_KEY_VMLINUX, OP_KEY_IMAGES };
// The separation keys hold numbers too.
static const char *const number_keys[] = { OP_KEY_EVENT_COUNT, OP_KEY_CALLGRAPH, OP_BUFFER_SIZE,
					   OP_BUFFER_WATERSHED, OP_CPU_BUFFER_SIZE };

static char *path_of(const char *name)
{
	const char *home = getenv("HOME");
	if (!home || !*home) {
		const struct passwd *user = getpwuid(geteuid());
		home = user ? user->pw_dir : "";
	}
	return xasprintf("%s/.oprofile%s", home, name);
}

static char *file_of(enum op_settings_age age)
{
	return path_of(age == OP_WAITING ? "/daemonrc_new" : "/daemonrc");
}

bool op_settings_are_waiting(void)
{
	AUTO_FREE char *path = file_of(OP_WAITING);
	return access(path, F_OK) == 0;
}

static bool is_number_key(const char *name)
{
	array_for_each(key, number_keys) {
		if (string_equal(name, *key))
			return true;
	}
	return starts_with(name, "SEPARATE_");
}

// OProfile wrote more keys than we read, so only one that is close to ours is taken for a mistake.
static const char *key_like(const char *name)
{
	struct nearest nearest = { .word = name };
	array_for_each(key, text_keys)
		nearest_offer(&nearest, *key);
	array_for_each(key, number_keys)
		nearest_offer(&nearest, *key);
	array_for_each(key, op_separation_keys)
		nearest_offer(&nearest, *key);
	return nearest.distance <= MOST_TYPOS ? nearest.match : NULL;
}

static struct error *check_setting(const struct setting *setting, const char *path)
{
	const char *name = setting->name, *value = setting->value, *meant = key_like(name);
	if (meant && !string_equal(meant, name))
		return error_create(EINVAL, SETTINGS_REMEDY, "%s has %s, which may mean %s", path,
				    name, meant);
	if (is_number_key(name) && value[strspn(value, "0123456789")])
		return error_create(EINVAL, SETTINGS_REMEDY,
				    "%s in %s must be a whole number, not '%s'", name, path, value);
	if (string_equal(name, OP_SESSION_DIR) && *value && *value != '/')
		return error_create(EINVAL, SETTINGS_REMEDY,
				    "%s in %s must be a path from /, not '%s'", name, path, value);
	return NULL;
}

static struct error *check_events(const struct settings_file *settings, const char *path)
{
	size_t found = op_settings_setup(settings).event_count;
	if (found < settings_number(settings, OP_KEY_EVENT_COUNT))
		return error_create(EINVAL, SETTINGS_REMEDY,
				    "%s has fewer " OP_KEY_EVENT "N than its " OP_KEY_EVENT_COUNT
				    " says",
				    path);
	if (settings_get(settings, OP_KEY_EVENT "0") && !settings_get(settings, OP_KEY_EVENT_COUNT))
		return error_create(EINVAL, SETTINGS_REMEDY,
				    "%s has events, but no " OP_KEY_EVENT_COUNT " to count them",
				    path);
	return NULL;
}

struct error *op_settings_load(enum op_settings_age age, struct settings_file *settings)
{
	AUTO_FREE char *path = file_of(op_settings_are_waiting() ? age : OP_IN_FORCE);
	AUTO(settings_free) struct settings_file stored = { 0 };
	TRY(settings_load(&stored, path));
	vector_for_each(setting, &stored)
		TRY(check_setting(setting, path));
	TRY(check_events(&stored, path));
	settings_merge(settings, &stored);
	return NULL;
}

struct error *op_settings_save(enum op_settings_age age, const struct settings_file *settings)
{
	AUTO_FREE char *folder = path_of("");
	AUTO_FREE char *path = file_of(age);
	AUTO_FREE char *waiting = file_of(OP_WAITING);
	AUTO_CLOSE int dir_fd = -1;
	TRY(error_advise(path_make_folder(folder, 0700, &dir_fd), "set HOME to a folder of yours"));
	TRY(settings_save(settings, path));
	if (age == OP_IN_FORCE)
		unlinkat(dir_fd, base_name(waiting), 0);
	return NULL;
}

static const char *get(const void *settings, const char *name)
{
	return settings_get(settings, name);
}

struct op_setup op_settings_setup(const struct settings_file *settings)
{
	return op_setup_read(get, settings);
}

// By way of a copy, since the setup may borrow the very values that it replaces.
void op_settings_set_setup(struct settings_file *settings, const struct op_setup *setup)
{
	AUTO(settings_free) struct settings_file copy = { 0 };
	op_setup_write(setup, &copy);
	vector_for_each(old, settings) {
		if (starts_with(old->name, OP_KEY_EVENT))
			free(TAKE(old->value));
	}
	settings_merge(settings, &copy);
}

const char *op_settings_dir(const struct settings_file *settings)
{
	const char *dir = settings_get(settings, OP_SESSION_DIR);
	return dir && *dir ? dir : OP_SYSTEM_DIR;
}

char *op_stored_session_dir(void)
{
	AUTO(settings_free) struct settings_file settings = { 0 };
	AUTO(error_cleanup) struct error *err = op_settings_load(OP_IN_FORCE, &settings);
	if (err)
		cli_warn(err);
	const char *dir = settings_get(&settings, OP_SESSION_DIR);
	return dir && *dir ? xstrdup(dir) : NULL;
}
