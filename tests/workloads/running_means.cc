// expect: false-sharing count_ sum_ squares_
#include "workload.hh"

#include <array>
#include <cstdio>
#include <memory>
#include <random>

// Each thread of a simulation feeds an accumulator of its own.
class APART Moments
{
  public:
    __attribute__((noinline)) void add(double value)
    {
        count_++;
        sum_ += value;
        squares_ += value * value;
    }

    double variance() const
    {
        double mean = sum_ / static_cast<double>(count_);
        return squares_ / static_cast<double>(count_) - mean * mean;
    }

  private:
    long count_ = 0;
    double sum_ = 0, squares_ = 0;
};

struct alignas(128) Simulation {
    std::array<Moments, 2> moments;
};

int main(int argc, char **argv)
{
    long draws = scaled(argc, argv, 30000000);
    auto simulation = std::make_unique<Simulation>();
    run_threads(2, [draws, shared = simulation.get()](int id) {
        std::minstd_rand engine(id + 1);
        Moments &mine = shared->moments[id];
        for (long i = 0; i < draws; i++)
            mine.add(static_cast<double>(engine()) / std::minstd_rand::max());
    });
    std::printf("%.4f\n", simulation->moments[0].variance());
}
