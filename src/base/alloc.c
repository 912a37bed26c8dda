#include "base/alloc.h"

#include <stdio.h>
#include <sys/mman.h>

#define HUGE_PAGE MIB(2)

void *must_allocate(void *memory)
{
	if (memory)
		return memory;
	fputs("sonde: out of memory\n  raise the limit (`ulimit -v`, or the container's)\n",
	      stderr);
	_exit(1);
}

void *alloc_in_huge_pages(size_t size)
{
	void *memory;
	if (size < HUGE_PAGE)
		return malloc(size);
	if (posix_memalign(&memory, HUGE_PAGE, size))
		return NULL;
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

void *xmalloc(size_t size)
{
	return must_allocate(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
	return must_allocate(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return must_allocate(reallocarray(old, count ?: 1, size ?: 1));
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = xmalloc(size);
	return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
	return must_allocate(strdup(text));
}

char *xstrndup(const char *text, size_t most)
{
	return must_allocate(strndup(text, most));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;
	return must_allocate(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}
