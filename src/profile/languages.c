#include "profile/languages.h"

#include "base/util.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

// clang-format off
static const struct language languages[] = {
	{ "python", LANGUAGE_PYTHON,
	  .is_interpreted = true,
	  .library_folder = "/python3.",
	  .extensions = LIST(".py", ".pyw"),
	  .interpreter = "python" },
	{ "java", LANGUAGE_JAVA,
	  .library_names = LIST("java.", "javax.", "jdk.", "sun."),
	  .extensions = LIST(".java", ".kt", ".scala", ".groovy", ".clj"),
	  // A class file has only the lines of statements.
	  .name_distance = 12 },
	{ "javascript", LANGUAGE_JAVASCRIPT,
	  .extensions = LIST(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
	  .interpreter = "node",
	  // A function may be named after the variable or the property that it is assigned to.
	  .name_distance = 2 },
	// The packages through which a program usually waits.
	{ "go", LANGUAGE_GO,
	  .library_names = LIST("runtime.", "runtime/", "internal/", "sync.", "sync/", "syscall.",
				"os.", "os/", "io.", "bufio.", "fmt.", "log.", "time.", "net.",
				"net/", "crypto/", "database/", "encoding/") },
	{ NULL, LANGUAGE_OTHER, .name_distance = 2 },
};
// clang-format on

const struct language *language_find(const char *key)
{
	const struct language *language = languages;
	while (language->key && !(key && string_equal(language->key, key)))
		language++;
	return language;
}

bool language_is_library(const struct language *language, const char *name, const char *file)
{
	for (const char *const *start = language->library_names; start && *start; start++) {
		if (starts_with(name, *start))
			return true;
	}
	if (!file)
		return false;
	if (starts_with(file, "node:") || starts_with(file, "<frozen "))
		return true;
	// Installed packages lie below the standard library's folder.
	return language->library_folder && strstr(file, language->library_folder) &&
	       !strstr(file, "-packages/");
}

bool script_is_built_in(const char *file)
{
	return starts_with(file, "node:") || (file[0] == '<' && ends_with(file, ">")) ||
	       (file[0] == '[' && !strchr(file, '/')) || ends_with(file, ".<anonymous>");
}
