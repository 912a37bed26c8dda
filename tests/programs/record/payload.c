// A program or a plugin whose one busy function is called NAME. Builds differ in nothing else.
#include "../../cases/burn.h"

#ifndef NAME
#define NAME own
#endif
#ifndef MS
#define MS 100
#endif

// The linker's build id leaves out the symbol table.
#define TEXT(word) #word
#define EXPANDED_TEXT(word) TEXT(word)
const char mark[] = EXPANDED_TEXT(NAME);

void NAME(int ms);
void entry(int ms);

KEEP void NAME(int ms)
{
	BURN_MS(ms);
}

KEEP void entry(int ms)
{
	NAME(ms);
}

int main(void)
{
	entry(MS);
	return 0;
}
