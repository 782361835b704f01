// expect: none
// A game's two threads work on double buffers and swap them at a barrier 2,000 times a second. Nothing is
// used by both at once.
#include "records.h"
#include <barrier>
#include <cmath>
#include <thread>
#include <vector>
struct Body {
    float x, y, vx, vy;
};
int main()
{
    std::vector<Body> buffers[2] = { std::vector<Body>(256, { 1, 2, 3, 4 }),
                                     std::vector<Body>(256, { 2, 1, 4, 3 }) };
    std::barrier frame_end(2);
    auto stage = [&](int me) {
        for (int frame = 0; frame < 2000; frame++) {
            auto &bodies = buffers[(frame + me) & 1];
            for (int pass = 0; pass < 250; pass++)
                for (Body &b : bodies) {
                    float r = 1 / std::sqrt(b.x * b.x + b.y * b.y + 1);
                    b.vx -= b.x * r * .01f, b.vy -= b.y * r * .01f;
                    b.x += b.vx * .01f, b.y += b.vy * .01f;
                }
            frame_end.arrive_and_wait();
        }
    };
    std::thread t(stage, 1);
    stage(0);
    t.join();
}
