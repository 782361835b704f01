// Threads at a lock, or waiting for work. Usage: RuntimeLocks KIND MILLISECONDS [virtual] [jfr] [collect]
// Prints the ns that a clock around the lock calls measured, and with `jfr` those that Flight Recorder did.
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedClass;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

public class RuntimeLocks {
    static final int WORKERS = 8;
    static final LongAdder waited = new LongAdder();

    static void nap() {
        LockSupport.parkNanos(1_000_000);
    }

    static long crunch(int rounds) {
        long x = 1;
        for (int i = 0; i < rounds; i++) x = x * 31 + (x >>> 7) + i;
        return x;
    }

    static final class Inventory {
        static final ReentrantReadWriteLock TABLE = new ReentrantReadWriteLock();
        final Object guard = new Object();
        final ReentrantLock lock = new ReentrantLock();
        long items;

        void count() {
            long since = System.nanoTime();
            synchronized (guard) {
                waited.add(System.nanoTime() - since);
                nap();
            }
        }

        void reserve(boolean busy) {
            long since = System.nanoTime();
            lock.lock();
            try {
                waited.add(System.nanoTime() - since);
                if (busy) items += crunch(200_000);
                else nap();
            } finally {
                lock.unlock();
            }
        }

        void look(boolean reloads) {
            var side = reloads ? TABLE.writeLock() : TABLE.readLock();
            long since = System.nanoTime();
            side.lock();
            try {
                waited.add(System.nanoTime() - since);
                if (reloads) nap();
            } finally {
                side.unlock();
            }
        }
    }

    // Waits for work in each way that the JDK has.
    static void idle(ExecutorService threads, long end) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(WORKERS);
        CountDownLatch over = new CountDownLatch(1);
        Semaphore jobs = new Semaphore(0);
        Object bell = new Object();
        threads.submit(() -> { over.await(); return null; });
        threads.submit(() -> { while (true) jobs.acquire(); });
        threads.submit(() -> { synchronized (bell) { while (true) bell.wait(); } });
        while (System.nanoTime() < end) {
            pool.submit(() -> crunch(100_000)).get();
            jobs.release();
            synchronized (bell) { bell.notify(); }
            nap();
        }
        over.countDown();
    }

    static long recorded(Recording recording) throws Exception {
        Path file = Files.createTempFile("locks", ".jfr");
        recording.dump(file);
        long sum = 0;
        for (RecordedEvent event : RecordingFile.readAllEvents(file)) {
            boolean parks = event.hasField("parkedClass");
            RecordedClass lock = event.getClass(parks ? "parkedClass" : "monitorClass");
            if (lock != null && lock.getName().matches(parks ? ".*locks.Reentrant.*" : "java.lang.Object"))
                sum += event.getDuration().toNanos();
        }
        Files.delete(file);
        return sum;
    }

    static Recording startRecording() {
        Recording recording = new Recording();
        for (String event : List.of("jdk.JavaMonitorEnter", "jdk.ThreadPark"))
            recording.enable(event).withThreshold(Duration.ZERO).withoutStackTrace();
        recording.start();
        return recording;
    }

    public static void main(String[] arguments) throws Exception {
        List<String> options = List.of(arguments);
        String kind = arguments[0];
        Recording recording = options.contains("jfr") ? startRecording() : null;
        ExecutorService threads = options.contains("virtual")
            ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
            : Executors.newCachedThreadPool();
        long end = System.nanoTime() + 1_000_000L * Integer.parseInt(arguments[1]);
        Inventory inventory = new Inventory();
        CountDownLatch done = new CountDownLatch(kind.equals("idle") ? 0 : WORKERS);
        for (long i = done.getCount(); i > 0; i--) {
            boolean first = i == 1;
            threads.submit(() -> {
                while (System.nanoTime() < end) {
                    if (kind.equals("monitor")) inventory.count();
                    else if (kind.equals("read-write")) inventory.look(first);
                    else inventory.reserve(kind.equals("busy"));
                    if (!first || !kind.equals("read-write")) LockSupport.parkNanos(100_000);
                }
                done.countDown();
            });
        }
        if (kind.equals("idle")) idle(threads, end);
        while (options.contains("collect") && System.nanoTime() < end) {
            Thread.sleep(50);
            garbage = new byte[4 << 20];
            for (int i = 0; i < 4096; i++) garbage = new byte[4096];
        }
        done.await();
        System.out.println(waited.sum() + " " + (recording == null ? 0 : recorded(recording)));
        System.exit(0);
    }

    static volatile byte[] garbage;
}
