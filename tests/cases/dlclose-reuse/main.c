#include "../burn.h"
#include <dlfcn.h>

static KEEP int run_plugin(const char *path, const char *name)
{
	void *lib = dlopen(path, RTLD_NOW);
	CHECK(lib);
	int (*entry)(void) = (int (*)(void))dlsym(lib, name);
	CHECK(entry);
	int result = entry();
	dlclose(lib);
	return result;
}

static KEEP int use_alpha(void)
{
	return run_plugin("./alpha.so", "alpha_entry");
}
static KEEP int use_beta(void)
{
	return run_plugin("./beta.so", "beta_entry");
}

int main(void)
{
	int alpha = 0, beta = 0;
	for (int i = 0; i < 10; i++) {
		beta += use_beta();
		alpha += use_alpha();
	}
	printf("alpha %d beta %d\n", alpha, beta);
	return 0;
}
