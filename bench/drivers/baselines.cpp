// What the kernel alone costs: bare write() and clock_gettime().
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "harness.hpp"

// One write() of the payload for each entry, with no stamp, frame or checksum.
class WriteEach : public bench::Defaults {
  public:
    explicit WriteEach(const bench::Job &job)
        : file_(open((job.text("dir") + "/log").c_str(), O_WRONLY | O_CREAT | O_EXCL, 0640)),
          durable_(job.is("until", "durable")) {
        if (file_ < 0) bench::fail(std::strerror(errno));
    }

    void append(std::string_view bytes) {
        while (!bytes.empty()) {
            const ssize_t written = write(file_, bytes.data(), bytes.size());
            if (written < 0) bench::fail(std::strerror(errno));
            bytes.remove_prefix(static_cast<size_t>(written));
        }
    }

    void finish() {
        if (durable_ && fsync(file_) != 0) bench::fail(std::strerror(errno));
    }

  private:
    int file_;
    bool durable_;
};

// As many bytes in writes of 1 MiB from one buffer that is never refilled: the ceiling for one writing thread.
class WriteBulk : public bench::Defaults {
  public:
    explicit WriteBulk(const bench::Job &job) : file_(job) {
        if (job.number("threads") != 1) bench::fail("bulk writes take one thread");
    }

    void append(std::string_view payload) {
        for (owed_bytes_ += payload.size(); owed_bytes_ >= block_.size(); owed_bytes_ -= block_.size()) {
            file_.append(block_);
        }
    }

    void finish() {
        file_.append({block_.data(), owed_bytes_});
        file_.finish();
    }

  private:
    WriteEach file_;
    const std::string block_ = std::string(1 << 20, 'x');
    size_t owed_bytes_ = 0;
};

struct ReadClock : bench::Defaults {
    explicit ReadClock(const bench::Job &) {}
    void append(std::string_view) { clock_gettime(CLOCK_REALTIME, &now); }
    void finish() {}

    timespec now{};
};

int main(int argc, char **argv) {
    const bench::Job job(argc, argv);
    if (job.is("as", "write")) bench::drive<WriteBulk>(job);
    if (job.is("as", "write-each")) bench::drive<WriteEach>(job);
    if (job.is("as", "clock_gettime")) bench::drive<ReadClock>(job);
    bench::fail("unknown baseline " + job.text("as"));
}
