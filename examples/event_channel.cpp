// An event channel on ACE that knows its subscribers again after a crash.
//
//     g++ event_channel.cpp -o event_channel $(pkg-config --cflags --libs race ACE)
//     printf 'subscribe alice orders\npublish orders 3-pumps\n' | ./event_channel DIR
//
// It reads commands: `subscribe NAME TOPIC`, `unsubscribe NAME`, `publish TOPIC TEXT` and `snapshot`.
// Each subscriber is a key in the log, so `race state DIR` lists them.

#include <ace/Message_Block.h>
#include <ace/Task.h>
#include <race.hpp>

#include <cstdint>
#include <iostream>
#include <map>
#include <sstream>
#include <string>

namespace {

enum Type : std::uint32_t { EVENT = 1, SUBSCRIBER = 2 };

struct Subscriber {
    char topic[24];
    std::uint64_t delivered;
};
RACE_RECORD(Subscriber, topic, delivered)

/// An active object: any thread may queue a command, and the channel's own thread carries it out.
class Channel : public ACE_Task<ACE_MT_SYNCH>, private race::Semantic {
public:
    explicit Channel(const std::string &dir) : logger_(dir) {
        logger_.declare(EVENT, "event", RACE_ENCODING_TEXT);
        logger_.declare<Subscriber>(SUBSCRIBER, "subscriber");
        race::Log(dir).recover(*this);
        std::cout << "recovered " << subscribers_.size() << " subscribers" << std::endl;
    }

    void submit(const std::string &command) {
        auto *block = new ACE_Message_Block(command.size());
        block->copy(command.data(), command.size());
        putq(block);
    }

    /// Returns whether every command succeeded.
    bool finish() {
        putq(new ACE_Message_Block(0, ACE_Message_Block::MB_HANGUP));
        wait();
        logger_.close();
        return !failed_;
    }

private:
    bool needs_only_keys() const override { return true; }

    /// Recovery gives the subscribers of the newest snapshot, and then all that was logged since.
    void entry(const race::Entry &entry) override {
        if (entry.type() != SUBSCRIBER) return;
        if (entry.is_delete())
            subscribers_.erase(entry.key().str());
        else
            subscribers_[entry.key().str()] = entry.as<Subscriber>();
    }

    int svc() override {
        ACE_Message_Block *block = nullptr;
        for (bool last = false; !last && getq(block) != -1; block->release()) {
            last = block->msg_type() == ACE_Message_Block::MB_HANGUP;
            try {
                if (!last) run(std::string(block->rd_ptr(), block->length()));
            } catch (const std::exception &error) {
                std::cerr << error.what() << std::endl;
                failed_ = true;
            }
        }
        return 0;
    }

    void run(const std::string &command) {
        std::istringstream words(command);
        std::string verb, name, rest;
        std::getline(words >> verb >> name >> std::ws, rest);
        if (verb == "subscribe" && rest.size() < sizeof(Subscriber::topic)) {
            Subscriber subscriber = {};
            rest.copy(subscriber.topic, rest.size());
            logger_.put(SUBSCRIBER, name, subscriber).check();
            subscribers_[name] = subscriber;
        } else if (verb == "unsubscribe") {
            logger_.erase(SUBSCRIBER, name).check();
            subscribers_.erase(name);
        } else if (verb == "publish") {
            publish(name, rest);
        } else if (verb == "snapshot") {
            logger_.snapshot();
            logger_.flush();
        } else {
            throw std::invalid_argument("unknown command, or too long a topic: " + command);
        }
    }

    void publish(const std::string &topic, const std::string &text) {
        logger_.append(EVENT, topic + " " + text).check();
        for (auto &named : subscribers_) {
            Subscriber &subscriber = named.second;
            if (topic != subscriber.topic) continue;
            ++subscriber.delivered;
            logger_.put(SUBSCRIBER, named.first, subscriber).check();
            std::cout << named.first << " #" << subscriber.delivered << ": " << text << std::endl;
        }
    }

    race::Logger logger_;
    std::map<std::string, Subscriber> subscribers_;
    bool failed_ = false;
};

} // namespace

int main(int argc, char *argv[]) try {
    if (argc != 2) throw std::invalid_argument("usage: event_channel DIR");
    Channel channel(argv[1]);
    if (channel.activate() != 0) throw std::runtime_error("cannot start the channel's thread");
    for (std::string line; std::getline(std::cin, line);)
        if (!line.empty()) channel.submit(line);
    return channel.finish() ? 0 : 1;
} catch (const std::exception &error) {
    std::cerr << error.what() << std::endl;
    return 1;
}
