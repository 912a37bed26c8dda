// Calls functions whose names have scopes, template arguments and parameters.
#define KEEP __attribute__((noinline))

namespace db
{
template <typename T> class Stack
{
	volatile T top;

      public:
	KEEP void push(T value)
	{
		top = value;
	}

	KEEP T pop()
	{
		return top;
	}
};

namespace
{
KEEP void fill(Stack<int> &stack)
{
	for (int i = 0; i < 10; i++)
		stack.push(i);
}
} // namespace
} // namespace db

int main()
{
	db::Stack<int> ints;
	db::Stack<long> longs;
	db::fill(ints);
	longs.push(9);
	return ints.pop() != longs.pop();
}
