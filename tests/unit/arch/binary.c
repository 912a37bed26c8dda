#include "binary.h"

#include <Zydis/Zydis.h>
#include <dwarf.h>
#include <fcntl.h>
#include <gelf.h>

#include "../unit.h"
#include "arch/code.h"

struct code binary_section(const struct binary *binary, const char *name)
{
	size_t names;
	assert_int_equal(elf_getshdrstrndx(binary->elf, &names), 0);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		if (string_equal(elf_strptr(binary->elf, names, header->sh_name), name)) {
			const Elf_Data *data = elf_rawdata(section, NULL);
			return (struct code){ { data->d_buf, data->d_size }, header->sh_addr };
		}
	}
	return (struct code){ 0 };
}

// On both CPUs, compilers give an FDE's range as two 32-bit numbers, the first of them relative.
static void list_functions(struct binary *binary)
{
	struct code section = binary_section(binary, ".eh_frame");
	struct reader r = code_reader(section, section.address);
	for (uint32_t size; (size = reader_u32(&r));) {
		struct reader entry = reader_slice(&r, size);
		if (!reader_u32(&entry)) // a CIE
			continue;
		uint64_t start = section.address + (entry.pos - section.bytes.data);
		start += (int32_t)reader_u32(&entry);
		vector_push(&binary->functions,
			    (struct function){ start, start + reader_u32(&entry) });
	}
}

void binary_open(const char *path, struct binary *ret)
{
	*ret = (struct binary){ .fd = open(path, O_RDONLY | O_CLOEXEC) };
	if (ret->fd < 0) {
		print_message("%s is missing\n", path);
		skip();
	}
	elf_version(EV_CURRENT);
	ret->elf = elf_begin(ret->fd, ELF_C_READ_MMAP, NULL);
	assert_non_null(ret->elf);
	ret->arch = arch_by_elf_machine(elf64_getehdr(ret->elf)->e_machine);
	assert_non_null(ret->arch);
	ret->cfi = dwarf_getcfi_elf(ret->elf);
	list_functions(ret);
}

void binary_close(struct binary *binary)
{
	vector_free(&binary->functions);
	dwarf_cfi_end(binary->cfi);
	elf_end(binary->elf);
	close(binary->fd);
}

uint64_t binary_symbol(const struct binary *binary, const char *name)
{
	struct span names = binary_section(binary, ".strtab").bytes;
	struct reader r = reader_at(binary_section(binary, ".symtab").bytes, 0);
	while (r.left && names.data) {
		Elf64_Sym symbol;
		reader_copy(&r, &symbol, sizeof(symbol));
		struct reader text = reader_at(names, symbol.st_name);
		if (string_equal(reader_string(&text), name))
			return symbol.st_value;
	}
	fail_msg("there is no symbol %s", name);
	return 0;
}

struct listed binary_instruction(const struct binary *binary, struct code code, uint64_t address)
{
	struct reader r = code_reader(code, address);
	if (binary->arch == &arch_aarch64) {
		uint32_t word = reader_u32(&r);
		return (struct listed){
			.next = address + 4,
			.target =
				(word >> 26 & 0x1f) == 5 ? address + (int32_t)(word << 6) / 16 : 0,
			.pushed = word >> 16 == 0xa9bf ? 16 : 0,
			.is_jump = word >> 26 == 5 || word >> 10 == 0x3587c0,
			.is_call = word >> 26 == 0x25 || word >> 10 == 0x358fc0,
			.is_syscall = word == 0xd4000001,
			.is_padding = word == 0xd503201f,
		};
	}
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, r.pos, r.left, &instruction)))
		return (struct listed){ .next = UINT64_MAX };
	uint64_t next = address + instruction.length;
	return (struct listed){
		.next = next,
		.target = instruction.raw.imm[0].is_relative ?
				  next + instruction.raw.imm[0].value.s :
				  0,
		.pushed = instruction.mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 : 0,
		.is_jump = instruction.mnemonic == ZYDIS_MNEMONIC_JMP,
		.is_call = instruction.mnemonic == ZYDIS_MNEMONIC_CALL,
		.is_syscall = instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL,
		.is_padding = instruction.mnemonic == ZYDIS_MNEMONIC_NOP,
	};
}

bool binary_layout(const struct binary *binary, uint64_t pc, struct frame_layout *ret)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *ops, storage[3];
	size_t count;
	if (dwarf_cfi_addrframe(binary->cfi, pc, &frame) || dwarf_frame_cfa(frame, &ops, &count) ||
	    count != 1 || ops[0].atom != DW_OP_bregx)
		return false;
	*ret = (struct frame_layout){ .cfa_register = ops[0].number, .cfa_offset = ops[0].number2 };

	const struct arch *arch = binary->arch;
	for_each_register(reg, arch->callee_saved | REGISTER_BIT(arch->ra)) {
		assert_int_equal(dwarf_frame_register(frame, reg, storage, &ops, &count), 0);
		if (count && count <= 2 && ops[0].atom == DW_OP_call_frame_cfa &&
		    ops[count - 1].atom != DW_OP_stack_value) {
			ret->saved |= REGISTER_BIT(reg);
			ret->saved_at[reg] = count == 2 ? ops[1].number : 0;
		} else if (count || (ops && reg == arch->ra)) {
			ret->lost |= REGISTER_BIT(reg);
		}
	}
	return true;
}
