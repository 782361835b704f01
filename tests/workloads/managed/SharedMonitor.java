// expect: true-sharing Ledger.(monitor) contended-lock
// Both threads call one synchronized method. In the twin each has a ledger of its own.
public class SharedMonitor {
    static class Ledger {
        long p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, pa, pb, pc, pd, pe, pf;

        synchronized long next(long seed) { return seed * 6364136223846793005L + 1; }
    }

    static long post(Ledger ledger) {
        long seed = 1;
        for (int i = 0; i < 10_000; i++)
            for (seed = ledger.next(seed); (seed >>> 60) != 0; )
                seed = seed * 6364136223846793005L + 1;
        return seed;
    }

    public static void main(String[] args) throws Exception {
        Ledger left = new Ledger(), right = Workers.isFixed(args) ? new Ledger() : left;
        Workers.race(() -> post(left), () -> post(right));
    }
}
