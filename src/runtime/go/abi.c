#include "runtime/go/file.h"

static bool skip_bytes(struct reader *r, const char *bytes)
{
	struct reader rest = *r;
	struct span next = reader_span(&rest, strlen(bytes));
	if (!next.data || memcmp(next.data, bytes, next.size) != 0)
		return false;
	*r = rest;
	return true;
}

static struct go_request read_x86_64_tls_offset(struct code function)
{
	struct reader r = reader_at(function.bytes, 0);
	if (skip_bytes(&r, "\x64\x48\x89\x3c\x25") || // mov %rdi, %fs:offset
	    skip_bytes(&r, "\x48\xc7\xc0")) // mov $offset, %rax
		return (struct go_request){ (int32_t)reader_u32(&r) };
	if (!skip_bytes(&r, "\x48\x8b\x05")) // mov distance(%rip), %rax
		return (struct go_request){ 0 };
	int32_t distance = (int32_t)reader_u32(&r);
	uint64_t next = function.address + function.bytes.size - r.left;
	return (struct go_request){ .tls_offset_at = next + distance };
}

// The offset goes to x27, by one or two moves, or by a load from the GOT.
static struct go_request read_aarch64_tls_offset(struct code function)
{
	struct go_request tls = { 0 };
	uint64_t page = 0, address = function.address;
	for (struct reader r = reader_at(function.bytes, 0); r.left >= 4; address += 4) {
		uint32_t word = reader_u32(&r);
		if ((word & 0xdfc0001f) == 0xd280001b) { // movz or movk
			tls.tls_offset |= (int64_t)(word >> 5 & 0xffff) << (word >> 21 & 1) * 16;
		} else if ((word & 0x9f00001f) == 0x9000001b) { // adrp
			int64_t pages = (int32_t)(word >> 5 << 13) >> 13;
			page = (address & -KIB(4)) + (pages * 4 + (word >> 29 & 3)) * KIB(4);
		} else if ((word & 0xffc003ff) == 0xf940037b) { // ldr x27, [x27, offset]
			tls.tls_offset_at = page + (word >> 10 & 0xfff) * sizeof(uint64_t);
		}
	}
	return tls;
}

static const struct go_abi abis[] = {
	{
		.arch = &arch_x86_64,
		.g_register = 14,
		.vfork_register = 12,
		.cgo = { 8, 0 },
		.cgo_before_1_22 = { 48, 40 },
		.tls_function = "setg_gcc",
		.read_tls_offset = read_x86_64_tls_offset,
	},
	{
		.arch = &arch_aarch64,
		.g_register = 28,
		.injected_size = 16,
		.callback_sp_at = 16,
		.cgo = { 0, 8 },
		.cgo_before_1_22 = { 0, 8 },
		.tls_function = "runtime.load_g",
		.read_tls_offset = read_aarch64_tls_offset,
	},
};

const struct go_abi *go_abi_of(const struct arch *arch)
{
	array_for_each(abi, abis) {
		if (abi->arch == arch)
			return abi;
	}
	return NULL;
}
