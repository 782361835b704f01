// expect: false-sharing card-table
// flags: -XX:+UseParallelGC
// Under Parallel or Serial. Each thread stores references into an array of its own,
// many lines from the other's. But every such store also marks a byte in the collector's card table,
// and one line of that table stands for 32 KiB of heap.
public class CardTable {
    static final int BATCH = 10_000, BATCHES = Workers.scaled(50_000);

    static void fill(Object[] own, Object value) {
        for (int i = 0; i < BATCH; i++)
            own[128 + (i * 7 & 255)] = value;
    }

    public static void main(String[] args) throws Exception {
        int length = args.length > 0 && args[0].equals("fixed") ? 32_768 : 512;
        Object[][] arrays = new Object[4][length];
        long begin = System.nanoTime();
        // Three adjacent pairs in turn, since one pair may straddle a line of cards.
        for (int pair = 0; pair < 3; pair++) {
            Thread[] threads = new Thread[2];
            for (int t = 0; t < 2; t++) {
                Object[] own = arrays[pair + t];
                threads[t] = new Thread(() -> { for (int i = 0; i < BATCHES; i++) fill(own, own); }, "worker-" + t);
                threads[t].start();
            }
            for (Thread thread : threads)
                thread.join();
        }
        System.out.println((System.nanoTime() - begin) / 1_000_000 + " ms");
    }
}
