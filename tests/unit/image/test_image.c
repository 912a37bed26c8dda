// Images of this very process, where the right answers are known.
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "../unit.h"
#include "image/image.h"

static struct image *open_self(void)
{
	struct image *image = NULL;
	assert_ok(image_open(open("/proc/self/exe", O_RDONLY), "/proc/self/exe", -1, &image));
	return image;
}

static const Elf64_Phdr *own_code_segment(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const Elf64_Phdr *segment = (const Elf64_Phdr *)getauxval(AT_PHDR);
	while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
		segment++;
	return segment;
}

TEST(a_mapping_leads_to_the_code_that_runs)
{
	AUTO(image_cleanup) struct image *image = open_self();
	const Elf64_Phdr *segment = own_code_segment();
	uint64_t slack = segment->p_offset % getpagesize(), start;
	assert_true(image_address_of(image, segment->p_offset - slack, slack + segment->p_filesz,
				     &start));
	assert_int_equal(start, segment->p_vaddr - slack);
	assert_false(image_address_of(image, UINT64_C(1) << 40, 4096, &start));

	uint64_t bias = getauxval(AT_ENTRY) - image_entry(image);
	uint64_t address = (uintptr_t)open_self - bias;
	struct image_range range;
	assert_string_equal(image_symbol(image, address, &range), "open_self");
	struct code code = image_code(image, address);
	assert_memory_equal(code.bytes.data + (address - code.address), open_self, range.size);
	assert_ptr_equal(image_arch(image), arch_native());
}

#define STEP 97

// Returns a digest of the answers.
static uint64_t unwind_all(struct image *image)
{
	const Elf64_Phdr *segment = own_code_segment();
	uint64_t digest = 0;
	for (uint64_t offset = 0; offset < segment->p_filesz; offset += STEP) {
		struct image_range symbol = { 0 }, entry;
		AUTO_FREE Dwarf_Frame *frame = NULL;
		uint64_t address = segment->p_vaddr + offset;
		image_symbol(image, address, &symbol);
		bool covered = image_cfi_range(image, address, &entry);
		int status = dwarf_cfi_addrframe(image_cfi(image, IMAGE_EH_FRAME), address, &frame);
		assert_int_equal(covered, status == 0);
		digest = digest * 31 + symbol.start + entry.size;
	}
	return digest;
}

static void *name_all(void *image)
{
	const Elf64_Phdr *segment = own_code_segment();
	struct location location;
	for (uint64_t offset = 0; offset < segment->p_filesz; offset += STEP)
		image_locate(image, segment->p_vaddr + offset, &location);
	return NULL;
}

TEST(naming_in_another_thread_does_not_disturb_unwinding)
{
	AUTO(image_cleanup) struct image *alone = open_self();
	uint64_t expected = unwind_all(alone);
	for (int round = 0; round < 10; round++) {
		AUTO(image_cleanup) struct image *shared = open_self();
		pthread_t namer;
		assert_int_equal(pthread_create(&namer, NULL, name_all, shared), 0);
		uint64_t digest = unwind_all(shared);
		pthread_join(namer, NULL);
		assert_int_equal(digest, expected);
	}
}

int main(void)
{
	unsetenv("DEBUGINFOD_URLS");
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_leads_to_the_code_that_runs),
		cmocka_unit_test(naming_in_another_thread_does_not_disturb_unwinding),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
