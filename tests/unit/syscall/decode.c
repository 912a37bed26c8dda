// What a real program cannot show on this machine: the other CPU, odd values, and calls cut short.
// tests/trace/test_trace_decoding.py has the usual cases.
#include <fcntl.h>
#include <signal.h>

#include "calls.h"

#define PENDING INT64_MIN
#define UNREADABLE 0x1000
#define AT(pointer) ((uint64_t)(uintptr_t)(pointer))

// All that a test points to is in here, so that a plan may read past an object's end.
static uint8_t memory[KIB(64)];
static size_t memory_used;
static struct buffer copies, text;

static uint64_t place(const void *bytes, size_t size)
{
	memory_used += size;
	assert_true(memory_used <= sizeof(memory));
	return AT(memcpy(memory + memory_used - size, bytes, size));
}

#define STRING(literal) place(literal, sizeof(literal))
#define WORDS(...) place((uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static size_t read_memory(void *context UNUSED, uint64_t address, void *out, size_t size)
{
	size_t offset = address - AT(memory);
	if (offset >= memory_used)
		return 0;
	size = MIN(size, memory_used - offset);
	memcpy(out, memory + offset, size);
	return size;
}

static size_t fd_path(void *context UNUSED, int fd, char *out, size_t size UNUSED)
{
	const char *path = fd == 3 ? "/etc" : fd == 4 ? "/a\x1b[2J\"" : "";
	return (char *)mempcpy(out, path, strlen(path)) - out;
}

static struct syscall_call make(uint32_t abi, const char *name, int64_t result,
				const uint64_t *args)
{
	static const struct syscall_source source = { read_memory, fd_path };
	AUTO(syscall_selection_cleanup) struct syscall_selection *selection = select_all(8);
	struct syscall_call call = { .abi = abi, .number = number_of(abi, name) };
	memcpy(call.args, args, sizeof(call.args));
	copies.size = 0;
	add_copies(selection, &call, &source, &copies);
	if (result != PENDING) {
		call.returned = true;
		call.result = result;
		add_copies(selection, &call, &source, &copies);
	}
	return call;
}

#define CALL(abi, name, result, ...) \
	make(abi, name, result, (uint64_t[SYSCALL_ARGS]){ __VA_ARGS__ })

static const char *shown(void (*put)(struct buffer *, const struct syscall_call *),
			 struct syscall_call call)
{
	text.size = 0;
	put(&text, &call);
	return buffer_text(&text);
}

#define assert_args(call, expected) assert_string_equal(shown(syscall_put_args, call), expected)
#define assert_json(call, expected) \
	assert_string_equal(shown(syscall_put_args_json, call), expected)
#define assert_result(call, expected) assert_string_equal(shown(syscall_put_result, call), expected)

TEST(flags_follow_the_calls_cpu)
{
	assert_args(CALL(X86_64, "openat", 3, AT_FDCWD, STRING("d"), 040000),
		    "dfd: CWD, filename: \"d\", flags: RDONLY|DIRECT");
	assert_args(CALL(AARCH64, "openat", 3, AT_FDCWD, STRING("d"), 040000),
		    "dfd: CWD, filename: \"d\", flags: RDONLY|DIRECTORY");
	assert_args(CALL(AARCH64, "openat", 3, AT_FDCWD, STRING("d"), 020040002, 0600),
		    "dfd: CWD, filename: \"d\", flags: RDWR|TMPFILE, mode: 0600");
	assert_args(CALL(X86_64, "mprotect", 0, 0, 1, 0x11),
		    "start: NULL, len: 1, prot: READ|0x10");
	assert_args(CALL(AARCH64, "mprotect", 0, 0, 1, 0x11),
		    "start: NULL, len: 1, prot: READ|BTI");
}

TEST(layouts_follow_the_calls_cpu)
{
	uint64_t stat = WORDS(0, 0, 0100644, 040755, 0, 0, 42, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
	assert_args(CALL(X86_64, "fstat", 0, 0, stat),
		    "fd: 0, statbuf: {st_mode: DIR|0755, st_size: 42}");
	assert_args(CALL(AARCH64, "fstat", 0, 0, stat),
		    "fd: 0, statbuf: {st_mode: REG|0644, st_size: 42}");

	uint64_t event = WORDS(1 | 7ull << 32, 9ull << 32);
	assert_args(CALL(X86_64, "epoll_ctl", 0, 5, 1, 6, event),
		    "epfd: 5, op: ADD, fd: 6, event: {events: IN, data: 0x7}");
	assert_args(CALL(AARCH64, "epoll_ctl", 0, 5, 1, 6, event),
		    "epfd: 5, op: ADD, fd: 6, event: {events: IN, data: 0x900000000}");

	assert_args(CALL(X86_64, "clone", 9, 0x80011, 0, 0xa, 0xb, 0xc),
		    "clone_flags: SETTLS|SIGCHLD, newsp: NULL, tls: 0xc");
	assert_args(CALL(AARCH64, "clone", 9, 0x80011, 0, 0xa, 0xb, 0xc),
		    "clone_flags: SETTLS|SIGCHLD, newsp: NULL, tls: 0xb");
}

TEST(a_32_bit_call_never_has_a_64_bit_name)
{
	static const struct {
		uint32_t abi, number;
		const char *name;
	} cases[] = {
		{ X86_64, 5, "fstat" },
		{ AARCH64, 5, "setxattr" },
		{ I386, 5, "i386:open" },
		{ I386, 999, "i386:syscall_999" },
		{ AUDIT_ARCH_ARM, 5, "arm:syscall_5" },
		{ X86_64, 0x40000005, "x32:syscall_5" },
		{ X86_64, 999, "syscall_999" },
		{ X86_64, UINT32_MAX, "syscall_-1" },
		{ 0, 5, "other:syscall_5" },
	};
	array_for_each(c, cases) {
		text.size = 0;
		syscall_put_name(&text, c->abi, c->number);
		assert_string_equal(buffer_text(&text), c->name);
	}
	assert_args(CALL(I386, "i386:open", 3, UINT64_MAX, 2),
		    "arg0: 0xffffffff, arg1: 0x2, arg2: 0, arg3: 0, arg4: 0, arg5: 0");
}

TEST(what_is_unknown_is_a_number)
{
	assert_args(CALL(X86_64, "lseek", 0, 0, 0, 77), "fd: 0, offset: 0, whence: 77");
	assert_args(CALL(X86_64, "open", -EFAULT, UNREADABLE, 0x40000003),
		    "filename: 0x1000, flags: 0x40000003");
	assert_args(CALL(X86_64, "ioctl", 0, 0, 0xc0de0001, 5), "fd: 0, cmd: 0xc0de0001, arg: 0x5");
	assert_json(CALL(X86_64, "kill", 0, -1, 99), "{\"pid\":-1,\"sig\":99}");
	assert_json(CALL(X86_64, "chdir", -EFAULT, 0), "{\"filename\":null}");
	assert_result(CALL(X86_64, "close", -4000, 0), "-1 (errno 4000)");
	assert_null(syscall_errno_name(4000));
	assert_null(syscall_errno_name(0));
}

TEST(the_upper_half_of_an_int_is_ignored)
{
	uint64_t junk = 0xdeadbeefull << 32;
	assert_args(CALL(X86_64, "fcntl", 0, junk | 3, junk | F_GETFD, junk),
		    "fd: 3</etc>, cmd: GETFD");
}

TEST(what_the_kernel_has_not_written_is_an_address)
{
	uint64_t address = STRING("stale");
	AUTO_FREE char *expected = xasprintf("fd: 3</etc>, buf: %#lx, count: 5", address);
	assert_args(CALL(X86_64, "read", PENDING, 3, address, 5), expected);
	assert_args(CALL(X86_64, "read", -EIO, 3, address, 5), expected);
	assert_args(CALL(X86_64, "read", 2, 3, address, 5), "fd: 3</etc>, buf: \"st\", count: 5");
	assert_args(CALL(X86_64, "read", 0, 3, address, 5), "fd: 3</etc>, buf: \"\", count: 5");
	assert_args(CALL(X86_64, "write", PENDING, 3, address, 5),
		    "fd: 3</etc>, buf: \"stale\", count: 5");
	assert_null(strstr(shown(syscall_put_args, CALL(X86_64, "wait4", 0, -1, address, 1)), "{"));
	// With no room, getxattr returns the size and writes nothing.
	assert_args(CALL(X86_64, "fgetxattr", 5, 0, STRING("n"), address, 0),
		    "fd: 0, name: \"n\", value: \"\", size: 0");
}

TEST(results_say_what_the_program_saw)
{
	assert_result(CALL(X86_64, "dup", 3, 0), "3</etc>");
	assert_result(CALL(X86_64, "read", 3, 0), "3");
	assert_result(CALL(X86_64, "brk", 0x7f00, 0), "0x7f00");
	assert_result(CALL(X86_64, "dup", -ENOENT, 0), "-1 ENOENT (No such file or directory)");
	assert_result(CALL(X86_64, "pause", -514, 0),
		      "? ERESTARTNOHAND (Restarted unless a handler runs)");
	assert_result(CALL(X86_64, "exit", PENDING, 0), "?");
}

TEST(buffers_are_cut_and_paths_are_not)
{
	uint64_t address = STRING("/longer/than/eight");
	assert_args(CALL(X86_64, "write", 18, 0, address, 18),
		    "fd: 0, buf: \"/longer/\"..., count: 18");
	assert_json(
		CALL(X86_64, "write", 18, 3, address, 18),
		"{\"fd\":3,\"fd_path\":\"/etc\",\"buf\":\"/longer/\",\"buf_truncated\":true,\"count\":18}");
	assert_json(CALL(X86_64, "chdir", 0, address), "{\"filename\":\"/longer/than/eight\"}");

	char longest[4096] = { 0 };
	memset(longest, 'x', sizeof(longest) - 1);
	AUTO_FREE char *expected = xasprintf("{\"filename\":\"%s\"}", longest);
	assert_json(CALL(X86_64, "chdir", 0, STRING(longest)), expected);
}

TEST(a_long_argv_says_that_it_goes_on)
{
	uint64_t pointers[SYSCALL_MAX_ITEMS + 2] = { 0 }, word = STRING("a");
	for (size_t count = 0; count <= SYSCALL_MAX_ITEMS + 1; count++) {
		uint64_t array = place(pointers, sizeof(pointers));
		const char *args =
			shown(syscall_put_args, CALL(X86_64, "execve", 0, word, array, array));
		AUTO_FREE char *ending = xasprintf("], envp: {count: %zu}", count);
		assert_true(ends_with(args, ending));
		assert_int_equal(strstr(args, ", ...]") != NULL, count > SYSCALL_MAX_ITEMS);
		pointers[count] = word;
	}
}

// A control message is its length, its level and type, and its data.
static const char *control_of(uint64_t control, uint64_t size)
{
	uint64_t header = WORDS(0, 0, 0, 0, control, size, 0);
	return strstr(shown(syscall_put_args, CALL(X86_64, "sendmsg", 0, 0, header)),
		      "msg_control");
}

TEST(records_end_where_their_lengths_stop_making_sense)
{
	assert_string_equal(
		control_of(WORDS(18, 77 | 5ull << 32, 'h' | 'i' << 8, 0, 0), 40),
		"msg_control: [{cmsg_level: 77, cmsg_type: 5, cmsg_data: \"hi\"}, ...], "
		"msg_controllen: 40}, flags: 0");
	assert_string_equal(control_of(WORDS(UINT64_MAX, 1 | 1ull << 32, 3), 24),
			    "msg_control: [...], msg_controllen: 24}, flags: 0");
	assert_string_equal(control_of(UNREADABLE, 24),
			    "msg_control: 0x1000, msg_controllen: 24}, flags: 0");
}

// Leaves the call only the start of its first copy.
static struct syscall_call with_only(struct syscall_call call, uint32_t size)
{
	memcpy(copies.data + offsetof(struct syscall_copy, size), &size, sizeof(size));
	call.copies.size = sizeof(struct syscall_copy) + size;
	return call;
}

TEST(older_captures_show_what_they_copied)
{
	uint64_t messages = WORDS(0, 0, 0x20, 1, 0x30, 24, 0, 5, 0, 0, 0, 0, 0, 0, 0, 0);
	assert_args(with_only(CALL(X86_64, "sendmmsg", 2, 0, messages, 2), 56),
		    "fd: 0, mmsg: [{msg_iov: 0x20, msg_control: 0x30, msg_controllen: 24}, ...], "
		    "vlen: 2, flags: 0");
	assert_args(
		with_only(CALL(X86_64, "recvmmsg", 1, 0, messages, 2), 64),
		"fd: 0, mmsg: [{msg_iov: 0x20, msg_control: 0x30, msg_controllen: 24, msg_len: 5, "
		"msg_flags: 0}], vlen: 2, flags: 0, timeout: NULL");
	assert_args(
		with_only(CALL(X86_64, "getrusage", 0, 0, WORDS(1, 2, 3, 4, 5, 0, 0, 0, 0, 0)), 80),
		"who: SELF, ru: {ru_utime: {tv_sec: 1, tv_usec: 2}, "
		"ru_stime: {tv_sec: 3, tv_usec: 4}, ru_maxrss: 5}");
}

TEST(bytes_from_the_target_are_escaped)
{
	uint64_t address = STRING("\0\0"
				  "1\n\xff\x9bé");
	assert_args(CALL(X86_64, "write", 8, 4, address, 8),
		    "fd: 4</a\\x1b[2J\\\">, buf: \"\\0\\x001\\n\\xff\\x9bé\", count: 8");
	// The cut falls within a character.
	assert_json(CALL(X86_64, "write", 7, 0, address, 7),
		    "{\"fd\":0,\"buf\":\"\\u0000\\u00001\\n\\\\xff\\\\x9b\\\\xc3\",\"count\":7}");
}

static bool has_path(struct syscall_call call, const char *glob)
{
	return syscall_has_path(&call, glob);
}

TEST(a_path_is_found_wherever_the_call_names_one)
{
	uint64_t name = STRING("passwd");
	assert_true(has_path(CALL(X86_64, "rename", 0, STRING("x"), name), "pass*"));
	assert_true(has_path(CALL(X86_64, "close", 0, 3), "/etc"));
	assert_true(has_path(CALL(X86_64, "unlinkat", -EPERM, 3, name), "/etc/passwd"));
	assert_true(has_path(CALL(X86_64, "open", 3, name), "/etc"));
	assert_true(has_path(CALL(X86_64, "connect", 0, 0, STRING("\1\0/run/s"), 9), "/run/*"));
	assert_false(has_path(CALL(X86_64, "write", 6, 0, name, 6), "*"));
	assert_false(has_path(CALL(X86_64, "mmap", 0x1000, 0, 1, 3, 0x22, 3), "*"));
}

TEST(a_path_is_normalized_without_looking_at_files)
{
	static const char *const pairs[][2] = {
		{ "/a//b/./c/", "/a/b/c" },
		{ "/a/b/../../../c", "/c" },
		{ "/..", "/" },
		{ "a/..", "." },
		{ "../../a/../b", "../../b" },
		{ "a/../../b", "../b" },
		{ "..a/.b/...", "..a/.b/..." },
		{ "", "" },
	};
	array_for_each(pair, pairs) {
		AUTO_FREE char *path = xstrdup((*pair)[0]);
		path_normalize(path);
		assert_string_equal(path, (*pair)[1]);
	}
}

TEST(a_relative_glob_matches_in_any_directory)
{
	struct syscall_call call = CALL(X86_64, "chdir", 0, STRING("/srv/app/conf/"));
	assert_true(has_path(call, "app/conf/"));
	assert_true(has_path(call, "c*"));
	assert_false(has_path(call, "pp/conf/"));
	assert_false(has_path(call, "/app/conf/"));
	assert_false(has_path(call, "app"));
	assert_true(has_path(CALL(X86_64, "close", 0, 3), "etc"));
	assert_true(has_path(CALL(X86_64, "chdir", -ENOENT, STRING("absent")), "*/absent"));
	assert_false(has_path(CALL(X86_64, "chdir", -ENOENT, STRING("absent")), "*/sent"));
}

TEST(unused_arguments_are_dropped)
{
	struct syscall_call call = CALL(X86_64, "open", 3, 1, O_WRONLY, 2, 3, 4, 5);
	syscall_drop_unused_args(&call);
	assert_memory_equal(call.args, ((uint64_t[SYSCALL_ARGS]){ 1, O_WRONLY }),
			    sizeof(call.args));
	call = CALL(I386, "i386:getpid", 3, 1, 2, 3, 4, 5, 6);
	syscall_drop_unused_args(&call);
	assert_int_equal(call.args[5], 6);
}

TEST(a_signal_shows_its_cause)
{
	siginfo_t info = { .si_signo = SIGSEGV, .si_code = SEGV_ACCERR, .si_addr = (void *)0x10 };
	text.size = 0;
	syscall_put_signal(&text, 34);
	syscall_put_siginfo(&text, (struct span){ (uint8_t *)&info, sizeof(info) });
	info = (siginfo_t){ .si_signo = SIGSEGV, .si_code = SI_USER };
	info.si_pid = 12;
	syscall_put_siginfo(&text, (struct span){ (uint8_t *)&info, 24 });
	assert_string_equal(buffer_text(&text),
			    "SIGRT_2{code: ACCERR, addr: 0x10}{code: USER, pid: 12, uid: 0}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flags_follow_the_calls_cpu),
		cmocka_unit_test(layouts_follow_the_calls_cpu),
		cmocka_unit_test(a_32_bit_call_never_has_a_64_bit_name),
		cmocka_unit_test(what_is_unknown_is_a_number),
		cmocka_unit_test(the_upper_half_of_an_int_is_ignored),
		cmocka_unit_test(what_the_kernel_has_not_written_is_an_address),
		cmocka_unit_test(results_say_what_the_program_saw),
		cmocka_unit_test(buffers_are_cut_and_paths_are_not),
		cmocka_unit_test(a_long_argv_says_that_it_goes_on),
		cmocka_unit_test(records_end_where_their_lengths_stop_making_sense),
		cmocka_unit_test(older_captures_show_what_they_copied),
		cmocka_unit_test(bytes_from_the_target_are_escaped),
		cmocka_unit_test(a_path_is_found_wherever_the_call_names_one),
		cmocka_unit_test(a_path_is_normalized_without_looking_at_files),
		cmocka_unit_test(a_relative_glob_matches_in_any_directory),
		cmocka_unit_test(unused_arguments_are_dropped),
		cmocka_unit_test(a_signal_shows_its_cause),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
