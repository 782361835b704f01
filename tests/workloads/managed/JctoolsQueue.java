// expect: true-sharing MpmcArrayQueue.producerIndex MpmcArrayQueue.consumerIndex
// jar: jctools-core
// JCTools pads its indexes, so what is left is that both threads advance each.
import java.util.Queue;
import org.jctools.queues.MpmcArrayQueue;

public class JctoolsQueue {
    static void exchange(Queue<Object> queue) {
        for (int i = 0; i < 10_000; i++) {
            queue.offer(queue);
            queue.poll();
        }
    }

    public static void main(String[] args) throws Exception {
        Queue<Object> queue = new MpmcArrayQueue<>(1024);
        Workers.race(() -> exchange(queue), () -> exchange(queue));
    }
}
