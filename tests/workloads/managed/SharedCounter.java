// expect: true-sharing AtomicLong.value
// Both threads add to one AtomicLong. Padding cannot help; a LongAdder does.
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;

public class SharedCounter {
    static final AtomicLong total = new AtomicLong();
    static final LongAdder striped = new LongAdder();
    static final int BATCH = 10_000, BATCHES = Workers.scaled(11_000);

    static void countShared() { for (int i = 0; i < BATCH; i++) total.incrementAndGet(); }
    static void countStriped() { for (int i = 0; i < BATCH; i++) striped.increment(); }

    public static void main(String[] args) throws Exception {
        boolean fixed = args.length > 0 && args[0].equals("fixed");
        Runnable batch = fixed ? SharedCounter::countStriped : SharedCounter::countShared;
        long begin = System.nanoTime();
        Thread[] threads = new Thread[2];
        for (int t = 0; t < 2; t++) {
            threads[t] = new Thread(() -> { for (int i = 0; i < BATCHES; i++) batch.run(); }, "worker-" + t);
            threads[t].start();
        }
        for (Thread thread : threads)
            thread.join();
        System.out.println((System.nanoTime() - begin) / 1_000_000 + " ms");
    }
}
