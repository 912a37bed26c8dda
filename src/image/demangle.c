#include "image/demangle.h"

// libiberty.h declares a basename() and an xmemdup() that clash with libc's and ours.
#define HAVE_DECL_BASENAME 1
#define xmemdup libiberty_xmemdup
#include <libiberty/demangle.h>
#undef xmemdup
#include <setjmp.h>

#include "base/buffer.h"

// libiberty recurses, and keeps its parse tree on the stack, in proportion to a name's length.
#define MAX_MANGLED_SIZE KIB(4)
// Back references let a short name stand for an exponentially long one.
#define MAX_READABLE_SIZE KIB(64)

// libiberty's own xrealloc() would bring a second xmalloc() into the link.
void *xrealloc(void *old, size_t size)
{
	return xreallocarray(old, 1, size);
}

struct demangled {
	struct buffer *text;
	jmp_buf too_long;
};

static void append(const char *piece, size_t size, void *context)
{
	struct demangled *out = context;
	if (out->text->size + size > MAX_READABLE_SIZE)
		longjmp(out->too_long, 1); // the only way to stop a demangler
	buffer_put(out->text, piece, size);
}

typedef int demangler(const char *name, int options, demangle_callbackref append, void *context);

static bool run(demangler *decode, const char *name, int options, struct buffer *text)
{
	struct demangled out = { .text = text };
	text->size = 0;
	if (setjmp(out.too_long))
		return false;
	return decode(name, options, append, &out) && text->size;
}

static int demangle_d(const char *name, int options, demangle_callbackref put, void *context)
{
	AUTO_FREE char *text = dlang_demangle(name, options);
	if (!text || strlen(text) > MAX_READABLE_SIZE)
		return 0;
	put(text, strlen(text), context);
	return 1;
}

static const struct scheme {
	const char *prefix;
	demangler *demangler;
	int options;
} schemes[] = {
	{ "_R", rust_demangle_callback, 0 },
	{ "_ZN", rust_demangle_callback, 0 }, // Rust's older names are valid C++ ones too
	// libiberty's own limit is 1,024 bytes, which ordinary templates exceed.
	{ "_Z", cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT },
	{ "_D", demangle_d, 0 },
};

char *demangle(const char *name)
{
	size_t length = strcspn(name, "@");
	if (name[0] != '_' || length > MAX_MANGLED_SIZE)
		return NULL;
	AUTO_FREE char *bare = xstrndup(name, length);
	AUTO_BUFFER struct buffer text = { 0 };
	array_for_each(scheme, schemes) {
		if (starts_with(bare, scheme->prefix) &&
		    run(scheme->demangler, bare, scheme->options, &text)) {
			buffer_puts(&text, name + length);
			return xstrdup(buffer_text(&text));
		}
	}
	return NULL;
}
