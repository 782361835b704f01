// expect: any ConcurrentLinkedQueue.head ConcurrentLinkedQueue.tail
// The JDK's queue has its head and its tail side by side. One thread offers, and the other polls.
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;

public class LinkedQueue {
    static final int BATCH = 10_000;
    final Semaphore room = new Semaphore(64);
    final Queue<Object> queue = new ConcurrentLinkedQueue<>();

    void produce() {
        for (int i = room.tryAcquire() ? 0 : BATCH; i < BATCH; i++)
            queue.offer(queue);
    }

    int taken;

    void consume() {
        int count = 0;
        for (int i = 0; i < BATCH; i++)
            count += queue.poll() != null ? 1 : 0;
        for (taken += count; taken >= BATCH; taken -= BATCH)
            room.release();
    }

    public static void main(String[] args) throws Exception {
        // A line ends between head and tail in one queue of eight.
        for (LinkedQueue each : new LinkedQueue[] { new LinkedQueue(), new LinkedQueue(), new LinkedQueue() })
            Workers.race(each::produce, each::consume);
    }
}
