// Deep inlining, and functions that DWARF keeps inside namespaces, types and other functions.
#include <algorithm>
#include <map>
#include <vector>

namespace shapes
{
class Grid
{
	std::map<int, int> cells;

      public:
	__attribute__((noinline)) int sum(std::vector<int> &keys)
	{
		auto weigh = [this](int key) __attribute__((noinline))
		{
			return cells[key];
		};
		std::sort(keys.begin(), keys.end(), [](int a, int b) { return a > b; });
		return weigh(keys[0]);
	}
};
} // namespace shapes

int main(int argc, char **)
{
	std::vector<int> keys(argc * 100);
	return shapes::Grid().sum(keys);
}
