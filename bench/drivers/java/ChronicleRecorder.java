import java.nio.file.Path;
import net.openhft.chronicle.bytes.Bytes;
import net.openhft.chronicle.bytes.BytesStore;
import net.openhft.chronicle.queue.ChronicleQueue;
import net.openhft.chronicle.queue.ExcerptAppender;
import net.openhft.chronicle.queue.ExcerptTailer;

/** Chronicle Queue with its defaults, and an appender for each thread. */
final class ChronicleRecorder implements Recorder {
    private final ChronicleQueue queue;

    ChronicleRecorder(Path dir) {
        queue = ChronicleQueue.single(dir.toString());
    }

    @Override
    public Appender attach(byte[] payload) {
        ExcerptAppender appender = queue.createAppender();
        BytesStore<?, ?> bytes = BytesStore.nativeStoreFrom(payload);
        return times -> {
            for (long left = times; left > 0; left--) {
                appender.writeBytes(bytes);
            }
        };
    }

    /** An append is a store to a mapped file, so the kernel has it already. */
    @Override
    public void finish() {}

    @Override
    public long count(int payloadBytes) {
        long entries = 0;
        Bytes<?> payload = Bytes.allocateElasticDirect(payloadBytes);
        try (ExcerptTailer tailer = queue.createTailer()) {
            while (tailer.readBytes(payload.clear())) {
                entries += payload.readRemaining() == payloadBytes ? 1 : 0;
            }
        }
        return entries;
    }

    @Override
    public void close() {
        queue.close();
    }
}
