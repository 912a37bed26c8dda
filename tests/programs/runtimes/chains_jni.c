// The native method of Chains.java, which calls back into Java.
#include <jni.h>

JNIEXPORT jlong JNICALL Java_Chains_down(JNIEnv *env, jclass chains, jlong x);

JNIEXPORT jlong JNICALL Java_Chains_down(JNIEnv *env, jclass chains, jlong x)
{
	static jmethodID up;
	up = up ?: (*env)->GetStaticMethodID(env, chains, "up", "(J)J");
	return (*env)->CallStaticLongMethod(env, chains, up, x) + 1;
}
