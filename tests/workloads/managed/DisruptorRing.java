// expect: true-sharing Sequence.value
// jar: disruptor
// The Disruptor pads its sequences, so what is left is that two producers claim slots from one.
import com.lmax.disruptor.BusySpinWaitStrategy;
import com.lmax.disruptor.RingBuffer;

public class DisruptorRing {
    static void publish(RingBuffer<Object> ring) {
        for (int i = 0; i < 10_000; i++)
            ring.publish(ring.next());
    }

    public static void main(String[] args) throws Exception {
        RingBuffer<Object> ring = RingBuffer.createMultiProducer(Object::new, 1024, new BusySpinWaitStrategy());
        Workers.race(() -> publish(ring), () -> publish(ring));
    }
}
