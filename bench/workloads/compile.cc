// Input for the compiler workload: template-heavy, so the compiler's stacks run deep.
#include <map>
#include <regex>
#include <string>

std::map<std::string, int> count_words(const std::string &text)
{
	static const std::regex word("[a-z]+");
	std::map<std::string, int> counts;
	for (std::sregex_iterator it(text.begin(), text.end(), word), end; it != end; ++it)
		++counts[it->str()];
	return counts;
}
