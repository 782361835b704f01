// See globals.c.
#include <array>
#include <atomic>
#include <mutex>

namespace app
{
struct Empty {
};

class Base
{
  public:
    Base() = default;
    long serial = 0;
    int mark = 0;
};

struct Table : Empty, Base {
    int in_tail_padding;
    std::mutex mutex;
    std::array<std::atomic<long>, 2> counts;
    static long instances;
};

Table table;
long Table::instances;
} // namespace app

int main()
{
}
