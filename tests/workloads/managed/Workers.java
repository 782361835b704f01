// What the Java workloads share. -Dpercent=50 halves their work.
public class Workers {
    static int scaled(int count) {
        return (int) ((long) count * Integer.getInteger("percent", 100) / 100);
    }

    static boolean isFixed(String[] args) {
        return args.length > 0 && args[0].equals("fixed");
    }

    // Two threads repeat their batches, for two seconds at full scale.
    static void race(Runnable left, Runnable right) throws InterruptedException {
        long end = System.nanoTime() + scaled(2_000) * 1_000_000L;
        Thread[] threads = {
            new Thread(() -> { while (System.nanoTime() < end) left.run(); }, "left"),
            new Thread(() -> { while (System.nanoTime() < end) right.run(); }, "right"),
        };
        for (Thread thread : threads)
            thread.start();
        for (Thread thread : threads)
            thread.join();
    }
}
