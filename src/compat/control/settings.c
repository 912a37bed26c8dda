#include "compat/control/settings.h"

#include "base/path.h"
#include <pwd.h>
#include <sys/stat.h>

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

struct error *op_settings_load(enum op_settings_age age, struct settings_file *settings)
{
	AUTO_FREE char *path = file_of(op_settings_are_waiting() ? age : OP_IN_FORCE);
	return settings_load(settings, path);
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

void op_settings_setter(void *settings, const char *name, const char *value)
{
	settings_set(settings, name, value);
}

struct op_setup op_settings_setup(const struct settings_file *settings)
{
	return op_setup_read(get, settings);
}

// By way of a copy, since the setup may borrow the very values that it replaces.
void op_settings_set_setup(struct settings_file *settings, const struct op_setup *setup)
{
	AUTO(settings_free) struct settings_file copy = { 0 };
	op_setup_write(setup, op_settings_setter, &copy);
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
	error_destroy(op_settings_load(OP_IN_FORCE, &settings));
	const char *dir = settings_get(&settings, OP_SESSION_DIR);
	return dir && *dir ? xstrdup(dir) : NULL;
}
