#include "engine/bpf/kernel_types.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/map.h"

#define TRACEPOINT_PREFIX "btf_trace_"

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

// NULL for a type of another kind.
static const char *name_of(const struct btf *btf, uint32_t id, unsigned kind)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	return btf_kind(type) == kind && type->name_off ? btf__name_by_offset(btf, type->name_off) :
							  NULL;
}

static void search(struct kernel_types *types, struct excerpt *excerpt, const struct btf *wanted)
{
	AUTO(string_set_free) struct string_set names = { 0 };
	const char *name;
	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
		if ((name = name_of(wanted, id, BTF_KIND_STRUCT)))
			string_set_add(&names, name);
	}
	for (uint32_t id = 1, count = btf__type_cnt(types->all); id < count; id++) {
		if ((name = name_of(types->all, id, BTF_KIND_STRUCT)) &&
		    string_set_find(&names, name))
			copy_type(excerpt, id);
		if ((name = name_of(types->all, id, BTF_KIND_TYPEDEF)) &&
		    starts_with(name, TRACEPOINT_PREFIX))
			vector_push(&types->tracepoints, id);
	}
	id_map_free(&excerpt->copied);
}

// Since Linux 6.16 the file can be mapped, which spares one of two copies of several megabytes.
static struct btf *read_all(void)
{
	AUTO_CLOSE int fd = open(KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
	struct stat st;
	void *bytes =
		fstat(fd, &st) ? MAP_FAILED : mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return btf__parse_raw(KERNEL_TYPES_PATH);
	struct btf *all = btf__new(bytes, st.st_size);
	munmap(bytes, st.st_size);
	return all;
}

bool kernel_types_read(struct kernel_types *types, const struct btf *wanted, int fd)
{
	types->all = read_all();
	if (!types->all)
		return false;
	struct excerpt excerpt = { types->all, must_allocate(btf__new_empty()) };
	search(types, &excerpt, wanted);
	uint32_t size;
	const void *bytes = excerpt.failed ? NULL : btf__raw_data(excerpt.out, &size);
	int code = bytes ? -file_write_all(fd, bytes, size) : errno ?: EINVAL;
	btf__free(excerpt.out);
	errno = code;
	return !code;
}

void kernel_types_deinit(struct kernel_types *types)
{
	btf__free(types->all);
	vector_free(&types->tracepoints);
}

uint32_t kernel_types_tracepoint(const struct kernel_types *types, const char *name)
{
	vector_for_each(id, &types->tracepoints) {
		const char *full = name_of(types->all, *id, BTF_KIND_TYPEDEF);
		if (string_equal(full + strlen(TRACEPOINT_PREFIX), name))
			return *id;
	}
	return 0;
}
