#include "engine/bpf/kernel_types.h"

#include <errno.h>

#include "base/file.h"
#include "base/map.h"
#include "base/string_set.h"

struct excerpt {
	const struct btf *kernel;
	struct btf *out;
	struct id_map copied; // from the kernel's ids to ours
	bool failed;
};

static struct btf_type *copy_of(const struct excerpt *excerpt, uint32_t id)
{
	return (struct btf_type *)btf__type_by_id(excerpt->out, id);
}

// Copies a type with all that it contains. What a pointer points to makes no difference to a
// member's place, so it becomes void.
static uint32_t copy_type(struct excerpt *excerpt, uint32_t kernel_id)
{
	const uint32_t *known = id_map_get(&excerpt->copied, kernel_id);
	if (known || !kernel_id)
		return known ? *known : 0;
	const struct btf_type *type = btf__type_by_id(excerpt->kernel, kernel_id);
	int id = type ? btf__add_type(excerpt->out, excerpt->kernel, type) : -1;
	if (id < 0) {
		excerpt->failed = true;
		return 0;
	}
	*id_map_put(&excerpt->copied, kernel_id) = id;

	// Each further copy may move this one.
	if (btf_is_composite(type)) {
		for (size_t i = 0; i < btf_vlen(type); i++) {
			uint32_t member = copy_type(excerpt, btf_members(type)[i].type);
			btf_members(copy_of(excerpt, id))[i].type = member;
		}
	} else if (btf_is_array(type)) {
		struct btf_array array = *btf_array(type);
		array.type = copy_type(excerpt, array.type);
		array.index_type = copy_type(excerpt, array.index_type);
		*btf_array(copy_of(excerpt, id)) = array;
	} else if (btf_is_ptr(type)) {
		copy_of(excerpt, id)->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		uint32_t meant = copy_type(excerpt, type->type);
		copy_of(excerpt, id)->type = meant;
	}
	return id;
}

// NULL for any other type.
static const char *struct_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	return btf_is_struct(type) && type->name_off ? btf__name_by_offset(btf, type->name_off) :
						       NULL;
}

static void copy_namesakes(struct excerpt *excerpt, const struct btf *wanted)
{
	struct string_set names = { 0 };
	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
		if (struct_name(wanted, id))
			string_set_add(&names, struct_name(wanted, id));
	}
	for (uint32_t id = 1, count = btf__type_cnt(excerpt->kernel); id < count; id++) {
		const char *name = struct_name(excerpt->kernel, id);
		if (name && string_set_find(&names, name))
			copy_type(excerpt, id);
	}
	string_set_free(&names);
	id_map_free(&excerpt->copied);
}

bool kernel_types_write(const struct btf *wanted, int fd)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	struct excerpt excerpt = { kernel, must_allocate(btf__new_empty()), .failed = !kernel };
	if (kernel)
		copy_namesakes(&excerpt, wanted);
	uint32_t size;
	const void *bytes = excerpt.failed ? NULL : btf__raw_data(excerpt.out, &size);
	int code = bytes ? -file_write_all(fd, bytes, size) : errno ?: EINVAL;
	btf__free(excerpt.out);
	btf__free(kernel);
	errno = code;
	return !code;
}
