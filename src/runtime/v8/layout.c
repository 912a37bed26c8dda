#include "runtime/v8/layout.h"

#include "base/alloc.h"

#define MAJOR_VERSION "_ZN2v88internal7Version6major_E"
#define MINOR_VERSION "_ZN2v88internal7Version6minor_E"
#define FIRST_NONSTRING_TYPE 128

// clang-format off
const struct v8_release v8_releases[V8_RELEASES] = {
	//        closure  shared      scope  bytecode  code                       kinds   deopt
	{ 10, 2,  24,      16, 32, 52, false, 32, 56,   0,  0,   16, 24, 48, 40,   3, 11,  2, 5 }, // Node 18
	{ 11, 3,  24,      16, 32, 52, false, 32, 54,   32, 40,  16, 24, 48, 56,   3, 11,  2, 5 }, // 20
	{ 12, 4,  32,      16, 32, 52, false, 24, 64,   32, 40,  8,  16, 48, 52,   3, 10,  2, 5 }, // 22
	{ 13, 6,  32,      24, 40, 60, true,  24, 64,   32, 40,  8,  16, 52, 56,   3, 10,  3, 6, true, false, true }, // 24
	{ 14, 1,  32,      24, 40, 60, true,  24, 64,   32, 40,  8,  16, 52, 56,   3, 10,  3, 6, true, true,  true }, // 25
	{ 14, 6,  32,      24, 40, 60, true,  24, 64,   32, 40,  8,  16, 52, 56,   4, 11,  3, 6, true, true,  true }, // 26
};
// clang-format on

static const struct v8_cpu *const cpus[] = { &v8_x86_64, &v8_aarch64 };

static const struct {
	const char *symbol;
	enum v8_type type;
} type_symbols[] = {
	{ "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE", V8_BYTE_ARRAY },
	{ "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE", V8_BYTECODE },
	{ "v8dbg_type_Code__CODE_TYPE", V8_CODE },
	{ "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE", V8_DEBUG_INFO },
	{ "v8dbg_type_FeedbackVector__FEEDBACK_VECTOR_TYPE", V8_FEEDBACK_VECTOR },
	{ "v8dbg_type_FixedArray__FIXED_ARRAY_TYPE", V8_ARRAY },
	{ "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE", V8_INSTRUCTION_STREAM },
	{ "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE", V8_INTERPRETER_DATA },
	{ "v8dbg_type_Map__MAP_TYPE", V8_MAP },
	{ "v8dbg_type_Oddball__ODDBALL_TYPE", V8_ODDBALL },
	{ "v8dbg_type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE", V8_ARRAY },
	{ "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", V8_SCOPE_INFO },
	{ "v8dbg_type_Script__SCRIPT_TYPE", V8_SCRIPT },
	{ "v8dbg_type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
	  V8_SHARED_WRAPPER },
	{ "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", V8_SHARED },
	{ "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", V8_BYTE_ARRAY },
	{ "v8dbg_type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE", V8_ARRAY },
	{ "v8dbg_type_TrustedWeakFixedArray__TRUSTED_WEAK_FIXED_ARRAY_TYPE", V8_ARRAY },
	{ "v8dbg_type_WeakFixedArray__WEAK_FIXED_ARRAY_TYPE", V8_ARRAY },
};

// The types of classes' and built-in constructors follow that of plain functions.
#define CLOSURE_TYPES 17

// An exported integer, or 0.
static uint32_t constant(const struct image *image, const char *name)
{
	struct image_range range;
	if (!image_find_export(image, name, &range))
		return 0;
	struct reader r = reader_at(image_bytes_from(image, range.start), 0);
	return reader_u32(&r);
}

static void set_types(struct v8_layout *layout, uint32_t first, uint32_t count, enum v8_type type)
{
	if (first && first < V8_INSTANCE_TYPES - count)
		memset(layout->types + first, type, count);
}

bool v8_is_in(const struct image *image)
{
	return constant(image, "v8dbg_SystemPointerSize");
}

char *v8_layout_init(struct v8_layout *layout, const struct image *image)
{
	uint32_t major = constant(image, MAJOR_VERSION), minor = constant(image, MINOR_VERSION);
	array_for_each(release, v8_releases) {
		if (release->major == major && release->minor == minor)
			layout->release = *release;
	}
	if (!layout->release.major)
		return xasprintf(
			"it has V8 %u.%u, and sonde knows only the releases in Node 18, 20, 22, 24, 25 and 26" V8_REMEDY,
			major, minor);
	if (constant(image, "v8dbg_TaggedSize") != 8)
		return xstrdup("sonde cannot read a V8 that compresses its pointers" V8_REMEDY);
	array_for_each(cpu, cpus) {
		if ((*cpu)->arch == image_arch(image))
			layout->cpu = *cpu;
	}
	if (!layout->cpu)
		return xstrdup("sonde reads V8 only on x86-64 and aarch64" V8_REMEDY);

	memset(layout->types, V8_STRING, FIRST_NONSTRING_TYPE);
	array_for_each(row, type_symbols)
		set_types(layout, constant(image, row->symbol), 1, row->type);
	set_types(layout, constant(image, "v8dbg_type_JSFunction__JS_FUNCTION_TYPE"), CLOSURE_TYPES,
		  V8_CLOSURE);
	layout->wasm_frame = constant(image, "v8dbg_frametype_WasmFrame");
	layout->wasm_entry_frame = constant(image, "v8dbg_frametype_JsToWasmFrame");
	return NULL;
}
