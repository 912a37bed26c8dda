// The vDSO that the kernel has mapped into this process, as into every other.
#include <elf.h>
#include <sys/auxv.h>

#include "image/image.h"

struct image *image_of_vdso(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return NULL;
	// The kernel maps the whole file, which ends with its section headers.
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	struct image *image = NULL;
	error_destroy(image_from_bytes(xmemdup(header, size), size, "[vdso]", &image));
	return image;
}
