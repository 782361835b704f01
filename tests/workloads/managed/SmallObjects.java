// expect: false-sharing Tally.count neighbouring-blocks
// Each thread has an object of its own, and the two were allocated one after the other.
public class SmallObjects {
    static class Tally { volatile int count; }

    static void add(Tally tally) { for (int i = 0; i < 10_000; i++) tally.count++; }

    public static void main(String[] args) throws Exception {
        Tally[] all = new Tally[64];
        for (int i = 0; i < all.length; i++)
            all[i] = new Tally();
        // A line may end between two objects, but not in both of two neighbouring pairs.
        for (int first = 8; first < 10; first++) {
            Tally left = all[first], right = all[first + (Workers.isFixed(args) ? 32 : 1)];
            Workers.race(() -> add(left), () -> add(right));
        }
    }
}
