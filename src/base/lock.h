// Holds a mutex until the end of the enclosing block. Do not mix it with `goto`.
#pragma once

#include <pthread.h>

#include "base/util.h"

#define SCOPED_LOCK(mutex)         \
	UNUSED AUTO(mutex_cleanup) \
	pthread_mutex_t *locked_ = (pthread_mutex_lock(mutex), (mutex))

static inline void mutex_cleanup(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}
