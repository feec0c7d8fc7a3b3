// The standard library gives deep inlining, cold parts and split ranges.

#include <map>
#include <vector>

int main(int argc, char **argv) {
    std::map<int, std::vector<char *>> groups;
    auto add = [&](int i) __attribute__((always_inline)) { groups[i % 3].push_back(argv[i]); };
    for (int i = 0; i < argc; i++)
        add(i);
    return groups.at(0).size();
}
