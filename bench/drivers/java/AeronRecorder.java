import io.aeron.CommonContext;
import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.ArchivingMediaDriver;
import io.aeron.archive.client.AeronArchive;
import io.aeron.archive.status.RecordingPos;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.FragmentHandler;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.agrona.concurrent.UnsafeBuffer;
import org.agrona.concurrent.YieldingIdleStrategy;
import org.agrona.concurrent.status.CountersReader;

/** Aeron Archive in this process, recording an exclusive IPC publication for each thread. It opens no socket. */
final class AeronRecorder implements Recorder {
    private static final String CHANNEL = "aeron:ipc?term-length=16m|mtu=8k|sparse=false";
    private static final int FIRST_STREAM = 1000;
    private static final int FIRST_REPLAY_STREAM = 2000;

    private record Recording(ExclusivePublication publication, int counter) {}

    private final ArchivingMediaDriver driver;
    private final AeronArchive archive;
    private final CountersReader counters;
    private final List<Recording> recordings = new ArrayList<>();

    AeronRecorder(Path dir) {
        String shared = CommonContext.generateRandomDirName();
        driver = ArchivingMediaDriver.launch(
            new MediaDriver.Context()
                .aeronDirectoryName(shared)
                .threadingMode(ThreadingMode.SHARED)
                .sharedIdleStrategy(YieldingIdleStrategy.INSTANCE)
                .dirDeleteOnShutdown(true),
            new Archive.Context()
                .archiveDir(dir.toFile())
                .threadingMode(ArchiveThreadingMode.SHARED)
                .idleStrategySupplier(YieldingIdleStrategy::new)
                .controlChannelEnabled(false)
                .replicationChannel("aeron:udp?endpoint=localhost:0")
                .archiveClientContext(new AeronArchive.Context().controlResponseChannel("aeron:ipc")));
        archive = AeronArchive.connect(new AeronArchive.Context()
            .aeronDirectoryName(shared)
            .controlRequestChannel("aeron:ipc")
            .controlResponseChannel("aeron:ipc"));
        counters = archive.context().aeron().countersReader();
    }

    @Override
    public synchronized Appender attach(byte[] payload) {
        ExclusivePublication publication =
            archive.addRecordedExclusivePublication(CHANNEL, FIRST_STREAM + recordings.size());
        int counter;
        while ((counter = RecordingPos.findCounterIdBySession(counters, publication.sessionId(), archive.archiveId())) < 0) {
            Thread.yield();
        }
        recordings.add(new Recording(publication, counter));
        UnsafeBuffer buffer = new UnsafeBuffer(ByteBuffer.allocateDirect(payload.length));
        buffer.putBytes(0, payload);
        return times -> {
            for (long left = times; left > 0; ) {
                long outcome = publication.offer(buffer, 0, payload.length);
                if (outcome > 0) {
                    left--;
                } else if (outcome == Publication.CLOSED || outcome == Publication.MAX_POSITION_EXCEEDED) {
                    throw new IllegalStateException(Publication.errorString(outcome));
                } else {
                    Thread.yield();
                }
            }
        };
    }

    @Override
    public void finish() {
        for (Recording recording : recordings) {
            while (counters.getCounterValue(recording.counter) < recording.publication.position()) {
                Thread.yield();
            }
        }
    }

    @Override
    public long count(int payloadBytes) {
        long[] entries = {0};
        FragmentHandler tally = (buffer, offset, length, header) -> entries[0] += length == payloadBytes ? 1 : 0;
        int stream = FIRST_REPLAY_STREAM;
        for (Recording recording : recordings) {
            long id = RecordingPos.getRecordingId(counters, recording.counter);
            long end = recording.publication.position();
            try (Subscription replay = archive.replay(id, 0, end, "aeron:ipc", stream++)) {
                while (replay.hasNoImages()) {
                    Thread.yield();
                }
                Image image = replay.imageAtIndex(0);
                while (image.position() < end && !image.isClosed()) {
                    if (image.poll(tally, 1024) == 0) {
                        Thread.yield();
                    }
                }
            }
        }
        return entries[0];
    }

    @Override
    public void close() {
        archive.close();
        driver.close();
    }
}
