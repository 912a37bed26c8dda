// The structs whose pointers a plan follows, as a 64-bit target has them.
#pragma once

#include <stdint.h>

#define SOCKADDR_MAX_SIZE 128

struct iovec64 {
	uint64_t base, length;
};

struct msghdr64 {
	uint64_t name;
	uint32_t name_length;
	uint64_t iov, iov_count, control, control_length;
	uint32_t flags;
};

struct mmsghdr64 {
	struct msghdr64 header;
	uint32_t length; // of what was received
};
