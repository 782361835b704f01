// expect: false-sharing long[][40] long[][41]
// Each thread counts in its own element. The twin has the stride that the advice gives.
import java.util.concurrent.atomic.AtomicLongArray;

public class ArraySlots {
    static void count(AtomicLongArray slots, int slot) { for (int i = 0; i < 10_000; i++) slots.incrementAndGet(slot); }

    public static void main(String[] args) throws Exception {
        int stride = Workers.isFixed(args) ? 16 : 1;
        // A line may end between the elements, but not in both of two neighbouring arrays.
        for (AtomicLongArray slots : new AtomicLongArray[] { new AtomicLongArray(101), new AtomicLongArray(101) })
            Workers.race(() -> count(slots, 40), () -> count(slots, 40 + stride));
    }
}
