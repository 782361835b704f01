// expect: none
// Actors take turns on a pool of two threads. Each works through a batch of messages on its own state, and is
// then queued again, so its state goes from thread to thread but is never used by two at once.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

public class PooledActors {
    static final int ACTORS = 15, BATCH = 20_000, TURNS = Workers.scaled(2_000);

    static class Actor implements Runnable {
        final ExecutorService pool;
        final CountDownLatch finished;
        final long[] balances = new long[128];
        long h0, h1, h2, h3, h4, h5, h6, h7;
        volatile long handled;
        long state = 1, turns;

        Actor(ExecutorService pool, CountDownLatch finished) {
            this.pool = pool;
            this.finished = finished;
        }

        void receive() {
            state = state * 6364136223846793005L + 1442695040888963407L;
            balances[32 + (int) (state >>> 58)] += state;
            handled++;
        }

        @Override
        public void run() {
            for (int i = 0; i < BATCH; i++)
                receive();
            if (++turns < TURNS)
                pool.execute(this);
            else
                finished.countDown();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        ExecutorService pool = new ThreadPoolExecutor(2, 2, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>());
        CountDownLatch finished = new CountDownLatch(ACTORS);
        for (int i = 0; i < ACTORS; i++)
            pool.execute(new Actor(pool, finished));
        finished.await();
        pool.shutdown();
    }
}
