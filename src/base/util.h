// Attributes and small macros that every layer uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define array_for_each(item, array) \
	for (typeof(&(array)[0]) item = (array); item < (array) + ARRAY_LEN(array); item++)

// These evaluate their arguments twice.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// A binary search: the number of indexes below `count` for which `condition` holds. Those must come
// before all the others.
#define partition_point(index, count, condition)                  \
	({                                                        \
		size_t low_ = 0, high_ = (count);                 \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (condition)                            \
				low_ = (index) + 1;               \
			else                                      \
				high_ = index;                    \
		}                                                 \
		low_;                                             \
	})

#define KIB(n) ((size_t)(n) << 10)
#define MIB(n) ((size_t)(n) << 20)

// Scope cleanup. Do not mix it with `goto`.
#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_CLOSE AUTO(fd_cleanup)
#define AUTO_FREE AUTO(pointer_cleanup)

// Defines `type_cleanup`, for `AUTO(type_cleanup) struct type *p`, from `type_destroy`.
#define DEFINE_CLEANUP(type)                               \
	static inline void type##_cleanup(struct type **p) \
	{                                                  \
		type##_destroy(*p);                        \
	}

// Moves a pointer out of a variable, so that its cleanup has nothing left to free.
#define TAKE(pointer)                               \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

static inline void fd_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void pointer_cleanup(void *pointer)
{
	free(*(void **)pointer);
}

static inline bool string_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && string_equal(text + length - tail, suffix);
}

static inline const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}
