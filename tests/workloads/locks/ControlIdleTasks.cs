// expect: none
// The thread pool, and threads in Monitor.Wait and on a queue, wait for jobs that seldom come. Two compute apart.
using System;
using System.Collections.Concurrent;
using System.Threading;

static class ControlIdleTasks {
    static void Chore(long steps) {
        ulong state = (ulong)steps | 1;
        for (long i = 0; i < steps; i++) {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
        }
        if (state == 0)
            throw new InvalidOperationException();
    }

    static void Start(ThreadStart work) => new Thread(work) { IsBackground = true }.Start();

    static void Main() {
        var jobs = new BlockingCollection<long>();
        var news = new object();
        for (int i = 0; i < 3; i++) {
            Start(() => { foreach (long steps in jobs.GetConsumingEnumerable()) Chore(steps); });
            Start(() => { lock (news) Monitor.Wait(news); });
        }
        Start(() => Chore(500_000_000));
        for (int i = 0; i < 100; i++) {
            Chore(5_000_000);
            jobs.Add(20_000);
            ThreadPool.UnsafeQueueUserWorkItem(_ => Chore(20_000), null);
        }
    }
}
