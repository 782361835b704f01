// expect: false-sharing Counters.a Counters.b
// Two threads, each adding to its own volatile field of one object.
public class TwoVolatiles {
    static class Counters {
        volatile long a;
        volatile long b;
    }

    // Fields of one size keep their order in HotSpot. The spacer puts 128 bytes between the two,
    // and as many before them, since the interpreter reads the header for each null check.
    static class Apart {
        long h0, h1, h2, h3, h4, h5, h6, h7, h8, h9, h10, h11, h12, h13, h14, h15;
        volatile long a;
        long p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11, p12, p13, p14, p15;
        volatile long b;
    }

    static final int BATCH = 10_000, BATCHES = Workers.scaled(4_500);

    static void bumpA(Counters c) { for (int i = 0; i < BATCH; i++) c.a++; }
    static void bumpB(Counters c) { for (int i = 0; i < BATCH; i++) c.b++; }
    static void bumpA(Apart c) { for (int i = 0; i < BATCH; i++) c.a++; }
    static void bumpB(Apart c) { for (int i = 0; i < BATCH; i++) c.b++; }

    static Thread start(String name, Runnable batch) {
        Thread thread = new Thread(() -> { for (int i = 0; i < BATCHES; i++) batch.run(); }, name);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        boolean fixed = args.length > 0 && args[0].equals("fixed");
        // Objects are aligned to 8 bytes, so a line may end between a and b: but not in both of two neighbours.
        Counters[] both = { new Counters(), new Counters() };
        Apart far = new Apart();
        long begin = System.nanoTime();
        for (Counters near : both) {
            Thread left = start("left", fixed ? () -> bumpA(far) : () -> bumpA(near));
            Thread right = start("right", fixed ? () -> bumpB(far) : () -> bumpB(near));
            left.join();
            right.join();
        }
        System.out.println((System.nanoTime() - begin) / 1_000_000 + " ms");
    }
}
