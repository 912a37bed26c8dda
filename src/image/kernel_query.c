#include "image/kernel_query.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/alloc.h"

#define ANSWER_SIZE 640 // the longest symbol, its offset, its size and its module
#define LOAD_WIDE (BPF_LD | BPF_DW) // ld_imm64, which takes two instruction slots

struct kernel_query {
	int program_fd, answer_fd;
	char answer[ANSWER_SIZE];
};

static const uint32_t only_key;

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int create_map(size_t size, uint32_t flags)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_ARRAY;
	attr.key_size = sizeof(only_key);
	attr.value_size = size;
	attr.max_entries = 1;
	attr.map_flags = flags;
	return bpf(BPF_MAP_CREATE, &attr);
}

static int access_map(enum bpf_cmd command, int fd, const void *value)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.map_fd = fd;
	attr.key = value ? (uintptr_t)&only_key : 0;
	attr.value = (uintptr_t)value;
	return bpf(command, &attr);
}

// return bpf_snprintf(answer, ANSWER_SIZE, format, &address, sizeof(address));
static int load_program(int answer_fd, int format_fd)
{
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, .off = -8 },
		{ LOAD_WIDE, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, .imm = answer_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = ANSWER_SIZE },
		{ LOAD_WIDE, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, .imm = format_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_4, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_5, .imm = 8 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = ARRAY_LEN(code);
	attr.license = (uintptr_t) "Dual MIT/GPL";
	strcpy(attr.prog_name, "sonde_symbol");
	return bpf(BPF_PROG_LOAD, &attr);
}

struct kernel_query *kernel_query_create(void)
{
	// The verifier takes a format only from a map that nobody can change.
	static const char format[] = "%pS";
	AUTO_CLOSE int format_fd = create_map(sizeof(format), BPF_F_RDONLY_PROG);
	if (format_fd < 0 || access_map(BPF_MAP_UPDATE_ELEM, format_fd, format) < 0 ||
	    access_map(BPF_MAP_FREEZE, format_fd, NULL) < 0)
		return NULL;
	AUTO_CLOSE int answer_fd = create_map(ANSWER_SIZE, 0);
	int program_fd = answer_fd < 0 ? -1 : load_program(answer_fd, format_fd);
	if (program_fd < 0)
		return NULL;
	struct kernel_query *query = xcalloc(1, sizeof(*query));
	query->program_fd = program_fd;
	query->answer_fd = take_fd(&answer_fd);
	return query;
}

void kernel_query_destroy(struct kernel_query *query)
{
	if (!query)
		return;
	close(query->program_fd);
	close(query->answer_fd);
	free(query);
}

bool kernel_query_symbol(struct kernel_query *query, uint64_t address, struct kernel_symbol *ret)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = query->program_fd;
	attr.test.ctx_in = (uintptr_t)&address;
	attr.test.ctx_size_in = sizeof(address);
	if (bpf(BPF_PROG_TEST_RUN, &attr) < 0 || (int)attr.test.retval <= 0 ||
	    access_map(BPF_MAP_LOOKUP_ELEM, query->answer_fd, query->answer) < 0)
		return false;

	// "NAME+0xOFFSET/0xSIZE [MODULE]", or a bare number if there is no symbol.
	char *rest = strchr(query->answer, '+');
	if (!rest)
		return false;
	*rest++ = '\0';
	uint64_t offset = strtoull(rest, &rest, 16);
	uint64_t size = *rest == '/' ? strtoull(rest + 1, NULL, 16) : 0;
	*ret = (struct kernel_symbol){ query->answer, address - offset, size };
	return offset < size;
}
