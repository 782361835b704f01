// expect: none
// The threads of two pools, and one in Object.wait, wait for jobs that seldom come. Two threads compute apart.
import java.util.concurrent.*;

public class ControlIdleExecutor {
    static void chore(long steps) {
        long state = steps | 1;
        for (long i = 0; i < steps; i++) {
            state ^= state << 13;
            state ^= state >>> 7;
            state ^= state << 17;
        }
        if (state == 0)
            throw new IllegalStateException();
    }

    public static void main(String[] args) throws Exception {
        ExecutorService fixed = Executors.newFixedThreadPool(6), stealing = Executors.newWorkStealingPool(4);
        Object news = new Object();
        fixed.submit(() -> { synchronized (news) { news.wait(); } return 0; });
        fixed.submit(() -> chore(500_000_000));
        for (int i = 0; i < 100; i++) {
            chore(5_000_000);
            (i % 2 == 0 ? fixed : stealing).submit(() -> chore(20_000));
        }
        fixed.shutdownNow();
    }
}
