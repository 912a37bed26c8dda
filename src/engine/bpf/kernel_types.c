#include "engine/bpf/kernel_types.h"

#include <errno.h>

#include "base/file.h"
#include "base/string_set.h"

#define TRACEPOINT_PREFIX "btf_trace_"

struct excerpt {
	const struct btf_file *kernel;
	struct buffer types, strings;
	struct id_map copied; // from the kernel's ids to ours
};

static uint32_t copy_string(struct excerpt *excerpt, uint32_t kernel_offset)
{
	const char *text = btf_file_string(excerpt->kernel, kernel_offset);
	uint32_t offset = excerpt->strings.size;
	buffer_put(&excerpt->strings, text, strlen(text) + 1);
	return *text ? offset : 0;
}

// Copies a type with all that it contains. What a pointer points to makes no difference to a
// member's place, so it becomes void; nor do the names of an enum's values.
static uint32_t copy_type(struct excerpt *excerpt, uint32_t kernel_id)
{
	const uint32_t *known = id_map_get(&excerpt->copied, kernel_id);
	if (known || !kernel_id || kernel_id >= btf_file_id_limit(excerpt->kernel))
		return known ? *known : 0;
	uint32_t id = map_count(&excerpt->copied) + 1;
	*id_map_put(&excerpt->copied, kernel_id) = id;
	size_t start = excerpt->types.size, size = btf_file_type_size(excerpt->kernel, kernel_id);
	AUTO_FREE struct btf_type *type = xmemdup(btf_file_type(excerpt->kernel, kernel_id), size);
	if (btf_is_any_enum(type)) {
		type->info -= btf_vlen(type);
		size = sizeof(*type);
	}
	buffer_put(&excerpt->types, type, size); // keeps its place among the ids

	type->name_off = copy_string(excerpt, type->name_off);
	if (btf_is_composite(type)) {
		struct btf_member *members = btf_members(type);
		for (size_t i = 0; i < btf_vlen(type); i++) {
			members[i].name_off = copy_string(excerpt, members[i].name_off);
			members[i].type = copy_type(excerpt, members[i].type);
		}
	} else if (btf_is_array(type)) {
		btf_array(type)->type = copy_type(excerpt, btf_array(type)->type);
		btf_array(type)->index_type = copy_type(excerpt, btf_array(type)->index_type);
	} else if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = copy_type(excerpt, type->type);
	}
	memcpy(excerpt->types.data + start, type, size);
	return id;
}

static const char *name_of(const struct kernel_types *types, uint32_t id)
{
	return btf_file_string(&types->all, btf_file_type(&types->all, id)->name_off);
}

static void search(struct kernel_types *types, struct excerpt *excerpt, const struct btf *wanted)
{
	AUTO(string_set_free) struct string_set names = { 0 };
	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
		const struct btf_type *type = btf__type_by_id(wanted, id);
		if (btf_is_struct(type) && type->name_off)
			string_set_add(&names, btf__name_by_offset(wanted, type->name_off));
	}
	uint32_t cast_name = btf_file_find_string(&types->all, "bpf_rdonly_cast");
	uint32_t registers_name = btf_file_find_string(&types->all, "pt_regs");
	for (uint32_t id = 1; id < btf_file_id_limit(&types->all); id++) {
		const struct btf_type *type = btf_file_type(&types->all, id);
		if (btf_is_struct(type) && string_set_find(&names, name_of(types, id)))
			copy_type(excerpt, id);
		if (btf_is_func(type) && type->name_off == cast_name)
			types->cast = id;
		if (btf_is_struct(type) && type->name_off == registers_name)
			types->registers = id;
		if (btf_is_typedef(type) && starts_with(name_of(types, id), TRACEPOINT_PREFIX))
			vector_push(&types->tracepoints, id);
	}
}

static int write_excerpt(const struct excerpt *excerpt, int fd)
{
	struct btf_header header = {
		.magic = BTF_MAGIC,
		.version = BTF_VERSION,
		.hdr_len = sizeof(header),
		.type_len = excerpt->types.size,
		.str_off = excerpt->types.size,
		.str_len = excerpt->strings.size,
	};
	return file_write_all(fd, &header, sizeof(header))			    ?:
		       file_write_all(fd, excerpt->types.data, excerpt->types.size) ?:
		       file_write_all(fd, excerpt->strings.data, excerpt->strings.size);
}

bool kernel_types_read(struct kernel_types *types, const struct btf *wanted, int fd)
{
	if (!btf_file_init(&types->all, KERNEL_TYPES_PATH))
		return false;
	struct excerpt excerpt = { &types->all };
	buffer_putc(&excerpt.strings, '\0');
	search(types, &excerpt, wanted);
	int code = -write_excerpt(&excerpt, fd);
	buffer_free(&excerpt.types);
	buffer_free(&excerpt.strings);
	id_map_free(&excerpt.copied);
	errno = code;
	return !code;
}

void kernel_types_deinit(struct kernel_types *types)
{
	btf_file_deinit(&types->all);
	vector_free(&types->tracepoints);
}

uint32_t kernel_types_tracepoint(const struct kernel_types *types, const char *name)
{
	vector_for_each(id, &types->tracepoints) {
		if (string_equal(name_of(types, *id) + strlen(TRACEPOINT_PREFIX), name))
			return *id;
	}
	return 0;
}
