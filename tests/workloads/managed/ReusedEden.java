// expect: none
// flags: -XX:+UseSerialGC -Xmn2m
// No thread ever sees the other's objects, but after each collection
// the same addresses are handed out again, often to the other thread. The twin allocates nothing.
public class ReusedEden {
    static class Tally {
        volatile long count;
    }

    static final int BATCH = 50_000, BATCHES = Workers.scaled(4_000);

    static void work(boolean allocates) {
        Object[] keep = new Object[64];
        Tally tally = new Tally();
        for (int batch = 0; batch < BATCHES; batch++) {
            if (allocates)
                tally = new Tally();
            keep[32] = tally;
            for (int i = 0; i < BATCH; i++)
                tally.count++;
            for (int i = 0; allocates && i < 8; i++)
                keep[33] = new byte[40_000];
        }
    }

    public static void main(String[] args) throws Exception {
        boolean fixed = args.length > 0 && args[0].equals("fixed");
        long begin = System.nanoTime();
        Thread[] threads = new Thread[2];
        for (int t = 0; t < 2; t++) {
            threads[t] = new Thread(() -> work(!fixed), "worker-" + t);
            threads[t].start();
        }
        for (Thread thread : threads)
            thread.join();
        System.out.println((System.nanoTime() - begin) / 1_000_000 + " ms");
    }
}
