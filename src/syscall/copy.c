#include "syscall/copy.h"

#include <fcntl.h>

#include "syscall/model/layout.h"

struct copier {
	const struct syscall_call *call;
	const struct syscall_source *source;
	struct buffer *out;
	size_t end; // `out` may grow to this size
};

static void add_copy(struct copier *c, enum syscall_copy_kind kind, uint64_t address,
		     const void *bytes, size_t size)
{
	struct syscall_copy header = { .address = address, .size = size, .kind = kind };
	if (!size || sizeof(header) + size > c->end - c->out->size)
		return;
	buffer_put(c->out, &header, sizeof(header));
	buffer_put(c->out, bytes, size);
}

static void add_memory(struct copier *c, uint64_t address, const void *bytes, size_t size)
{
	add_copy(c, c->call->returned ? SYSCALL_COPY_ON_EXIT : SYSCALL_COPY_ON_ENTRY, address,
		 bytes, size);
}

static size_t fetch(const struct copier *c, uint64_t address, void *out, size_t size)
{
	return address && size ? c->source->read(c->source->context, address, out, size) : 0;
}

// Copies memory, and leaves it in `bytes` too. Returns how much there was.
static size_t copy_into(struct copier *c, uint64_t address, void *bytes, size_t size)
{
	size = fetch(c, address, bytes, size);
	add_memory(c, address, bytes, size);
	return size;
}

static void copy_memory(struct copier *c, uint64_t address, uint64_t size, size_t limit)
{
	char bytes[SYSCALL_MAX_COPY];
	limit = MIN(limit, sizeof(bytes));
	copy_into(c, address, bytes, MIN(size, limit));
}

// Reads in steps that stay within a page: most strings are short, and the next page may be absent.
static void copy_string(struct copier *c, uint64_t address, size_t limit)
{
	enum {
		STEP = 512
	};
	char text[SYSCALL_MAX_COPY];
	size_t size = 0;
	for (limit = MIN(limit, sizeof(text)); size < limit;) {
		size_t step = MIN(STEP - (address + size) % STEP, limit - size);
		size_t got = fetch(c, address + size, text + size, step);
		const char *nul = memchr(text + size, '\0', got);
		size = nul ? (size_t)(nul + 1 - text) : size + got;
		if (nul || got < step)
			break;
	}
	add_memory(c, address, text, size);
}

// Reads up to `most` pointers, and returns how many come before a null or the end.
static size_t fetch_pointers(const struct copier *c, uint64_t address, uint64_t *pointers,
			     size_t most, size_t *ret_read)
{
	*ret_read = fetch(c, address, pointers, most * sizeof(*pointers)) / sizeof(*pointers);
	size_t count = 0;
	while (count < *ret_read && pointers[count])
		count++;
	return count;
}

static void copy_strings(struct copier *c, uint64_t address, size_t limit)
{
	uint64_t pointers[SYSCALL_MAX_ITEMS + 1];
	size_t got, count = fetch_pointers(c, address, pointers, ARRAY_LEN(pointers), &got);
	add_memory(c, address, pointers, MIN(count + 1, got) * sizeof(*pointers));
	for (size_t i = 0; i < MIN(count, SYSCALL_MAX_ITEMS); i++)
		copy_string(c, pointers[i], limit);
}

static void copy_count(struct copier *c, uint64_t address)
{
	uint64_t pointers[128];
	uint32_t total = 0;
	size_t got, count;
	do {
		count = fetch_pointers(c, address + total * sizeof(*pointers), pointers,
				       ARRAY_LEN(pointers), &got);
		total += count;
	} while (count == ARRAY_LEN(pointers) && total < SYSCALL_MAX_COPY);
	if (total || got)
		add_copy(c, SYSCALL_COPY_COUNT, address, &total, sizeof(total));
}

// The buffers hold `left` bytes in all.
static void copy_iovecs(struct copier *c, uint64_t address, uint64_t count, uint64_t left,
			size_t limit)
{
	struct iovec64 vectors[SYSCALL_MAX_ITEMS];
	size_t size =
		copy_into(c, address, vectors, MIN(count, SYSCALL_MAX_ITEMS) * sizeof(*vectors));
	for (size_t i = 0; i < size / sizeof(*vectors); i++) {
		uint64_t filled = MIN(vectors[i].length, left);
		copy_memory(c, vectors[i].base, filled, limit);
		left -= filled;
	}
}

static void copy_contents(struct copier *c, const struct msghdr64 *header, uint64_t left,
			  size_t limit)
{
	copy_memory(c, header->name, header->name_length, SOCKADDR_MAX_SIZE);
	copy_memory(c, header->control, header->control_length, SYSCALL_MAX_COPY);
	copy_iovecs(c, header->iov, header->iov_count, left, limit);
}

static void copy_message(struct copier *c, uint64_t address, uint64_t left, size_t limit)
{
	struct msghdr64 header = { 0 };
	if (copy_into(c, address, &header, sizeof(header)) == sizeof(header))
		copy_contents(c, &header, left, limit);
}

static void copy_messages(struct copier *c, uint64_t address, uint64_t count, size_t limit)
{
	struct mmsghdr64 messages[SYSCALL_MAX_ITEMS];
	size_t size =
		copy_into(c, address, messages, MIN(count, SYSCALL_MAX_ITEMS) * sizeof(*messages));
	for (size_t i = 0; i < size / sizeof(*messages); i++)
		copy_contents(c, &messages[i].header,
			      c->call->returned ? messages[i].length : UINT64_MAX, limit);
}

static void copy_fd_path(struct copier *c, enum syscall_copy_kind kind, int fd)
{
	char path[SYSCALL_MAX_COPY];
	if (fd >= 0)
		add_copy(c, kind, fd, path,
			 c->source->fd_path(c->source->context, fd, path, sizeof(path)));
}

static void copy_cwd(struct copier *c, uint64_t relative_path)
{
	char path[SYSCALL_MAX_COPY], first;
	if (fetch(c, relative_path, &first, 1) && first != '/')
		add_copy(c, SYSCALL_COPY_CWD, 0, path,
			 c->source->fd_path(c->source->context, AT_FDCWD, path, sizeof(path)));
}

static void follow(struct copier *c, const struct syscall_rule *rule)
{
	uint64_t arg = c->call->args[rule->arg], count_arg = c->call->args[rule->count_arg];
	uint64_t left = rule->on_exit ? (uint64_t)c->call->result : UINT64_MAX;
	uint32_t count = count_arg;
	switch ((enum syscall_how)rule->how) {
	case SYSCALL_STRING:
		copy_string(c, arg, rule->limit);
		break;
	case SYSCALL_FIXED:
		copy_memory(c, arg, rule->limit, rule->limit);
		break;
	case SYSCALL_BY_ARG:
		copy_memory(c, arg, (uint64_t)count * rule->item_size, rule->limit);
		break;
	case SYSCALL_BY_RESULT:
		copy_memory(c, arg, (uint64_t)c->call->result * rule->item_size, rule->limit);
		break;
	case SYSCALL_BY_POINTER:
		if (arg && copy_into(c, count_arg, &count, sizeof(count)) == sizeof(count))
			copy_memory(c, arg, (uint64_t)count * rule->item_size, rule->limit);
		break;
	case SYSCALL_BITS:
		copy_memory(c, arg, (count + 7ULL) / 8, rule->limit);
		break;
	case SYSCALL_STRINGS:
		copy_strings(c, arg, rule->limit);
		break;
	case SYSCALL_COUNT:
		copy_count(c, arg);
		break;
	case SYSCALL_IOVEC:
		copy_iovecs(c, arg, count, left, rule->limit);
		break;
	case SYSCALL_ONE_IOVEC:
		copy_iovecs(c, arg, 1, left, rule->limit);
		break;
	case SYSCALL_MSGHDR:
		copy_message(c, arg, left, rule->limit);
		break;
	case SYSCALL_MMSGHDR:
		copy_messages(c, arg, rule->on_exit ? left : count, rule->limit);
		break;
	case SYSCALL_FD:
		copy_fd_path(c, SYSCALL_COPY_FD, arg);
		break;
	case SYSCALL_RESULT_FD:
		copy_fd_path(c, SYSCALL_COPY_RESULT_FD, c->call->result);
		break;
	case SYSCALL_CWD:
		copy_cwd(c, arg + rule->count_arg);
		break;
	}
}

void syscall_copy(const struct syscall_plan *plan, const struct syscall_call *call,
		  const struct syscall_source *source, struct buffer *out)
{
	if (call->returned && syscall_failed(call->result))
		return;
	struct copier copier = { call, source, out, out->size + SYSCALL_MAX_COPIES };
	for (const struct syscall_rule *rule = plan->rules; rule < plan->rules + plan->count;
	     rule++) {
		if (rule->on_exit == call->returned &&
		    (call->args[rule->if_arg] & rule->if_mask) == rule->if_value)
			follow(&copier, rule);
	}
}
