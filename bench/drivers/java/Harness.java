import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Phaser;
import org.agrona.IoUtil;

/** The timing loop of the contenders on the JVM. bench/README.md gives the protocol. */
final class Harness {
    /** An untimed run of at most this many entries comes first, so that the timed one is of compiled code. */
    private static final long WARM_ENTRIES = 1_000_000;

    private static final long FRAME_BYTES = 32;
    private static final long SPARE_BYTES = 256 << 20;

    private final Map<String, String> job = new HashMap<>();

    private Harness(String[] arguments) {
        for (String argument : arguments) {
            String[] pair = argument.split("=", 2);
            job.put(pair[0], pair[1]);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        new Harness(arguments).run();
    }

    private void run() throws Exception {
        if (!"rate".equals(job.get("workload"))) {
            throw new IllegalArgumentException("unknown workload " + job.get("workload"));
        }
        Path dir = Path.of(job.get("dir"));
        Path warm = Files.createDirectory(dir.resolve("warm"));
        long entries = Long.parseLong(job.get("entries"));
        rate(warm, Math.min(entries, WARM_ENTRIES));
        IoUtil.delete(warm.toFile(), false);
        System.out.println("seconds " + rate(dir, entries));
    }

    /** Appends flat out. The clock runs from the threads' release until the kernel has the last entry. */
    private double rate(Path dir, long entries) throws InterruptedException, IOException {
        int threadCount = Integer.parseInt(job.get("threads"));
        long share = entries / threadCount;
        byte[] payload = new byte[Integer.parseInt(job.get("bytes"))];
        for (int i = 0; i < payload.length; i++) {
            payload[i] = (byte) ('a' + i % 26);
        }
        try (Recorder recorder = open(dir)) {
            Phaser gate = new Phaser(threadCount + 1);
            List<Thread> threads = new ArrayList<>();
            for (int t = 0; t < threadCount; t++) {
                threads.add(new Thread(() -> {
                    Recorder.Appender appender = recorder.attach(payload);
                    gate.arriveAndAwaitAdvance();
                    gate.arriveAndAwaitAdvance();
                    appender.append(share);
                }));
            }
            threads.forEach(Thread::start);
            gate.arriveAndAwaitAdvance();
            touchMemory(dir, 2 * entries * (payload.length + FRAME_BYTES) + SPARE_BYTES);
            long start = System.nanoTime();
            gate.arrive();
            for (Thread thread : threads) {
                thread.join();
            }
            recorder.finish();
            double seconds = (System.nanoTime() - start) / 1e9;

            long found = recorder.count(payload.length);
            if (found != share * threadCount) {
                throw new IllegalStateException("read back " + found + " entries of " + share * threadCount);
            }
            return seconds;
        }
    }

    /** The suite has done this too, but a virtual machine has given that memory back by the time the JVM is warm. */
    private static void touchMemory(Path dir, long bytes) throws IOException {
        Path path = dir.resolve("holes");
        try (RandomAccessFile holes = new RandomAccessFile(path.toFile(), "rw")) {
            Files.delete(path);
            holes.setLength(bytes);
            ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 18);
            while (holes.getChannel().read(buffer) > 0) {
                buffer.clear();
            }
        }
    }

    private Recorder open(Path dir) {
        return switch (job.get("as")) {
            case "aeron" -> new AeronRecorder(dir);
            case "chronicle" -> new ChronicleRecorder(dir);
            default -> throw new IllegalArgumentException("unknown contender " + job.get("as"));
        };
    }
}
