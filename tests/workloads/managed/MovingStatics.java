// expect: false-sharing Stats.hits Stats.misses
// Two static fields, which live in the heap (in the Class object), while collections move things about.
public class MovingStatics {
    static class Stats {
        static volatile int hits;
        static volatile int misses;
    }

    static class Apart {
        static volatile int hits;
        static int p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11, p12, p13, p14, p15;
        static int q0, q1, q2, q3, q4, q5, q6, q7, q8, q9, q10, q11, q12, q13, q14, q15;
        static volatile int misses;
    }

    static final int BATCH = 10_000, BATCHES = Workers.scaled(8_000);
    static Object garbage;

    static void hit() { for (int i = 0; i < BATCH; i++) Stats.hits++; }
    static void miss() { for (int i = 0; i < BATCH; i++) Stats.misses++; }
    static void hitApart() { for (int i = 0; i < BATCH; i++) Apart.hits++; }
    static void missApart() { for (int i = 0; i < BATCH; i++) Apart.misses++; }

    static Thread start(String name, Runnable batch, boolean litters) {
        Thread thread = new Thread(() -> {
            for (int i = 0; i < BATCHES; i++) {
                batch.run();
                if (litters)
                    garbage = new byte[100_000];
            }
        }, name);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        boolean fixed = args.length > 0 && args[0].equals("fixed");
        long begin = System.nanoTime();
        Thread left = start("left", fixed ? MovingStatics::hitApart : MovingStatics::hit, true);
        Thread right = start("right", fixed ? MovingStatics::missApart : MovingStatics::miss, false);
        left.join();
        right.join();
        System.out.println((System.nanoTime() - begin) / 1_000_000 + " ms");
    }
}
