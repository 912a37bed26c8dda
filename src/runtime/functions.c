#include "runtime/functions.h"

const struct script_function *script_functions_add(struct script_functions *set,
						   const struct script_function *model)
{
	struct script_function function = {
		.language = string_set_intern(&set->strings, model->language),
		.name = string_set_intern(&set->strings, model->name),
		.file = string_set_intern(&set->strings, model->file),
		.line = model->line,
		.is_runtime = model->is_runtime,
		.number = map_count(&set->all),
	};
	struct script_function **known = script_function_map_get(&set->all, &function);
	if (known)
		return *known;
	struct script_function *added = xmemdup(&function, sizeof(function));
	return *script_function_map_put(&set->all, added) = added;
}

void script_functions_deinit(struct script_functions *set)
{
	map_for_each(slot, &set->all)
		free(map_value(&set->all, slot));
	script_function_map_free(&set->all);
	string_set_free(&set->strings);
}
