// The native method of Chains.java, which calls back into Java. The JNI specification fixes each
// function's index in the table, so this needs no header from a JDK.
#include <stdint.h>

struct jni {
	void *before[113];
	void *(*get_static_method_id)(struct jni **env, void *class, const char *name,
				      const char *signature);
	void *between[21];
	int64_t (*call_static_long_method)(struct jni **env, void *class, void *method, ...);
};

int64_t Java_Chains_down(struct jni **env, void *chains, int64_t x);

int64_t Java_Chains_down(struct jni **env, void *chains, int64_t x)
{
	static void *up;
	up = up ?: (*env)->get_static_method_id(env, chains, "up", "(J)J");
	return (*env)->call_static_long_method(env, chains, up, x) + 1;
}
