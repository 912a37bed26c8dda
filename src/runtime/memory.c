#include "runtime/memory.h"

#include "base/clock.h"
#include "base/map.h"

// A block lies within a page, so it is readable as a whole or not at all.
#define BLOCK_SIZE 1024
#define BLOCKS 1024
#define LARGEST_CACHED_READ (4 * BLOCK_SIZE)

struct memory_block {
	uint64_t address, refreshed_ns;
	pid_t pid;
	bool is_readable;
	uint8_t bytes[BLOCK_SIZE];
};

void target_memory_deinit(struct target_memory *memory)
{
	free(memory->blocks);
}

void target_memory_select(struct target_memory *memory, pid_t pid, pid_t tid, uint64_t event_ns)
{
	memory->pid = pid;
	memory->tid = tid;
	memory->event_ns = event_ns;
	memory->blocks = memory->blocks ?: xcalloc(BLOCKS, sizeof(*memory->blocks));
	if (event_ns >= memory->refreshed_ns)
		target_memory_refresh(memory);
}

void target_memory_refresh(struct target_memory *memory)
{
	uint64_t now = now_ns();
	memory->refreshed_ns = MAX(MAX(now, memory->event_ns), memory->refreshed_ns + 1);
}

// Either the event's thread or the process's first one may have ended while others run on.
bool memory_read_uncached(const struct target_memory *memory, uint64_t address, void *out,
			  size_t size)
{
	return memory->read(memory->tid, address, out, size) == size ||
	       (memory->tid != memory->pid &&
		memory->read(memory->pid, address, out, size) == size);
}

static const struct memory_block *block_at(struct target_memory *memory, uint64_t address)
{
	struct memory_block *block = &memory->blocks[hash_u64(address + memory->pid) % BLOCKS];
	if (likely(block->address == address && block->pid == memory->pid &&
		   block->refreshed_ns == memory->refreshed_ns))
		return block;
	block->address = address;
	block->pid = memory->pid;
	block->refreshed_ns = memory->refreshed_ns;
	block->is_readable =
		address && memory_read_uncached(memory, address, block->bytes, BLOCK_SIZE);
	return block;
}

static bool read_cached(struct target_memory *memory, uint64_t address, uint8_t *out, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % BLOCK_SIZE;
		const struct memory_block *block = block_at(memory, address + done - offset);
		if (!block->is_readable)
			return false;
		part = MIN(size - done, BLOCK_SIZE - offset);
		memcpy(out + done, block->bytes + offset, part);
	}
	return true;
}

bool memory_read(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
	bool is_read = size > LARGEST_CACHED_READ ?
			       memory_read_uncached(memory, address, out, size) :
			       read_cached(memory, address, out, size);
	if (unlikely(!is_read))
		memset(out, 0, size);
	return is_read;
}
