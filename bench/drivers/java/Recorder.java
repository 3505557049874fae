/** A contender that runs on the JVM. Its constructor opens a log. */
interface Recorder extends AutoCloseable {
    /** What one thread appends with. */
    interface Appender {
        /** Appends the payload this many times. */
        void append(long times);
    }

    /** Prepares the calling thread; not timed. */
    Appender attach(byte[] payload);

    /** Returns once the kernel has every entry. */
    void finish();

    /** Reads the log back, and counts its entries of this size; not timed. */
    long count(int payloadBytes);

    @Override
    void close();
}
